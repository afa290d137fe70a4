package limit

import (
	"flag"
	"os"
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

func TestInvariantsHoldForAnyEvents(t *testing.T) {
	const ms = time.Millisecond
	lengths := rapid.SampledFrom([]time.Duration{0, ms, 30 * ms, 400 * ms, 2 * time.Second, 70 * time.Second})
	rapid.Check(t, func(t *rapid.T) {
		now, most := time.Unix(0, 0), rapid.SampledFrom([]int{1, 10, 1000}).Draw(t, "max")
		law, ops := New(now), make([]Operation, 2)
		law.Configure(Settings{Max: most, Target: 150 * ms})
		for range 60 {
			kind, latency := Kind(rapid.IntRange(0, int(Timer)).Draw(t, "kind")), lengths.Draw(t, "latency")
			load, waiting := rapid.IntRange(1, 1000).Draw(t, "load"), rapid.IntRange(0, 500).Draw(t, "waiting")
			for i := range rapid.IntRange(1, 60).Draw(t, "times") {
				op, before, least := &ops[i%2], law.window.seats, law.window.seats
				if half := law.window.test.half; half > 0 {
					least = min(least, float64(half)) // The test may find a queue.
				}
				ticket := law.Ticket(now, op, load)
				now = now.Add(latency)
				law.Step(&Event{Kind: kind, At: now, InFlight: load, OwnInFlight: load, Waiting: waiting, Operation: op, Ticket: ticket, Deadline: now.Add(latency)})
				l := law.Limits(op)
				if l.Seats < 1 || l.Seats > most || l.OwnSeats < 1 || l.Headroom < 0 || l.Spare < 0 {
					t.Fatalf("the limits are %+v", l)
				}
				if law.window.seats < least && law.window.reason != idle {
					t.Fatalf("the window fell from %v to %v: %s", before, law.window.seats, law.window.reason)
				}
				if kind == Timer && !l.Wake.IsZero() && !l.Wake.After(now) {
					t.Fatalf("the timer would fire again at once")
				}
			}
		}
	})
}
