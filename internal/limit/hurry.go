package limit

import "time"

const (
	// noDeadline stands for one in the average.
	noDeadline = 10 * time.Minute
	// testLaps is about how long a queue test takes to find a slowdown and make up for it.
	testLaps = 10
	// slowed is how many times longer the time between answers must be to show a slowdown.
	slowed = 2
)

// A hurry makes up for a slowdown at once, if calls would miss their deadlines before a
// queue test could tell it from a queue. A stock client would have sent them all.
type hurry struct {
	allowed average // the time that arrivals have
	// pace is the latency divided by the load. A longer queue leaves it as it was.
	pace   average
	best   time.Duration // the lowest pace of late
	bestAt time.Time
}

func (h *hurry) arrived(e *Event) {
	if e.Deadline.IsZero() {
		h.allowed.add(noDeadline)
	} else {
		h.allowed.add(min(e.Deadline.Sub(e.At), noDeadline))
	}
}

// accept takes the present pace for the server's best.
func (h *hurry) accept(now time.Time) { h.best, h.bestAt = h.pace.value, now }

// served returns the seats that would restore the throughput, or 0 if there is no need.
func (h *hurry) served(e *Event, latency time.Duration) float64 {
	h.pace.add(latency / time.Duration(max(e.Ticket.load, 1)))
	if h.pace.value < h.best || e.At.Sub(h.bestAt) > memory {
		h.accept(e.At)
	}
	needed := latency + time.Duration(e.Waiting)*h.pace.value
	if e.Waiting == 0 || h.pace.value < slowed*h.best || h.allowed.value > min(testLaps*latency, 2*needed) {
		return 0
	}
	return changed * float64(latency) / float64(h.best)
}
