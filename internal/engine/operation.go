package engine

import (
	"cmp"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/limit"
	"github.com/headway/headway/internal/meter"
	"github.com/headway/headway/internal/observe"
	"github.com/headway/headway/internal/retry"
)

// maxOperations bounds the operations of a host, against an adapter that puts names in
// them. Further ones share a single operation.
const maxOperations = 2000

type opKey struct {
	verb, group, resource, subresource string
	scope                              string
	critical                           bool
}

// An operation is one verb on one resource, in one lane of one host, with what its
// answers have taught.
type operation struct {
	name string
	host *host
	lane *lane

	share       admit.Share
	law         limit.Operation
	limitReason limit.Reason // of share.Limit
	streak      retry.Streak
	meter       meter.Meter
	rejection   observe.Rejection // the latest
	// noticedPause is the end of the last quota pause that waiters were checked against.
	noticedPause time.Time

	flows   map[flowKey]*flow
	waiting admit.List[*call]
	// backingOff holds the calls whose back-off ends when the operation is served again.
	backingOff admit.List[*call]
	usedAt     time.Time
	totals     *observe.Operation
}

func (h *host) operationOf(req *Request, class admit.Class) *operation {
	key := opKey{req.Verb, req.Group, req.Resource, req.Subresource, req.Scope, class == admit.Critical}
	op := h.ops[key]
	if op == nil && len(h.ops) >= maxOperations {
		key = opKey{verb: observe.Other, critical: key.critical}
		op = h.ops[key]
	}
	if op != nil {
		return op
	}
	op = &operation{name: observe.Name(key.verb, key.group, key.resource, key.subresource), host: h, lane: &h.main, flows: map[flowKey]*flow{}}
	if key.critical {
		op.lane = &h.critical
	}
	op.law.Name, op.totals = op.name, h.engine.observers.Operation(op.name)
	op.lane.resize(op)
	op.initMeter(key.scope, req)
	h.ops[key] = op
	return op
}

func (op *operation) idle() bool { return op.waiting.Len() == 0 && op.share.InFlight() == 0 }

// seats returns how many of the operation's requests may be in flight.
func (op *operation) seats() int { return min(op.share.Limit, op.lane.seats.Limit) }

// latency returns that of recent answers, or 0.
func (op *operation) latency() time.Duration { return op.law.Latency.Recent() }

func (op *operation) ticket(now time.Time) limit.Ticket {
	return op.lane.law.Ticket(now, &op.law, op.lane.seats.InFlight())
}

func (op *operation) arrived(now time.Time, c *call) {
	event := limit.Event{Kind: limit.Arrived, At: now, Deadline: c.deadline}
	if ceiling := c.req.Ceiling; ceiling != nil && ceiling.Kind != Kept {
		event.Burst = ceiling.Burst
	}
	op.lane.step(op, event)
	op.streak.ShortenPause()
}

// backlog estimates how long the operation's waiters will take, from the seats or from
// a ceiling, whichever is slower.
func (op *operation) backlog() time.Duration {
	if op.waiting.Len() == 0 {
		return 0
	}
	f := op.waiting.Front().Value.flow
	perSecond := float64(min(op.seats(), f.cap)) / cmp.Or(op.latency(), time.Second).Seconds()
	return timeFor(op.waiting.Len(), min(perSecond, f.rate))
}

// timeFor returns how long n requests take at a rate, up to an hour.
func timeFor(n int, perSecond float64) time.Duration {
	return time.Duration(min(float64(n)/perSecond, retry.MaxAfter.Seconds()) * float64(time.Second))
}

// paused returns the end of the pause that holds the operation back, which may be
// past, and its cause. The Critical lane is never paused.
func (op *operation) paused() (until time.Time, because string) {
	until, because = op.quotaPause()
	if streak := op.streak.PausedUntil(); streak.After(until) {
		return streak, "the server rejects every request"
	}
	return until, because
}

// eachWaiting calls f for the waiting calls. f may end the one that it is given.
func (op *operation) eachWaiting(f func(*call)) {
	calls := make([]*call, 0, op.waiting.Len())
	for n := op.waiting.Front(); n != nil; n = n.Next() {
		calls = append(calls, n.Value)
	}
	for _, c := range calls {
		if c.waits() {
			f(c)
		}
	}
}
