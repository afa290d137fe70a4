package headway

import (
	"cmp"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/cause"
	"github.com/headway/headway/internal/limit"
	"github.com/headway/headway/internal/meter"
	"github.com/headway/headway/internal/retry"
	"github.com/headway/headway/internal/tally"
)

// maxOperations bounds the operations of a host, against an adapter that puts
// names in them. Further ones share a single operation.
const maxOperations = 2000

type opKey struct {
	verb, group, resource, subresource string
	scope                              string
	critical                           bool
}

func (k opKey) String() string { return tally.Name(k.verb, k.group, k.resource, k.subresource) }

// An operation is one verb on one resource, in one lane of one host, with what its
// answers have taught.
type operation struct {
	name string
	host *host
	lane *lane

	share             admit.Share
	capacity          limit.Capacity
	latency, unloaded limit.Average
	streak            retry.Streak
	meter             meter.Meter
	rejection         cause.Rejection // the latest
	// noticedPause is the end of the last quota pause that waiters were checked against.
	noticedPause time.Time

	flows   map[flowKey]*flow
	waiting admit.List[*call]
	// eager holds the calls whose back-off ends when the operation is served again.
	eager  admit.List[*call]
	usedAt time.Time
	counts *tally.Operation
}

func (h *host) operationLocked(req *Request, class Class) *operation {
	key := opKey{req.Verb, req.Group, req.Resource, req.Subresource, req.Scope, class == Critical}
	op := h.ops[key]
	if op == nil && len(h.ops) >= maxOperations {
		key = opKey{verb: tally.Other, critical: key.critical}
		op = h.ops[key]
	}
	if op != nil {
		return op
	}
	op = &operation{name: key.String(), host: h, lane: &h.main, flows: map[flowKey]*flow{}}
	if key.critical {
		op.lane = &h.critical
	}
	op.resize()
	op.initMeter(key.scope, req)
	op.counts = h.pacer.tally.Operation(op.name)
	h.ops[key] = op
	return op
}

func (op *operation) idle() bool { return op.waiting.Len() == 0 && op.share.InFlight() == 0 }

// resize hands the limits to the seats.
func (op *operation) resize() {
	op.share.Limit = op.capacity.Seats()
	op.lane.resize()
}

// seats returns how many of the operation's requests may be in flight.
func (op *operation) seats() int { return min(op.share.Limit, op.lane.seats.Limit) }

// arrivedLocked lets the limits forget what an idle spell has outdated.
func (op *operation) arrivedLocked(now, deadline time.Time) {
	op.capacity.Arrived(now, op.share.InFlight())
	op.lane.limit.Arrived(now, deadline, op.lane.seats.InFlight())
	op.lane.arrivedAt, op.lane.arrivals = now, op.lane.arrivals+1
	op.streak.Hurry()
	op.resize()
}

// learnLocked gives an answer to the limits, while its request still has a seat.
func (op *operation) learnLocked(s limit.Sample, answer *Answer) {
	h, l := op.host, op.lane
	s.InFlight, s.Waiting, l.answeredAt = l.seats.InFlight(), h.waiting(l), s.Answered
	own := s
	own.InFlight = op.share.InFlight()
	defer op.resize()

	if answer.Outcome == Rejected {
		l.limit.Discard(s.Ticket)
		op.capacity.Rejected(own)
		// The lane is full only if operations that otherwise work are rejected in turn.
		if l.rejected != op && l.rejected != nil && !op.streak.Running() {
			l.limit.Capacity.Rejected(s)
		}
		l.rejected, l.retryAfter = op, answer.RetryAfter
		return
	}
	l.limit.Answered(s)
	if op.latency.Add(s.Latency()); s.Ticket.Light() {
		op.unloaded.Add(s.Latency())
	}
	if answer.Outcome == Served {
		cheap := l.limit.Outlasts(s, min(l.retryAfter, h.pacer.policy.MaxPause))
		op.capacity.Served(own, cheap)
		if outageEnded := l.limit.Capacity.Served(s, cheap); outageEnded {
			for _, other := range h.ops {
				other.hastenLocked(s.Answered) // One with few calls has none to find that out.
			}
		}
	}
}

// backlog estimates how long the operation's waiters will take, from the seats or
// from a ceiling, whichever is slower.
func (op *operation) backlog() time.Duration {
	if op.waiting.Len() == 0 {
		return 0
	}
	f := op.waiting.Front().Value.flow
	perSecond := float64(min(op.seats(), f.cap)) / cmp.Or(op.latency.Value(), time.Second).Seconds()
	seconds := float64(op.waiting.Len()) / min(perSecond, f.rate)
	return time.Duration(min(seconds, retry.MaxAfter.Seconds()) * float64(time.Second))
}

// pausedLocked returns the end of the pause that holds a class back, which may
// be past, and its cause.
func (op *operation) pausedLocked(class Class) (until time.Time, because string) {
	if class == Critical {
		return time.Time{}, ""
	}
	until, because = op.quotaPauseLocked(class)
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
