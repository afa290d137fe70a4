package limit

import (
	"testing"
	"time"
)

// A program's informers start together on spare seats, which end with the first answer.
func TestTheFirstAnswerKeepsTheSeatsInUse(t *testing.T) {
	w := newWorld(time.Unix(0, 0))
	ticket := w.law.Ticket(w.now, &w.op, 1)
	w.law.Step(&Event{Kind: Served, At: w.now.Add(time.Millisecond), InFlight: 100, Waiting: 100, Operation: &w.op, Ticket: ticket})
	if got := w.law.Limits(nil).Seats; got < 100 {
		t.Errorf("100 are in flight, and the limit is %d", got)
	}
}

func TestAnAnswerThatOvertakesTheLeasesQueueOpensNothing(t *testing.T) {
	for lease, grows := range map[time.Duration]bool{time.Millisecond: true, 600 * time.Millisecond: false} {
		w := newWorld(time.Unix(0, 0))
		w.numbers["workers"], w.times["work"] = 1000, 2*time.Millisecond
		w.run(10 * time.Second)
		w.times["work"] = 8 * time.Millisecond
		w.run(600 * time.Millisecond)
		w.step(Event{Kind: Renewed, Ticket: Ticket{Sent: w.now.Add(-lease)}})

		before := w.limits()[0]
		w.step(Event{Kind: Served, Operation: &w.op, Ticket: w.law.Ticket(w.now.Add(-time.Millisecond), &w.op, before)})
		if after := w.limits()[0]; (after > before) != grows {
			t.Errorf("with a lease of %v, a quick answer moved the limit from %d to %d", lease, before, after)
		}
	}
}
