package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/headway/headway/internal/observe"
	"github.com/headway/headway/internal/retry"
)

const (
	// defaultPatience is the longest pause to sit out, if neither policy nor client says.
	defaultPatience = time.Minute
	// A leader has seconds to renew, and needs every chance. These apply if the server names no wait.
	leaderBackoff, leaderMaxBackoff = 250 * time.Millisecond, time.Second
	// heartbeatBackoff follows a heartbeat's second rejection, and all later ones. Thousands
	// of nodes that retry every second would overload the server by themselves.
	heartbeatBackoff = 2500 * time.Millisecond
	// A stated wait gets no more jitter than one of longWait, or a quota that has reset would lie idle.
	longWait = 10 * time.Second
	// usualPause keeps the way back from an outage no slower than a stock client's.
	// longestPause is for a server that asks for more. An apiserver lowers its Retry-After
	// only while it rejects less than a request a second.
	usualPause, longestPause = time.Second, 2 * time.Second
	// restartTime is how long a server that served a moment ago may take to listen again.
	restartTime = 10 * time.Second
)

// patience returns the longest pause that a call sits out.
func (h *host) patience(c *call) time.Duration {
	return cmp.Or(time.Duration(h.engine.policy.MaxPause), c.req.Patience, defaultPatience)
}

// waitsItOut reports whether a call sits out a wait that outlasts its deadline, as its
// stock client does. Callers retry at once, so an early rejection would become a storm.
func waitsItOut(c *call) bool { return c.req.Patience == Endless && !c.choices.FailFast }

// learnRetries ends an operation's back-off, or pauses it if nothing gets through.
func (h *host) learnRetries(now time.Time, c *call) {
	op := c.op
	switch {
	case c.last.outcome == Served:
		h.servedAt = now
		op.streak.Served()
		h.budget.Served()
		h.endBackoffs(now, op)
	case c.last.outcome != Rejected || c.last.counted || c.flow.Reserved:
	case c.critical():
		op.streak.Rejected(now, 0, 0) // It backs off, but is never paused.
	case op.streak.Rejected(now, h.pauseBound(c), h.engine.options.Chance()):
		if outOfPauses(now, c) {
			op.streak.ShortenPause()
		}
		h.engine.note(now, c, observe.Event{Kind: observe.Paused})
		h.refuseStuck(now, op, op.streak.Length(), op.streak.PausedUntil())
	}
}

// pauseBound returns the longest pause that a call's rejection may start.
func (h *host) pauseBound(c *call) time.Duration {
	return min(max(min(usualPause, c.rules.MaxBackoff), c.last.retryAfter), longestPause, h.patience(c))
}

// redials reports whether a call that got no connection is tried again. A stock client
// would have sent it at another time: sooner if it waited here, and later if its limiter
// had a backlog. Without this, a short restart fails more calls than it does stock's.
func (h *host) redials(now time.Time, c *call) bool {
	moved := c.waited > 0 || c.req.Ceiling != nil && c.req.Ceiling.QPS > 0 && h.calls > 1
	return c.last.unsent && moved && c.req.Patience == Endless && !c.critical() && !c.req.Shadow && now.Sub(h.servedAt) < restartTime
}

// endBackoffs lets an operation's retries go as soon as the server said they might.
func (h *host) endBackoffs(now time.Time, op *operation) {
	for n := op.backingOff.Front(); n != nil; n = op.backingOff.Front() {
		c := n.Value
		n.Unlink()
		c.restUntil, c.lastChance = earlier(c.restUntil, later(now, c.notBefore)), false
		c.signal()
	}
}

// retryOrFinish follows an answer with a rest before the next attempt, or with the end of the call.
func (h *host) retryOrFinish(now time.Time, c *call) {
	if c.last.outcome == Served {
		h.finish(now, c, c.last.err)
		return
	}
	if c.firstRefused.IsZero() {
		c.firstRefused = now
	}
	c.notBefore, c.mayHaveHappened = time.Time{}, c.mayHaveHappened || c.last.outcome == Failed && !c.last.unsent
	if asked := askedWait(c); asked > 0 {
		c.notBefore = now.Add(asked)
	}
	if until, _ := c.op.quotaPause(); until.After(now) {
		c.notBefore = later(c.notBefore, until)
	}

	switch {
	case !c.last.retry && !h.redials(now, c) || c.held:
		h.finish(now, c, gaveUp(now, c, ""))
		return
	case c.req.Shadow:
		h.engine.note(now, c, observe.Event{Kind: observe.WouldRetry})
		h.finish(now, c, c.last.err)
		return
	case c.writes != nil && c.writes.next != nil:
		// A newer write to the object is waiting, and takes this one's place.
		c.writes.next.waiter.Arrival = c.waiter.Arrival
		h.supersede(now, c)
		return
	}
	h.route(now, c) // The policy may have changed while the request was in flight.
	wait, whyNot := h.restFor(now, c)
	if whyNot != "" {
		h.finish(now, c, gaveUp(now, c, whyNot))
		return
	}
	c.restUntil = now.Add(wait)
	h.move(now, c, resting)
	if (c.last.retryAfter > 0 || c.last.unsent) && !c.rules.OwnBackoff && c.restUntil.After(c.notBefore) {
		c.backingOff.Value = c
		c.op.backingOff.PushBack(&c.backingOff)
	}
}

