package engine

import (
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/observe"
	"github.com/headway/headway/internal/retry"
)

// unknownLatencyShare is the part of its time that a call may spend under a ceiling
// that yields, while nothing says how long it will take.
const unknownLatencyShare = 10

// mindDeadline acts for a queued call that is running out of time. It returns when to
// look again, or zero, and whether the call moved.
func (h *host) mindDeadline(now time.Time, c *call) (next time.Time, moved bool) {
	if c.state != queued {
		return time.Time{}, false
	}
	if next = overdueAt(now, c); !next.IsZero() && !now.Before(next) {
		if c.req.Turn == BeforeTimeout {
			c.flow.owe(now)
		}
		c.overdue, next, moved = true, time.Time{}, true
		h.reroute(now, c, true)
	}
	rests, at := h.saveLastAttempt(now, c)
	if rests {
		return c.restUntil, true
	}
	next = earlier(next, at)
	urgency, until := urgencyOf(now, c)
	if urgency != c.waiter.Urgency {
		h.queue.Remove(&c.waiter)
		c.waiter.Urgency, moved = urgency, true
		h.enqueue(now, c, true)
	}
	if c.op.streak.PausedUntil().After(now) && outOfPauses(now, c) {
		c.op.streak.ShortenPause()
		moved = true
	}
	return earlier(next, until), moved
}

// outOfPauses reports whether a call has too little time left to sit out pauses.
func outOfPauses(now time.Time, c *call) bool {
	return c.waiter.Urgency != admit.Ordinary && c.deadline.Sub(now) < 3*longestPause+c.op.latency()
}

// saveLastAttempt keeps a call from testing an outage once a rejection would leave it no
// time to retry. It rests until a stock client's last attempt instead, or until another
// call is served. If it doesn't rest, next is when to look again, or zero.
func (h *host) saveLastAttempt(now time.Time, c *call) (rests bool, next time.Time) {
	period := c.op.rejection.RetryAfter
	if c.deadline.IsZero() || period == 0 || !c.op.streak.Stalled() || !waitsItOut(c) || c.rest != nil && c.lastChance {
		return false, time.Time{}
	}
	span := retry.Span{Spent: now.Sub(stockStart(c)), Left: c.deadline.Sub(now), Latency: c.op.latency()}
	if at := c.deadline.Add(-period - 2*span.Latency); now.Before(at) {
		return false, at
	}
	wait := span.LastAttempt(period)
	if wait <= 0 {
		return false, time.Time{}
	}
	if c.rest == nil {
		c.rest = new(rest)
	}
	c.restUntil, c.lastChance = now.Add(wait), true
	h.move(now, c, resting)
	c.backingOff.Value = c
	c.op.backingOff.PushBack(&c.backingOff)
	return true, time.Time{}
}

// overdueAt returns when a call stops waiting for the ceilings that yield to its
// deadline, or zero. Those are a hot loop's, and the client's own if a stock client
// starts the deadline only after it.
func overdueAt(now time.Time, c *call) time.Time {
	yields := c.req.Loop != 0 || c.req.Turn == BeforeTimeout && c.req.Ceiling != nil && c.req.Ceiling.Kind != Kept
	end := c.deadline
	if c.req.Loop != 0 {
		end = earlier(end, c.giveUpAt(now))
	}
	if !yields || c.overdue || end.IsZero() {
		return time.Time{}
	}
	whole := end.Sub(c.arrived)
	// If its token won't come in time anyway, waiting would only crowd the end.
	if now.Sub(c.arrived)+timeFor(c.flow.Len(), c.flow.rate) > whole/2 && c.attempts == 0 && c.waitedAt(now) < whole/unknownLatencyShare {
		return now
	}
	if c.op.latency() == 0 {
		return c.arrived.Add(whole / unknownLatencyShare)
	}
	return c.arrived.Add(whole/2 - 2*c.op.latency())
}

// urgencyOf moves a call to the front once half of the time that it can wait has gone,
// and to the back once it would probably miss its deadline: an overloaded server must not
// spend itself on such calls. until is when that next changes, or zero.
func urgencyOf(now time.Time, c *call) (urgency admit.Urgency, until time.Time) {
	if c.deadline.IsZero() || c.waiter.Urgency == admit.Late {
		return c.waiter.Urgency, time.Time{}
	}
	whole := c.deadline.Sub(c.arrived)
	// After a cut, the latest answers are of a longer queue than this call will meet.
	latency := c.op.law.Latency.Within(c.op.seats())
	spare := whole - min(latency*3/2, whole*3/4)
	urgent, late := c.arrived.Add(spare/2), c.arrived.Add(spare)
	switch {
	case now.Before(urgent):
		return admit.Ordinary, urgent
	case now.Before(late):
		return admit.Urgent, late
	default:
		return admit.Late, time.Time{}
	}
}

// yieldsToDeadline reports whether a gate lets the call go rather than miss its deadline.
func yieldsToDeadline(c *call, gate admit.Gate) bool {
	kind := c.flow.causeOfGate(gate)
	return kind == observe.HotLoop || kind == observe.Ceiling && c.req.Turn == BeforeTimeout
}
