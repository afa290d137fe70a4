package meter

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

// drive sends through g for d, one request at a time, and returns how many.
func drive(g *Gauge, d time.Duration, remaining func(since time.Duration, sent int) int) (sent int) {
	start := time.Unix(1e9, 0)
	for now := start; now.Sub(start) < d; sent++ {
		g.Sent(now)
		answered := now.Add(time.Millisecond)
		g.Read(Reading{Sent: now, Answered: answered, Remaining: remaining(now.Sub(start), sent+1)})
		if now = g.Opens(); now.Before(answered) {
			now = answered
		}
	}
	return sent
}

func TestGaugeUsesTheRefillAndKeepsTheReserve(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(50, 500).Draw(t, "size")
		perSecond := float64(size) / rapid.Float64Range(5, 200).Draw(t, "seconds to fill")
		lowest := size
		var g Gauge
		sent := drive(&g, 2*time.Minute, func(since time.Duration, sent int) int {
			if g.Drained() {
				t.Fatalf("after %v it took its own requests for a neighbour's", since)
			}
			left := size + int(perSecond*since.Seconds()) - sent
			lowest = min(lowest, left)
			return left
		})
		if granted := 0.9*float64(size) + 120*perSecond; float64(sent) < 0.9*granted || lowest < size/10-2 {
			t.Errorf("sent %d of %.0f, and left as few as %d", sent, granted, lowest)
		}
	})
}

func TestGaugeDoesNotStarveBesideANeighbourThatTakesTheReserve(t *testing.T) {
	sent := drive(&Gauge{}, time.Minute, counts([]int{249}, 3))
	if sent < 500 {
		t.Errorf("sent %d in a minute, and none was rejected", sent)
	}
}

// counts answers with each of first in turn, and then repeats rest.
func counts(first []int, rest ...int) func(time.Duration, int) int {
	return func(_ time.Duration, sent int) int {
		if sent <= len(first) {
			return first[sent-1]
		}
		return rest[(sent-len(first)-1)%len(rest)]
	}
}

// The quota is 50, of which 5 are the reserve.
func TestGaugeKeepsSendingWhileANeighbourHoldsTheCountLow(t *testing.T) {
	for name, c := range map[string]struct {
		remaining func(time.Duration, int) int
		least     int
	}{
		"a count that stays":          {counts([]int{49, 26, 4}, 4), 25},
		"one that rises and falls":    {counts([]int{49, 26, 0}, 5, 3), 15},
		"one that falls after a rise": {counts([]int{49, 26, 0}, 5, 4, 3), 15},
	} {
		if sent := drive(&Gauge{}, time.Minute, c.remaining); sent < c.least {
			t.Errorf("%s: sent %d in a minute, want at least %d", name, sent, c.least)
		}
		if sent := drive(&Gauge{Yields: true}, time.Minute, c.remaining); sent > 10 {
			t.Errorf("%s: one that yields sent %d in a minute", name, sent)
		}
	}
}

func TestGaugeSeesANeighbourInARefillThatDoesNotArrive(t *testing.T) {
	for name, c := range map[string]struct {
		low  []int
		want bool
	}{
		"a quick rise, and then none": {[]int{0, 3, 2}, true},
		"a slow refill":               {[]int{3, 3, 2}, false},
	} {
		var g Gauge
		now := time.Unix(1e9, 0)
		for _, remaining := range c.low {
			now = now.Add(2 * time.Second)
			g.Sent(now)
			g.Read(Reading{Sent: now, Answered: now, Remaining: remaining, Limit: 50})
		}
		if g.Drained() != c.want {
			t.Errorf("%s: drained is %v", name, g.Drained())
		}
	}
}

func TestGaugeCountsChargesAndRequestsInFlight(t *testing.T) {
	var g Gauge
	now := time.Unix(1e9, 0)
	g.Sent(now)
	g.Read(Reading{Sent: now, Answered: now, Remaining: 90, Limit: 100, Charge: 10, InFlight: 2})
	free := 0
	for ; !g.Opens().After(now); free++ {
		g.Sent(now)
	}
	if free != 5 {
		t.Errorf("%d went at once, want the 5 that take the quota to its last quarter", free)
	}
}

func TestGaugeIgnoresAnOvertakenAnswer(t *testing.T) {
	var g Gauge
	now := time.Unix(1e9, 0)
	g.Read(Reading{Sent: now, Answered: now.Add(time.Second), Remaining: 5, Limit: 100})
	g.Read(Reading{Sent: now, Answered: now.Add(2 * time.Second), Remaining: 80})
	if g.Sent(now.Add(2 * time.Second)); g.Opens().Before(now.Add(3 * time.Second)) {
		t.Error("an older count replaced a newer one")
	}
}

func TestGaugeFollowsAQuotaThatShrinks(t *testing.T) {
	for name, remaining := range map[string]func(since time.Duration, sent int) int{
		"while full":   counts([]int{11999}, 999),
		"while in use": func(_ time.Duration, sent int) int { return max(11999-100*sent, 999) },
	} {
		if sent := drive(&Gauge{}, 3*time.Minute, remaining); sent < 10000 {
			t.Errorf("%s: sent %d in three minutes, with 999 left each time", name, sent)
		}
	}
}
