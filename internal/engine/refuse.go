package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/english"
)

// The root package documents these.
var (
	ErrSuperseded = errors.New("headway: a newer write replaced this one while it waited")
	ErrQueueFull  = errors.New("the queue is full")
	ErrMaxWait    = errors.New("the policy's maxWait has passed")
)

// A Refusal says that a request was not served because of load. The root turns it into
// a ThrottleError, which documents the fields.
type Refusal struct {
	Until    time.Time
	Attempts int
	Err      error
	Story    string
}

func (r *Refusal) Error() string { return r.Story }
func (r *Refusal) Unwrap() error { return r.Err }

// refuseEarly ends a call that is certain to wait too long, and reports whether it did.
// Seats and the queue ahead are never certain: they can free up.
func (h *host) refuseEarly(now time.Time, c *call) bool {
	if until, because := c.op.paused(); until.After(now) {
		paused := fmt.Sprintf("%s is paused for another %v because %s", c.op.name, english.Brief(until.Sub(now)), because)
		switch patience := h.patience(c); {
		case !c.deadline.IsZero() && until.After(c.deadline) && !waitsItOut(c):
			h.refusePaused(now, c, until, context.DeadlineExceeded, paused+", which outlasts the deadline")
		case until.Sub(now) > patience:
			h.refusePaused(now, c, until, nil, fmt.Sprintf("%s, which is longer than maxPause (%v)", paused, patience))
		case c.choices.FailFast:
			h.refusePaused(now, c, until, nil, paused)
		}
		if c.state == over {
			return true
		}
	}
	if c.deadline.IsZero() {
		return false
	}
	for _, gate := range c.flow.Gates {
		rate, ok := gate.(*admit.Rate)
		if !ok || yieldsToDeadline(c, gate) {
			continue
		}
		at := rate.Opens(now)
		if !at.After(now) || !at.After(c.deadline) {
			continue
		}
		why := fmt.Sprintf("%s allows the next request in %v, after the caller's deadline", rate, english.Brief(at.Sub(now)))
		if c.attempts > 0 {
			h.finish(now, c, gaveUp(now, c, why))
		} else {
			h.finish(now, c, willEnd(why))
		}
		return true
	}
	return false
}

// refuseStuck is for an operation of which the server has served nothing for the time
// barren. It fails the waiters whose patience that and their own wait have outlasted.
// Sent one by one between pauses, a long queue would take hours to fail.
func (h *host) refuseStuck(now time.Time, op *operation, barren time.Duration, until time.Time) {
	if op.waiting.Len() == 0 || barren <= h.patience(op.waiting.Front().Value) {
		return
	}
	story := fmt.Sprintf("the server has rejected every request to %s for %v", op.name, english.Brief(barren))
	op.eachWaiting(func(c *call) {
		if min(barren, c.waitedAt(now)) > h.patience(c) {
			h.refusePaused(now, c, until, nil, story)
		}
	})
}

func (h *host) refusePaused(now time.Time, c *call, until time.Time, reason error, story string) {
	if c.attempts == 0 {
		h.finish(now, c, &Refusal{Until: until, Err: reason, Story: "not sent: " + story})
		return
	}
	c.notBefore = later(c.notBefore, until)
	h.finish(now, c, gaveUp(now, c, story))
}

// refuse ends a waiting call. One that was sent gets its last answer, with why as the
// explanation, and one that wasn't gets reason.
func (h *host) refuse(now time.Time, c *call, reason error, why string) {
	if c.attempts > 0 {
		h.finish(now, c, gaveUp(now, c, why))
		return
	}
	drained := time.Second
	for _, op := range h.ops {
		drained = max(drained, op.backlog())
	}
	h.finish(now, c, &Refusal{Until: now.Add(drained), Err: reason, Story: "not sent " + situationOf(now, c).String()})
}

// shed makes room for one arrival in a full queue. It takes from the lowest class, and
// there from the longest flow, so that one flood or one dead host sheds its own requests.
func (e *Engine) shed(now time.Time, arrival *call) {
	victim, own := arrival, arrival.flow.Class
	for class := admit.Background; class >= own && victim == arrival; class-- {
		longest := 0
		if class == own {
			longest = arrival.flow.Len()
		}
		for _, h := range e.hosts {
			if w, n := h.queue.Victim(class); n > longest {
				victim, longest = w.Value, n
			}
		}
		if victim == arrival && class != own {
			victim = cmp.Or(e.unqueued(class), arrival)
		}
	}
	if victim.flow.Reserved && victim.flow.Len() == 1 {
		return // A leader's lease may always wait.
	}
	victim.host.refuse(now, victim, ErrQueueFull, "the queue is full")
	victim.host.dispatch(now)
}

// unqueued returns a call of that class that waits to retry or for an earlier write, or nil.
func (e *Engine) unqueued(class admit.Class) *call {
	for _, h := range e.hosts {
		for _, op := range h.ops {
			if n := op.waiting.Front(); n != nil && n.Value.flow.Class == class {
				return n.Value
			}
		}
	}
	return nil
}

// situationOf says how long a call has waited, and for what.
func situationOf(now time.Time, c *call) situation {
	return situation{
		Operation: c.op.name, Waited: c.waitedAt(now), Resting: c.state == resting, Parked: c.state == parked, Attempts: c.attempts,
		Queued: c.flow.Len(), Obstacle: c.flow.obstacle(now), SinceRejection: now.Sub(c.host.rejection.At),
	}
}

// stoppedError is the error for a waiting call whose context has ended. If it sat out a
// rejection until its deadline, that is a throttle too.
func stoppedError(now time.Time, c *call) error {
	stopped := endedDuring(c.ctx, situationOf(now, c))
	switch {
	case !waitsItOut(c) || !errors.Is(c.ctx.Err(), context.DeadlineExceeded):
		return stopped
	case c.attempts == 0 && c.rest != nil && c.notBefore.After(now):
		return &Refusal{Until: c.notBefore, Err: c.ctx.Err(), Story: "not sent: the caller's deadline passed while the server had asked an earlier write to the same object to stay away"}
	case c.last.outcome != Rejected:
		return stopped
	}
	story := gaveUpStory(c.op.name, c.attempts, now.Sub(c.arrived)-c.firstSent, "the caller's deadline passed", c.notBefore.Sub(now))
	return &Refusal{Until: c.notBefore, Attempts: c.attempts, Err: c.ctx.Err(), Story: story}
}

// gaveUp is the error for a call whose last answer stands.
func gaveUp(now time.Time, c *call, why string) error {
	if c.last.outcome != Rejected {
		return c.last.err
	}
	story := gaveUpStory(c.op.name, c.attempts, now.Sub(c.arrived)-c.firstSent, why, c.notBefore.Sub(now))
	return &Refusal{Until: c.notBefore, Attempts: c.attempts, Err: c.last.err, Story: story}
}
