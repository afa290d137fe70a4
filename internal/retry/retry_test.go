package retry

import (
	"math"
	"net/http"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var epoch = time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)

func durations(low, high time.Duration) *rapid.Generator[time.Duration] {
	return rapid.Map(rapid.Int64Range(int64(low), int64(high)), func(n int64) time.Duration { return time.Duration(n) })
}

func chances() *rapid.Generator[float64] { return rapid.Float64Range(0, math.Nextafter(1, 0)) }

func TestAfterReadsSecondsAndDates(t *testing.T) {
	for _, tt := range []struct {
		value, date string
		want        time.Duration
		ok          bool
	}{
		{"7", "", 7 * time.Second, true},
		{" 7\t", "", 7 * time.Second, true},
		{"0", "", 0, true},
		{"-5", "", 0, true},
		{"86400", "", MaxAfter, true},
		{"9223372037", "", MaxAfter, true},
		{"99999999999999999999999", "", MaxAfter, true},
		{"-99999999999999999999999", "", 0, true},
		{"Sat, 01 Mar 2025 12:00:30 GMT", "", 30 * time.Second, true},
		{"Saturday, 01-Mar-25 12:00:30 GMT", "", 30 * time.Second, true},
		{"Sat Mar  1 12:00:30 2025", "nonsense", 30 * time.Second, true},
		{"Sat, 01 Mar 2025 09:00:30 GMT", "Sat, 01 Mar 2025 09:00:10 GMT", 20 * time.Second, true},
		{"Sat, 01 Mar 2025 11:00:00 GMT", "", 0, true},
		{"Fri, 31 Dec 9999 23:59:59 GMT", "", MaxAfter, true},
		{"", "", 0, false},
		{"soon", "", 0, false},
		{"1.5", "", 0, false},
		{"99999999999999999999999 bottles", "", 0, false},
	} {
		got, ok := After(http.Header{"Retry-After": {tt.value}, "Date": {tt.date}}, epoch)
		if got != tt.want || ok != tt.ok {
			t.Errorf("%q: got %v, %t, want %v, %t", tt.value, got, ok, tt.want, tt.ok)
		}
	}
}

func FuzzAfter(f *testing.F) {
	f.Add("1", "")
	f.Add("99999999999999999999", "")
	f.Add("Sat, 01 Mar 2025 12:00:30 GMT", "Mon, 01 Jan 0001 00:00:00 GMT")
	f.Fuzz(func(t *testing.T, value, date string) {
		got, ok := After(http.Header{"Retry-After": {value}, "Date": {date}}, epoch)
		if got < 0 || got > MaxAfter || !ok && got != 0 {
			t.Fatalf("got %v, %t", got, ok)
		}
		// Whatever client-go would wait for, we do.
		if n, err := strconv.Atoi(value); err == nil && (!ok || got.Seconds() < min(float64(n), MaxAfter.Seconds())) {
			t.Fatalf("got %v, %t for %d seconds", got, ok, n)
		}
	})
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		initial, limit := durations(1, math.MaxInt64).Draw(t, "initial"), durations(1, math.MaxInt64).Draw(t, "limit")
		level := rapid.IntRange(0, 100).Draw(t, "level")
		got, want := Backoff(initial, limit, level), min(math.Ldexp(float64(initial), level), float64(limit))
		if float64(got) != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestWaitIsNeverSoonerThanAskedAndStaysNearTheBackoff(t *testing.T) {
	if got := Wait(0, math.MaxInt64, math.Nextafter(1, 0)); got <= 0 {
		t.Errorf("the longest back-off overflows to %v", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		asked, backoff := durations(0, MaxAfter).Draw(t, "asked"), durations(0, math.MaxInt64).Draw(t, "backoff")
		got := Wait(asked, backoff, chances().Draw(t, "chance"))
		if got < asked || got < backoff/2 || got > max(asked+asked/2, backoff) {
			t.Fatalf("got %v", got)
		}
	})
}

func TestFitEndsBetweenWhatWasAskedAndTheTimeLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		asked := durations(0, MaxAfter).Draw(t, "asked")
		left, backoff := durations(asked+1, math.MaxInt64).Draw(t, "left"), durations(0, math.MaxInt64).Draw(t, "backoff")
		chance := chances().Draw(t, "chance")
		got, last := Fit(asked, backoff, Span{durations(0, time.Hour).Draw(t, "spent"), left, durations(0, time.Minute).Draw(t, "latency")}, chance)
		if wait := Wait(asked, backoff, chance); got < asked || got >= left || !last && (got > wait || backoff > asked && got != wait) {
			t.Fatalf("got %v", got)
		}
	})
}

func TestBudgetSlowsRetriesThatOutnumberSuccesses(t *testing.T) {
	var b Budget
	for i := range budgetBurst {
		if wait := b.Spend(epoch); wait != 0 {
			t.Fatalf("retry %d of the burst waits %v", i, wait)
		}
	}
	if first, second := b.Spend(epoch), b.Spend(epoch); first != 100*time.Millisecond || second != 2*first {
		t.Errorf("past the burst, retries wait %v and %v", first, second)
	}
	for range 6 {
		b.Served()
	}
	if wait := b.Spend(epoch); wait != 0 {
		t.Errorf("six successes didn't pay for three retries: %v", wait)
	}
}

func TestBudgetForgetsAnyStormWithinAMinute(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b Budget
		now := epoch
		for _, burst := range rapid.SliceOf(rapid.IntRange(0, 2000)).Draw(t, "bursts") {
			now = now.Add(durations(0, time.Second).Draw(t, "gap"))
			for range burst {
				if wait := b.Spend(now); wait < 0 || wait > 30*time.Second {
					t.Fatalf("a retry waits %v", wait)
				}
			}
		}
		for range budgetBurst {
			if wait := b.Spend(now.Add(time.Minute)); wait != 0 {
				t.Fatalf("a minute later a retry waits %v", wait)
			}
		}
	})
}

func TestStreakCountsABurstOnceAndFades(t *testing.T) {
	var s Streak
	expect := func(when string, level int) {
		t.Helper()
		if s.Level() != level {
			t.Errorf("%s: level %d, want %d", when, s.Level(), level)
		}
	}
	for range 1000 {
		s.Rejected(epoch, time.Second, 0)
	}
	expect("one burst", 0)
	now := epoch
	for range 30 {
		now = now.Add(time.Minute)
		s.Rejected(now, time.Second, 0)
	}
	expect("a rejection each minute", maxLevel)
	s.Served()
	expect("one success", maxLevel/2)
	s.Rejected(now.Add(streakMemory+time.Second), time.Second, 0)
	expect("a calm spell", 0)
}

func TestStreakPausesOnlyWhileNothingGetsThrough(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s Streak
		now, longest := epoch, durations(time.Millisecond, time.Second).Draw(t, "longest")
		for _, run := range rapid.SliceOf(rapid.IntRange(0, 3*pauseAfter)).Draw(t, "runs") {
			for i := 1; i <= run; i++ {
				now = now.Add(durations(0, time.Second).Draw(t, "gap"))
				s.Rejected(now, longest, chances().Draw(t, "chance"))
				if left := s.PausedUntil().Sub(now); left > 0 != (i >= pauseAfter) || left > longest {
					t.Fatalf("after %d rejections in a row the pause has %v left", i, left)
				}
			}
			if s.Served(); s.PausedUntil().After(now) || s.Length() != 0 {
				t.Fatal("a success didn't end the streak")
			}
		}
	})
}