// pressing reports whether a call may come back sooner than the server asked: it is a
// leader's, and its client would sit out the wait at the cost of the lease.
func pressing(c *call) bool { return c.flow.Reserved && waitsItOut(c) }

// askedWait returns the wait that the last answer asked for. A replica that shuts down asks
// for half of a leader's time to renew, though the next connection goes to another.
func askedWait(c *call) time.Duration {
	if pressing(c) && c.last.outcome == Deferred {
		return min(c.last.retryAfter, leaderMaxBackoff)
	}
	return min(c.last.retryAfter, retry.MaxAfter)
}

// restFor returns the wait before a retry, or why there won't be one.
func (h *host) restFor(now time.Time, c *call) (wait time.Duration, whyNot string) {
	asked := max(c.notBefore.Sub(now), 0)
	switch patience := h.patience(c); {
	case c.attempts >= c.rules.Attempts && !h.stockWouldGoOn(now, c):
		return 0, "the policy allows no more"
	case c.choices.FailFast:
		return 0, "the caller chose not to wait"
	case asked > patience:
		return 0, fmt.Sprintf("the wait is longer than maxPause (%v)", patience)
	}

	backoff, chance := h.backoff(now, c, asked), h.engine.options.Chance()
	if c.attempts == c.rules.Attempts-1 && !c.rules.OwnAttempts && !c.rules.OwnBackoff && c.last.endurance <= defaultPatience && c.deadline.IsZero() {
		asked = max(asked, c.last.endurance-now.Sub(c.firstRefused)) // The last try comes no sooner than a stock client's.
	}
	ruleEnd := c.ruleEndsAt(now)
	end := earlier(earlier(c.deadline, c.timeoutAt()), ruleEnd)
	if end.IsZero() {
		if c.req.Patience != Endless && asked > max(backoff, longWait) {
			return asked + retry.Wait(longWait, 0, chance) - longWait, ""
		}
		return retry.Wait(asked, backoff, chance), ""
	}
	if pressing(c) && !end.Equal(ruleEnd) && asked >= end.Sub(now)/2 {
		// A renewal may need two requests, so a leader would risk its lease by waiting.
		// It costs the server a request a second.
		asked = 0
	}
	// One retry near the end is a last chance. More would be a storm at the deadline.
	if left := end.Sub(now); asked < left && !c.lastChance {
		wait, c.lastChance = retry.Fit(asked, backoff, retry.Span{Spent: now.Sub(stockStart(c)), Left: left, Latency: c.op.latency()}, chance)
		return wait, ""
	}
	switch {
	case end.Equal(ruleEnd) && c.rules.RetryFor > 0 && end.Equal(c.firstRefused.Add(c.rules.RetryFor)):
		return 0, fmt.Sprintf("it would be stale by the next (retryFor is %v)", c.rules.RetryFor)
	case !end.Equal(ruleEnd) && asked > 0 && waitsItOut(c):
		return asked, ""
	default:
		return 0, "the wait outlasts the time left"
	}
}

// stockStart returns when a stock client would have made a call's first attempt.
func stockStart(c *call) time.Time {
	if ceiling := c.req.Ceiling; ceiling != nil && ceiling.Kind == Taken && c.attempts > 0 {
		return c.arrived.Add(c.firstSent)
	}
	return c.arrived
}

// stockWouldGoOn reports whether a stock client would still have attempts left. Each of
// its retries waits in its limiter behind the whole backlog, so they last much longer.
func (h *host) stockWouldGoOn(now time.Time, c *call) bool {
	if !c.rules.OwnAttempts && enduresLonger(now, c) {
		return true
	}
	ceiling := c.req.Ceiling
	if c.rules.OwnAttempts || c.last.retryAfter == 0 || ceiling == nil || ceiling.QPS <= 0 {
		return false
	}
	backlog := timeFor(h.calls, ceiling.QPS)
	return now.Sub(c.firstRefused) < time.Duration(c.rules.Attempts-1)*backlog
}

// backoff returns how long a retry should wait, if that is longer than the server asked.
func (h *host) backoff(now time.Time, c *call, asked time.Duration) time.Duration {
	initial, most, level := c.rules.InitialBackoff, c.rules.MaxBackoff, c.attempts-1
	if c.flow.Reserved && !c.rules.OwnBackoff {
		initial, most = leaderBackoff, leaderMaxBackoff
	}
	switch {
	case c.last.unsent:
		return min(retry.Backoff(initial, most, level), usualPause)
	case c.last.outcome != Rejected && c.last.retryAfter > 0:
		return 0 // It isn't load, so the server's word is all there is to go by.
	case c.req.Role == Heartbeat && !c.rules.OwnBackoff && c.op.streak.Length() > 0:
		return heartbeatBackoff
	case c.req.Role == Heartbeat && !c.rules.OwnBackoff:
		return initial
	case c.last.outcome != Rejected || c.flow.Reserved:
		// A leader's back-off starts afresh, so that earlier rejections can't delay a renewal.
		return retry.Backoff(initial, most, level)
	}
	backoff := retry.Backoff(initial, most, max(level, c.op.streak.Level()))
	if !c.critical() {
		backoff = max(backoff, min(h.budget.Spend(now), most))
	}
	if asked > 0 && !c.rules.OwnBackoff {
		backoff = min(backoff, c.op.streak.Affordable())
	}
	return backoff
}
