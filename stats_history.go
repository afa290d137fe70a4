package headway

import "time"

const (
	historyStep  = 5 * time.Second
	historySteps = 60
)

// An Interval is five seconds of a Pacer's past.
type Interval struct {
	Start time.Time
	// Sent and Rejected count attempts, as in [Counts].
	Sent, Rejected int
	// Waiting is the most calls that waited at once.
	Waiting int
	// InFlight is the most in flight in the main lane of the busiest host, and
	// Limit is that lane's limit at the end of the interval.
	InFlight, Limit int
	// SlowestLease is the longest call for a leader's lease that ended, or 0.
	SlowestLease time.Duration
}

// history is a ring of intervals. It turns on events and snapshots, so that an
// idle Pacer needs no timer.
type history struct {
	ring    [historySteps]step
	turns   int       // the running step is ring[turns%historySteps]
	end     time.Time // of the running step, and zero before the first call
	busiest *host
}

// A step is an Interval in 24 bytes, since a process may have thousands of Pacers.
type step struct {
	sent, rejected, waiting, inFlight, limit int32
	leaseSeconds                             float32
}

func (h *history) running() *step { return &h.ring[h.turns%historySteps] }

func (h *history) note(now time.Time, c *call, event *Counts) {
	if h.busiest == nil {
		h.end, h.busiest = now.Add(historyStep), c.host
	}
	if !now.Before(h.end) {
		h.turn(now, c.pacer.waiting)
	}
	s := h.running()
	s.sent += int32(event.Sent)
	s.rejected += int32(event.Rejected)
	s.waiting = max(s.waiting, int32(c.pacer.waiting))
	if n := int32(c.host.main.seats.InFlight()); n > s.inFlight {
		s.inFlight, h.busiest = n, c.host
	}
}

func (h *history) noteLease(took time.Duration) {
	s := h.running()
	s.leaseSeconds = max(s.leaseSeconds, float32(took.Seconds()))
}

// turn brings the ring up to now. Nothing has happened since the last event, so
// the present stands for the steps between, give or take the call that turns it.
func (h *history) turn(now time.Time, waiting int) {
	main := &h.busiest.main
	present := step{waiting: int32(waiting), inFlight: int32(main.seats.InFlight()), limit: int32(h.busiest.usableLimitLocked(main))}
	s := h.running()
	s.waiting, s.limit = max(s.waiting, present.waiting), present.limit
	if now.Before(h.end) {
		return
	}
	steps := now.Sub(h.end)/historyStep + 1
	h.end = h.end.Add(time.Duration(int64(steps) * int64(historyStep)))
	for range min(int(steps), historySteps) {
		h.turns++
		*h.running() = present
	}
}

func (h *history) snapshot(now time.Time, waiting int) []Interval {
	if h.busiest == nil {
		return nil
	}
	h.turn(now, waiting)
	intervals := make([]Interval, min(h.turns+1, historySteps))
	for i := range intervals {
		age := len(intervals) - 1 - i
		s := h.ring[(h.turns-age)%historySteps]
		intervals[i] = Interval{
			Start: h.end.Add(-time.Duration(age+1) * historyStep),
			Sent:  int(s.sent), Rejected: int(s.rejected),
			Waiting: int(s.waiting), InFlight: int(s.inFlight), Limit: int(s.limit),
			SlowestLease: time.Duration(float64(s.leaseSeconds) * float64(time.Second)).Round(10 * time.Microsecond),
		}
	}
	return intervals
}
