package engine

import (
	"cmp"
	"errors"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/observe"
)

// note tells the observers what happened to a call. It fills in what all events share.
func (e *Engine) note(now time.Time, c *call, event observe.Event) {
	event.At, event.Operation, event.Class, event.Attempts = now, c.op.totals, c.flow.Class, c.attempts
	event.Shadow, event.Leader, event.Stack = c.req.Shadow, c.req.Role == Leader, c.choices.Stack
	event.Waiting, event.InFlight = e.waiting, c.host.main.seats.InFlight()
	if history := &e.observers.History; history.Due(now) {
		history.Advance(now, e.load())
	}
	busiest, linesDue := e.observers.Note(&event)
	if busiest {
		e.busiest = c.host
	}
	if linesDue {
		e.linesDue.Store(true)
	}
	if c.trace != nil {
		c.trace.Note(&event)
	}
}

// noteEnd tells the observers how a call ended.
func (e *Engine) noteEnd(now time.Time, c *call) {
	event := observe.Event{Kind: ending(c), Waited: c.waited, Took: c.moved}
	if event.Kind == observe.Throttled {
		event.Cause = c.op.evidence(now, now)
	}
	e.note(now, c, event)
}

func ending(c *call) observe.Kind {
	switch {
	case c.attempts > 0 && c.err == nil && (c.last.outcome == Served || c.last.outcome == Deferred):
		return observe.Served
	case errors.Is(c.err, ErrSuperseded):
		return observe.Superseded
	case errors.Is(c.err, ErrQueueFull) || errors.Is(c.err, ErrMaxWait):
		return observe.Shed
	case is[*stopped](c.err) || c.last.outcome == Failed && c.ctx.Err() != nil:
		return observe.Canceled
	case is[*Refusal](c.err) || c.last.outcome == Rejected:
		return observe.Throttled
	case c.attempts == 0 || c.last.outcome == Failed:
		return observe.Failed
	default:
		return observe.Served
	}
}

func is[E error](err error) bool {
	var target E
	return errors.As(err, &target)
}

// causeOf says what holds a call. If it is queued, gate does, or else the lack of a seat.
func causeOf(now time.Time, c *call, gate admit.Gate) observe.Cause {
	op, l := c.op, c.op.lane
	why, gateKind := op.evidence(now, later(c.arrived, c.ticket.Sent)), c.flow.causeOfGate(gate)
	switch {
	case c.state == parked, c.state == resting && c.attempts == 0 && c.writes != nil:
		why.Kind = observe.EarlierWrite
	case c.state == resting && c.attempts > 0 && c.last.outcome != Rejected:
		why.Kind = observe.Failure
	case c.state == resting:
		why.Kind = cmp.Or(why.Kind, op.rejection.Kind())
	case gateKind == observe.Quota || gateKind == observe.Rejections:
		why.Kind = gateKind
	case gateKind != "":
		why.Kind, why.Name = gateKind, gate.String()
	case gate == nil && (c.flow.Unlimited || op.seats() >= l.seats.Max):
		why.Kind, why.Name, why.Limit = observe.Rule, "", l.seats.Max
	case l.limits.Rejecting || op.share.Limit <= l.seats.Limit:
		why.Kind = observe.Rejections
	case l.limits.Queueing || observe.Slowed(l.law.Latency().Recent(), l.law.Latency().Unloaded()):
		why.Kind, why.Latency, why.Unloaded = observe.ServerQueue, l.law.Latency().Recent(), l.law.Latency().Unloaded()
	default:
		why.Kind = observe.WarmUp
	}
	return why
}

// evidence returns what is known of the operation. Its Kind is set only if the operation
// was rejected lately, or a quota paused it after the time since.
func (op *operation) evidence(now, since time.Time) observe.Cause {
	why := observe.Cause{Operation: op.name, Limit: op.seats(), LimitReason: string(op.lane.limits.Reason)}
	if op.share.Limit <= op.lane.seats.Limit {
		why.LimitReason = string(op.limitReason)
	}
	if op.rejection.Recent(now) {
		why.Kind, why.Rejection = op.rejection.Kind(), op.rejection
	} else if op.host.rejection.Recent(now) {
		why.Rejection = op.host.rejection
	}
	if until, because := op.quotaPause(); until.After(since) {
		why.Kind, why.Name = observe.Quota, because
	}
	return why
}

// A Wait is a time for which a request was held back. The root package documents the fields.
type Wait struct {
	Host, Operation string
	Start, End      time.Time
	Attempt         int
	Cause           observe.Cause
	Err             error
}

// reportWait runs outside the lock, when the call is seated or over.
func (e *Engine) reportWait(c *call) {
	if c.trace == nil {
		return
	}
	t, ok := c.trace.Take()
	if !ok {
		return
	}
	end := c.arrived.Add(c.moved)
	e.options.Tracer(c.ctx, Wait{Host: c.req.Host, Operation: c.op.name, Start: end.Add(-t.Waited), End: end, Attempt: t.Attempt, Cause: t.Cause, Err: c.err})
}

// NoteStockLimiter tells the observers what an adapter in shadow mode has seen of its
// client's own limiter. The line, if any, is written when the next call ends.
func (e *Engine) NoteStockLimiter(l observe.StockLimiter) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.observers.NoteStockLimiter(time.Now(), l)
	e.linesDue.Store(true)
}

// writeLines writes the log's lines that are due. Requests write them, so that an idle
// Pacer needs no timer. The logger is the user's code, so it is called outside the lock.
func (e *Engine) writeLines(req *Request) {
	if !e.linesDue.Load() || !e.linesDue.Swap(false) {
		return
	}
	e.mu.Lock()
	lines := e.observers.Lines(time.Now(), req.Host, func() []any {
		return append([]any{"shadow", req.Shadow, "ceiling", e.describeCeiling(req.Ceiling)}, e.policy.Settings()...)
	}, e.present)
	e.mu.Unlock()
	e.write(lines)
}

func (e *Engine) write(lines []observe.Line) {
	for _, line := range lines {
		e.options.Log.V(line.Level).Info(line.Message, line.Values...)
	}
}

func (e *Engine) describeCeiling(c *Ceiling) string {
	switch {
	case c == nil || c.Kind == Assumed:
		return "none"
	case c.Kind == Kept:
		return "left with the client"
	default:
		return e.policy.DescribeCeiling(c.QPS, c.Burst, c.Wait != nil)
	}
}

func (e *Engine) present() observe.Present {
	present := observe.Present{Waiting: e.waiting, Limits: map[*observe.Operation]int{}}
	for _, h := range e.hosts {
		for _, op := range h.ops {
			present.Seen.Consider(op.name, op.latency(), op.law.Latency.Unloaded())
			present.Limits[op.totals] = max(present.Limits[op.totals], op.seats())
		}
	}
	return present
}
