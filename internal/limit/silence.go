package limit

import (
	"cmp"
	"math"
	"time"
)

// A rejection comes back within about a round trip, so silence doubles the limit
// once in each. A round trip counts as nearPace at least, and as farPace at most or
// while it is unknown, which leaves time for a handshake.
const nearPace, farPace = 25 * time.Millisecond, 100 * time.Millisecond

// Stuck is the silence after which a [Capacity] should be widened.
const Stuck = time.Second

// A watch counts the answers to the requests that were in flight when it began.
// Quick answers to later requests don't count: they only show that the earlier ones
// are slow for a reason of their own.
type watch struct {
	from, until        time.Time
	inFlight, answered int
	quickest           time.Duration
	// best is the lowest latency since requests began to wait, or 0.
	best time.Duration
}

func (w *watch) hear(s Sample) {
	if w.best == 0 {
		w.until = time.Time{} // It was set by a guess at the round trip.
	}
	w.best = max(min(cmp.Or(w.best, s.Latency()), s.Latency()), 1)
	if w.quickest = min(cmp.Or(w.quickest, s.Latency()), s.Latency()); !s.Sent.After(w.from) {
		w.answered++
	}
}

// Watch is called while requests wait for a seat. It returns when to call Expire.
func (c *Controller) Watch(now time.Time, inFlight int) time.Time {
	w := &c.watch
	if w.until.IsZero() {
		_, pace := c.stride(now)
		if inFlight < int(c.window) {
			pace = min(pace, Stuck) // A Capacity holds the waiters.
		}
		*w = watch{from: now, until: now.Add(pace), inFlight: inFlight, best: w.best}
	}
	if busy := c.burst.busyUntil; busy.After(w.from) && busy.Add(farPace).After(w.until) {
		w.until = busy.Add(farPace)
	}
	return w.until
}

// Expire ends a watch that is due, and reports whether the server was silent. Call
// it from a timer, and say how late that fired: a program that is too busy to run a
// timer is too busy to read its answers.
func (c *Controller) Expire(now time.Time, late time.Duration, inFlight int) (silence bool) {
	w := &c.watch
	if w.until.IsZero() || now.Before(w.until) {
		return false
	}
	if late > nearPace/4 && now.Sub(w.from) < Stuck {
		c.burst.busyUntil = now
		return false
	}
	w.until, silence = time.Time{}, 16*w.answered < w.inFlight
	full := inFlight >= int(c.window)
	if c.reconsider(now); silence && c.state == Testing && now.Sub(w.from).Seconds() > 1.4*c.cut.before.latency {
		c.undo() // The server has slowed since the cut, so the test could prove nothing.
	}
	if silence && full && c.state.grows() {
		step, _ := c.stride(now)
		c.move(c.window+step, silent)
	}
	return silence
}

// stride returns the seats that the next silence adds, and how long it must last.
func (c *Controller) stride(now time.Time) (step float64, pace time.Duration) {
	trip := min(cmp.Or(c.nearest, c.lease), cmp.Or(c.lease, c.nearest))
	step, pace = c.window, min(max(trip, nearPace, time.Duration(c.window)*nearPace/(2*floor)), farPace)
	switch {
	case c.state == Testing || c.window > 2*floor && (c.watch.best > 0 || c.state != Open):
		// A server that works through a queue may answer only once in its latency.
		pace = max(pace, c.recent.Value()*3/2)
	case c.watch.best > 0 || c.state != Open:
		pace = max(cmp.Or(c.watch.quickest, c.latest), nearPace)
	case c.first.pressed && c.latest == 0 && c.first.requests <= large/2:
		// Nothing says how long they will take, so a ramp might fail them, and they are too few to flood.
		step, pace = max(c.first.requests-c.window, 1), nearPace
	case trip == 0:
		step, pace = min(c.window*(math.Exp2(float64(nearPace)/float64(farPace))-1), large/2-c.window), nearPace
	}
	if now.Sub(c.burst.busyUntil) < Stuck {
		step, pace = c.window, max(pace, farPace)
	}
	if c.latest > 0 && c.leasesQueue(now) && c.budget.seconds() > nearDeadline.Seconds() {
		step /= 4 // The silence is not one operation's own.
	}
	// Past a large limit the steps are slow, and sooner so if others may have filled the server.
	most, slowly := float64(large), time.Second/2
	if trip == 0 || trip >= lateLease {
		most, slowly = large/2, time.Second
	}
	if c.window >= most {
		return most / 2, max(pace, slowly)
	}
	return step, pace
}

// Unwatch is called when no request waits for a seat.
func (c *Controller) Unwatch() { c.watch = watch{} }

// first describes the requests that arrive before the first answer.
type first struct {
	requests float64
	pressed  bool // one has a near deadline
}

// A burst notices hundreds of requests that arrive faster than one in denseGap. A program that
// starts thousands is late to read its answers, and that delay isn't the server's.
type burst struct{ due, busyUntil time.Time }

const denseGap = 400 * time.Microsecond

func (b *burst) add(now time.Time) {
	ahead := min(max(b.due.Sub(now), 0)+denseGap, time.Second)
	if b.due = now.Add(ahead); ahead > large*denseGap {
		b.busyUntil = now.Add(ahead / 10) // The work that they started goes on for a while.
	}
}
