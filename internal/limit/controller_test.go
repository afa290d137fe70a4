package limit

import (
	"flag"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// TestMain seeds the property tests, so that a failure repeats. -rapid.seed=0 explores.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const ms = time.Millisecond

// A loop keeps a Controller's limit full, against a server whose latency is a
// function of the load.
type loop struct {
	Controller
	now     time.Time
	flying  []Sample
	reasons []Reason
}

func newLoop(start time.Time) *loop {
	l := &loop{Controller: New(start), now: start}
	l.Configure(Settings{Max: 1000, Target: 150 * ms})
	return l
}

func (l *loop) run(length time.Duration, latency func(load int) time.Duration) {
	for end := l.now.Add(length); l.now.Before(end); {
		for len(l.flying) < l.Seats() {
			load := len(l.flying) + 1
			l.flying = append(l.flying, Sample{Ticket: l.Sent(load), Sent: l.now, Answered: l.now.Add(latency(load))})
		}
		s := slices.MinFunc(l.flying, func(a, b Sample) int { return a.Answered.Compare(b.Answered) })
		s.InFlight, s.Waiting, l.now = len(l.flying), 10_000, s.Answered
		i := slices.IndexFunc(l.flying, func(f Sample) bool { return f.Answered.Equal(l.now) })
		l.flying = slices.Delete(l.flying, i, i+1)
		if l.Answered(s); !slices.Contains(l.reasons, l.Reason()) {
			l.reasons = append(l.reasons, l.Reason())
		}
	}
}

func queueing(load int) time.Duration { return time.Duration(load) * 2 * ms }

func TestCutStandsWhenTheLatencyFollowsIt(t *testing.T) {
	l := newLoop(time.Unix(0, 0))
	l.run(20*time.Second, queueing)
	if delay := queueing(l.Seats()); delay < 75*ms || delay > 250*ms || !slices.Contains(l.reasons, queued) {
		t.Errorf("the queue is %v long, after: %q", delay, l.reasons)
	}
}

func TestCutIsUndoneWhenTheLatencyStays(t *testing.T) {
	l := newLoop(time.Unix(0, 0))
	l.run(5*time.Second, queueing)
	before := l.Seats()
	l.run(15*time.Second, func(int) time.Duration { return time.Second })
	if l.Seats() < 4*before || !slices.Contains(l.reasons, undone) {
		t.Errorf("the limit went from %d to %d, after: %q", before, l.Seats(), l.reasons)
	}
}

func TestOnlyDifferencesOfTimeMatter(t *testing.T) {
	a, b := newLoop(time.Unix(0, 0)), newLoop(time.Unix(1e9, 123_456_789))
	for range 20 {
		a.run(300*ms, queueing)
		if b.run(300*ms, queueing); a.Seats() != b.Seats() {
			t.Fatalf("the limits are %d and %d", a.Seats(), b.Seats())
		}
	}
}

func TestSilenceOpensTheLimitAtThePaceOfTheRoundTrip(t *testing.T) {
	for _, tt := range []struct {
		lease       time.Duration
		least, most int
	}{{0, 30, 34}, {5 * ms, 256, 256}, {60 * ms, 64, 64}} {
		l := newLoop(time.Unix(0, 0))
		if tt.lease > 0 {
			l.Renewed(l.now, tt.lease)
		}
		for end := l.now.Add(210 * ms); l.Watch(l.now, l.Seats()).Before(end); {
			l.now = l.Watch(l.now, l.Seats())
			l.Expire(l.now, 0, l.Seats())
		}
		if l.Seats() < tt.least || l.Seats() > tt.most || l.Reason() != silent {
			t.Errorf("with a lease of %v the limit is %d after 210 ms: %s", tt.lease, l.Seats(), l.Reason())
		}
	}
}

func TestLateTimerIsNotTheServersSilence(t *testing.T) {
	l := newLoop(time.Unix(0, 0))
	for range 5 {
		l.now = l.Watch(l.now, Initial).Add(20 * ms)
		l.Expire(l.now, 20*ms, Initial)
	}
	if l.Seats() != Initial {
		t.Errorf("the limit is %d: %s", l.Seats(), l.Reason())
	}
}

func TestInvariantsHoldForAnyEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, most := newLoop(time.Unix(0, 0)), rapid.SampledFrom([]int{1, 10, 1000}).Draw(t, "max")
		l.Configure(Settings{Max: most, Target: 150 * ms})
		lengths := rapid.SampledFrom([]time.Duration{0, ms, 30 * ms, 400 * ms, 2 * time.Second, 70 * time.Second})
		for range 60 {
			event, latency := rapid.IntRange(0, 7).Draw(t, "event"), lengths.Draw(t, "latency")
			load, waiting := rapid.IntRange(1, 1000).Draw(t, "load"), rapid.IntRange(0, 500).Draw(t, "waiting")
			for range rapid.IntRange(1, 60).Draw(t, "times") {
				s := Sample{Sent: l.now, Answered: l.now.Add(latency), InFlight: load, Waiting: waiting}
				before := l.window
				switch l.now = s.Answered; event {
				case 0:
					l.Arrived(l.now, l.now.Add(latency), load)
				case 1:
					l.Expire(l.now, 0, load)
					l.Watch(l.now, load)
				case 2:
					l.Hurry(l.now)
				case 3:
					l.Renewed(l.now, latency)
				case 4:
					l.Discard(l.Sent(load))
					l.Capacity.Rejected(s)
				default:
					s.Ticket = l.Sent(load)
					l.Answered(s)
					l.Capacity.Served(s, waiting > 100)
				}
				if l.Seats() < 1 || l.Seats() > most {
					t.Fatalf("the limit is %d", l.Seats())
				}
				if l.window < before && l.reason != idle && most >= floor && (l.state.grows() || l.window < least) {
					t.Fatalf("the window fell from %v to %v in state %d: %s", before, l.window, l.state, l.reason)
				}
			}
		}
	})
}

func TestBudgetFollowsMostRequests(t *testing.T) {
	for _, tt := range []struct {
		name        string
		every       int // one in so many has the deadline
		deadline    time.Duration
		least, most float64
	}{
		{"all", 1, 5 * time.Second, 4.99, 5.01},
		{"half", 2, 5 * time.Second, 9, 11},
		{"a few in a hurry", 100, ms, nearDeadline.Seconds(), math.MaxFloat64},
	} {
		var b budget
		now := time.Unix(0, 0)
		for i := range 1001 {
			if i%tt.every == 0 {
				b.add(now, now.Add(tt.deadline))
			} else {
				b.add(now, time.Time{})
			}
		}
		if b.seconds() < tt.least || b.seconds() > tt.most {
			t.Errorf("%s: the budget is %v s", tt.name, b.seconds())
		}
	}
}
