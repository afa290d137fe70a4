package engine

import (
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/limit"
	"github.com/headway/headway/internal/observe"
)

// A lane is a pool of seats with the law that sizes it.
type lane struct {
	host   *host
	seats  admit.Lane
	law    limit.Law
	limits limit.Limits // the law's last word
	// backlog is what the law was last told: whether requests wait for seats.
	backlog bool
}

func (l *lane) init(now time.Time, h *host) {
	l.host, l.law = h, limit.New(now)
	l.configure()
}

func (l *lane) configure() {
	e := l.host.engine
	settings := limit.Settings{Max: int(e.policy.MaxLimit), Target: time.Duration(e.policy.DelayTarget)}
	if e.tracesLimits {
		settings.Trace = func(c limit.Change) {
			e.observers.NoteChange(l.host.name, c)
			e.linesDue.Store(true)
		}
	}
	l.law.Configure(settings)
	l.seats.Max = settings.Max
	l.resize(nil)
}

// waiting returns how many requests the lane's limits hold back.
func (l *lane) waiting() int {
	switch q := &l.host.queue; {
	case !l.seats.Wanted():
		return 0
	case l == &l.host.critical:
		return q.LenOf(admit.Critical)
	default:
		return q.Len() - q.LenOf(admit.Critical)
	}
}

// step gives the law an event, and hands its limits to the seats. op may be nil.
func (l *lane) step(op *operation, event limit.Event) {
	event.InFlight, event.Waiting = l.seats.InFlight(), l.waiting()
	if op != nil {
		event.Operation, event.OwnInFlight = &op.law, op.share.InFlight()
	}
	l.law.Step(&event)
	l.resize(op)
}

func (l *lane) resize(op *operation) {
	if op == nil {
		l.limits = l.law.Limits(nil)
	} else {
		l.limits = l.law.Limits(&op.law)
		op.share.Limit, op.share.Headroom, op.limitReason = l.limits.OwnSeats, l.limits.OwnHeadroom, l.limits.OwnReason
	}
	l.seats.Limit, l.seats.Headroom, l.seats.Spare = l.limits.Seats, l.limits.Headroom, l.limits.Spare
}

// watch tells the law when a backlog begins or ends, and returns when it needs its timer.
func (l *lane) watch(now time.Time) time.Time {
	if l.backlog != l.seats.Wanted() {
		l.backlog = l.seats.Wanted()
		l.step(nil, limit.Event{Kind: limit.Backlog, At: now})
	}
	if !l.backlog {
		l.seats.Newest, l.seats.FreeSpares = 0, 0
	}
	return l.limits.Wake
}

func (l *lane) timer(now time.Time) {
	if l.limits.Wake.IsZero() || now.Before(l.limits.Wake) {
		return
	}
	l.step(nil, limit.Event{Kind: limit.Timer, At: now, Late: now.Sub(l.limits.Wake)})
	l.seats.Newest = min(l.seats.Newest+l.limits.Newest, l.seats.InFlight())
	l.seats.FreeSpares = max(l.seats.FreeSpares, l.limits.FreeSpares)
	for _, op := range l.host.ops {
		if op.lane == l && op.waiting.Len() > 0 {
			l.resize(op)
		}
	}
}

// learn gives an answer to the quotas, the law and the retries, while its request still has a seat.
func (h *host) learn(now time.Time, c *call, answer *Answer) {
	op := c.op
	op.usedAt = now
	if c.req.Limit != Unlimited {
		h.engine.note(now, c, observe.Event{Kind: observe.Answered, Took: now.Sub(c.ticket.Sent)})
		h.learnQuotas(now, c, answer)
		h.learnLimits(now, c)
		h.learnRetries(now, c)
	}
	if answer.Outcome == Rejected {
		op.rejection = observe.Rejection{At: now, RetryAfter: answer.RetryAfter, PriorityLevel: answer.PriorityLevel, Counted: c.last.counted}
		h.rejection = op.rejection
		h.engine.note(now, c, observe.Event{Kind: observe.Rejected, Cause: op.evidence(now, now)})
	}
}

func (h *host) learnLimits(now time.Time, c *call) {
	event := limit.Event{Kind: limit.Failed, At: now, Ticket: c.ticket, RetryAfter: c.last.retryAfter, Again: c.attempts > 1}
	asLease := limit.LeaseFailed
	switch {
	case c.last.outcome == Served && c.last.counted:
		event.Kind = limit.Timed
	case c.last.outcome == Served:
		event.Kind, asLease = limit.Served, limit.Renewed
	case c.last.outcome == Rejected && !c.last.counted:
		event.Kind, asLease = limit.Rejected, limit.LeaseRejected
	}
	c.op.lane.step(c.op, event)
	if c.flow.Reserved && !c.last.counted {
		event.Kind = asLease
		h.main.step(nil, event)
	}
}
