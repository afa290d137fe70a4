package observe

import "time"

const (
	historyStep  = 5 * time.Second
	historySteps = 60
)

// An Interval is five seconds of the past. The root's Interval documents the fields.
type Interval struct {
	Start                                    time.Time
	Sent, Rejected, Waiting, InFlight, Limit int
	SlowestLease                             time.Duration
}

// A Load is the state of a Pacer at one moment: its waiters, and the requests in
// flight and the limit of its busiest host.
type Load struct{ Waiting, InFlight, Limit int }

// A History is a ring of intervals. It advances on events, so that an idle Pacer
// needs no timer. The zero value is empty.
type History struct {
	ring  [historySteps]step
	turns int       // the running step is ring[turns%historySteps]
	end   time.Time // of the running step, and zero before the first event
}

// A step is an Interval in 24 bytes, since a process may have thousands of Pacers.
type step struct {
	sent, rejected, waiting, inFlight, limit int32
	leaseSeconds                             float32
}

func (h *History) running() *step { return &h.ring[h.turns%historySteps] }

// Due reports whether the running interval is over. If so, Advance must come
// before the next event.
func (h *History) Due(now time.Time) bool { return !h.end.IsZero() && !now.Before(h.end) }

// note records an event. It reports whether the event's host has the most
// requests in flight that this interval has seen.
func (h *History) note(e *Event) (busiest bool) {
	if h.end.IsZero() {
		h.end, busiest = e.At.Add(historyStep), true
	}
	s := h.running()
	switch e.Kind {
	case Sent, Resent:
		s.sent++
	case Rejected:
		s.rejected++
	}
	if e.endsALease() {
		s.leaseSeconds = max(s.leaseSeconds, float32(e.Took.Seconds()))
	}
	s.waiting = max(s.waiting, int32(e.Waiting))
	if n := int32(e.InFlight); n > s.inFlight {
		s.inFlight, busiest = n, true
	}
	return busiest
}

// Advance brings the ring up to now. Nothing has happened since the last event, so
// the present load also stands for the intervals between.
func (h *History) Advance(now time.Time, load Load) {
	present := step{waiting: int32(load.Waiting), inFlight: int32(load.InFlight), limit: int32(load.Limit)}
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

// Intervals returns the history up to now, oldest first. It works on a copy, so
// that looking changes nothing.
func (h History) Intervals(now time.Time, load Load) []Interval {
	if h.end.IsZero() {
		return nil
	}
	h.Advance(now, load)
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
