package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/limit"
	"github.com/headway/headway/internal/observe"
	"github.com/headway/headway/internal/policy"
)

type state uint8

const (
	outside state = iota // not yet placed
	queued               // waiting for a seat or a gate
	resting              // waiting to retry
	parked               // waiting for an earlier write to the same object
	seated               // being sent
	over                 // err holds the result
)

// A call is one Do. The lock guards what changes, except for held, which only the
// call's own goroutine sets. Its host moves it from state to state.
type call struct {
	ctx      context.Context
	req      Request
	choices  Choices
	deadline time.Time // the context's, or zero

	// Where the policy sends it.
	host  *host
	op    *operation
	flow  *flow
	rules policy.Treatment

	state state
	// ready spares the uncontended path a second lock. It is set when the call is seated
	// or over, after which only its own goroutine changes the state.
	ready atomic.Bool
	// overdue says that it has stopped waiting for the ceilings that yield to a deadline.
	overdue        bool
	held, released bool          // see Attempt.Hold
	wake           chan struct{} // made on the first wait
	waiter         admit.Waiter[*call]
	node           admit.Node[*call] // in op.waiting

	arrived   time.Time
	moved     time.Duration // from arrival to the last change of state
	waited    time.Duration // until then
	firstSent time.Duration // from arrival

	attempts int
	seat     admit.Seat[*call]
	ticket   limit.Ticket
	last     verdict
	err      error

	// A call is allocated for every request, so what few of them need is behind pointers.
	*rest                    // nil until it is turned away, or takes over a write that was
	trace     *observe.Trace // nil without a tracer
	writes    *writes
	holdTimer *time.Timer
}

// A verdict is the part of an [Answer] that is needed later.
type verdict struct {
	outcome Outcome
	retry   bool
	unsent  bool
	// counted says that the answer is about a quota, and not about requests in flight.
	counted               bool
	retryAfter, endurance time.Duration
	err                   error
}

// A rest is a call's wait between attempts.
type rest struct {
	firstRefused time.Time
	notBefore    time.Time // what the server asked
	restUntil    time.Time
	backingOff   admit.Node[*call] // in op.backingOff
	lastChance   bool              // a retry was timed to be the last before the deadline
	// mayHaveHappened says that an attempt failed, perhaps after the server had acted on it.
	mayHaveHappened bool
}

func newCall(ctx context.Context, req *Request, traced bool) *call {
	c := &call{ctx: ctx, req: *req, choices: ChoicesOf(ctx)}
	c.deadline, _ = ctx.Deadline()
	c.node.Value, c.waiter.Value = c, c
	if traced {
		c.trace = new(observe.Trace)
	}
	return c
}

func (c *call) arrive(now time.Time, number uint64, h *host) {
	c.arrived, c.host = now, h
	h.calls++
	if c.req.Turn != Resent {
		c.waiter.Arrival = number
	}
}

func (c *call) critical() bool { return c.flow.Class == admit.Critical }

func (c *call) waits() bool { return c.state == queued || c.state == resting || c.state == parked }

func (c *call) waitedAt(now time.Time) time.Duration {
	if c.waits() {
		return c.waited + now.Sub(c.arrived) - c.moved
	}
	return c.waited
}

func (c *call) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// attempt is called outside the lock, while the call is seated.
func (c *call) attempt() Attempt {
	return Attempt{
		Number: c.attempts, Waited: c.waited, Deadline: c.timeoutAt(),
		Ordered: c.writes != nil, Last: c.attempts >= c.rules.Attempts || c.req.Shadow, call: c,
	}
}

func (c *call) answered(a *Answer) {
	c.last = verdict{outcome: a.Outcome, retry: a.Retry, unsent: a.Unsent, counted: c.req.Limit.counted(), retryAfter: a.RetryAfter, endurance: a.Endurance, err: a.Err}
	if a.Outcome != Served && c.rest == nil {
		c.rest = new(rest)
	}
}

// timeoutAt returns when the request's Timeout ends, or zero.
func (c *call) timeoutAt() time.Time {
	if c.req.Timeout <= 0 || c.attempts == 0 {
		return time.Time{}
	}
	return c.arrived.Add(c.firstSent).Add(c.req.Timeout)
}

// ruleEndsAt returns when a rule's maxWait or retryFor ends the call's waiting, or zero.
func (c *call) ruleEndsAt(now time.Time) (at time.Time) {
	if c.rules.MaxWait > 0 {
		at = now.Add(c.rules.MaxWait - c.waitedAt(now))
	}
	if c.rules.RetryFor > 0 && c.rest != nil && !c.firstRefused.IsZero() {
		at = earlier(at, c.firstRefused.Add(c.rules.RetryFor))
	}
	return at
}

// giveUpAt returns when the call stops waiting of its own accord, or zero.
func (c *call) giveUpAt(now time.Time) time.Time { return earlier(c.timeoutAt(), c.ruleEndsAt(now)) }
