package limit

import (
	"testing"
	"time"
)

func TestTheFirstOfABatchDoesNotSetTheUnloadedLatency(t *testing.T) {
	const unloaded = 100 * time.Millisecond
	w := newWorld(time.Unix(0, 0))
	w.numbers["workers"], w.times["trip"] = 1, unloaded
	w.run(time.Second)
	w.numbers["workers"] = 600
	w.run(unloaded + time.Millisecond)

	// It takes the seat of an answered request, and those that follow it reach the server first.
	ticket := w.law.Ticket(w.now, &w.op, Initial)
	w.now = w.now.Add(2 * unloaded)
	w.step(Event{Kind: Served, Operation: &w.op, Ticket: ticket})
	if got := w.op.Latency.Unloaded(); got != unloaded {
		t.Errorf("the unloaded latency is %v, want %v", got, unloaded)
	}
}

func TestLatencyWithinFewerSeatsIsThatOfAShorterQueue(t *testing.T) {
	var l Latency
	l.add(4*time.Second, 400, false)
	for seats, want := range map[int]time.Duration{100: time.Second, 400: 4 * time.Second, 800: 4 * time.Second} {
		if got := l.Within(seats); got != want {
			t.Errorf("within %d seats it is %v, want %v", seats, got, want)
		}
	}
}
