package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/english"
	"github.com/headway/headway/internal/meter"
	"github.com/headway/headway/internal/observe"
)

// failFastWithin stands in for the deadline of a call that fails fast, so that a low
// count holds it for a moment at most.
const failFastWithin = 2 * time.Second

// A client whose own retries last for less than yieldsUnder fails beside a busy
// neighbour anyway, so it loses nothing by leaving the neighbour its share.
const yieldsUnder = 15 * time.Second

// initMeter gives a new operation its meter. first is its first request.
func (op *operation) initMeter(scope string, first *Request) {
	var start meter.SlowStart
	if s := first.SlowStart; s != nil && first.Limit.counted() {
		start = meter.SlowStart{Burst: s.Burst, Patience: s.Patience}
	}
	op.meter = op.host.ledger.Meter(op.name, scope, &op.share, start)
	if first.Limit == PerSecondPerHost {
		op.meter.ShareRate()
	}
}

// learnQuotas gives an answer to the operation's meter.
func (h *host) learnQuotas(now time.Time, c *call, answer *Answer) {
	op, sent, counted := c.op, c.ticket.Sent, c.req.Limit.counted()
	rejected := answer.Outcome == Rejected
	if answer.Endurance > 0 {
		op.meter.Yields = answer.Endurance < yieldsUnder
	}
	pauses, empty := op.meter.Read(now, sent, rejected, answer.Quotas)
	for _, pause := range pauses {
		if pause.Began {
			h.engine.note(now, c, observe.Event{Kind: observe.Paused})
		}
		h.sharePause(pause)
	}
	switch until, _ := op.spent(); {
	case answer.Outcome == Served:
		op.meter.Served(now, sent, answer.Quotas, counted)
	case !rejected:
	case answer.Isolated:
		if answer.Endurance > 0 && !c.firstRefused.IsZero() && now.Sub(c.firstRefused) > h.endurance(c, answer) {
			c.last.retry = false
		}
	case counted || slices.ContainsFunc(answer.Quotas, spentUntilReset):
		if counted && !empty {
			op.meter.Rejected(now, sent, until)
		}
		if spread := min(c.last.retryAfter, time.Second, h.patience(c)-c.last.retryAfter); spread > 0 && op.meter.Bunched(now) {
			c.last.retryAfter += time.Duration(h.engine.options.Chance() * float64(spread))
		}
		h.refuseBarren(now, c, answer, until)
	}
	// Such a rejection says nothing about how many requests may be in flight.
	if rejected && (empty || answer.Isolated || len(pauses) > 0) {
		c.last.counted = true
	}
}

// endurance returns how long a call waits while nothing gets through: as long as its
// stock client would, but no less than the default patience.
func (h *host) endurance(c *call, answer *Answer) time.Duration {
	if answer.Endurance == 0 || h.engine.policy.MaxPause > 0 {
		return h.patience(c)
	}
	return max(answer.Endurance, defaultPatience)
}

// enduresLonger reports whether a call's stock client would outlast the default attempts,
// and still be trying.
func enduresLonger(now time.Time, c *call) bool {
	return time.Duration(c.attempts-1)*c.last.retryAfter < c.last.endurance && c.last.retryAfter > 0 ||
		c.last.endurance > defaultPatience && now.Sub(c.firstRefused) < c.last.endurance
}

// refuseBarren follows the rejection of c. It ends the calls that have waited out their
// endurance with nothing served. Sent one by one, a long queue would take hours to fail.
func (h *host) refuseBarren(now time.Time, c *call, answer *Answer, pausedUntil time.Time) {
	op := c.op
	barren, retryAt := op.meter.Barren(now, pausedUntil)
	if c.critical() || barren <= h.endurance(c, answer) {
		return
	}
	if !c.firstRefused.IsZero() && now.Sub(c.firstRefused) > h.endurance(c, answer) {
		c.last.retry = false
	}
	story := fmt.Sprintf("the server has rejected every request to %s for %v", op.name, english.Brief(barren))
	op.eachWaiting(func(w *call) {
		if min(barren, w.waitedAt(now)) > h.endurance(w, answer) {
			h.refusePaused(now, w, retryAt, nil, story)
		}
	})
}

func spentUntilReset(q meter.Report) bool { return !q.Until.IsZero() && !q.Resets.IsZero() }

// spent returns the end of the longest pause that a server asked of this process or
// another, which may be past, and its cause.
func (op *operation) spent() (until time.Time, because string) {
	until, because = op.meter.Spent()
	if shared := op.sharedPause(); !shared.IsZero() && !shared.Before(until) {
		return shared, "a process that shares its quota was throttled"
	}
	return until, because
}

// quotaPause is spent, but for the Critical lane, which is never paused.
func (op *operation) quotaPause() (until time.Time, because string) {
	if op.lane == &op.host.critical {
		return time.Time{}, ""
	}
	return op.spent()
}

// noticePauses refuses the waiters that a new pause outlasts, and reports whether there
// was such a pause. It has to look, because a SharedQuota doesn't announce the pauses
// of other processes.
func (h *host) noticePauses(now time.Time) (found bool) {
	if h.engine.options.Shared == nil && !h.ledger.PausedUntil().After(now) {
		return false
	}
	for _, op := range h.ops {
		if op.waiting.Len() == 0 {
			continue
		}
		if until, _ := op.quotaPause(); until.After(now) && until.After(op.noticedPause) {
			op.noticedPause, found = until, true
			op.eachWaiting(func(c *call) { h.refuseEarly(now, c) })
		}
	}
	return found
}

// meterGate holds an operation's requests to its quotas. Critical requests are counted,
// but never held.
type meterGate struct {
	op   *operation
	flow *flow
}

func (g meterGate) Opens(now time.Time) time.Time {
	if g.flow.Class == admit.Critical {
		return now
	}
	var since, deadline time.Time
	at := g.op.meter.Opens(since, deadline)
	if at.After(now) && g.flow.Len() > 0 {
		next := g.flow.Next().Value
		since, deadline = next.arrived, next.deadline
		if next.choices.FailFast {
			deadline = earlier(deadline, since.Add(failFastWithin))
		}
		at = g.op.meter.Opens(since, deadline)
	}
	return later(at, g.op.sharedPause())
}

func (g meterGate) Pass(now time.Time) { g.op.meter.Sent(now) }
func (meterGate) String() string       { return "a quota" }
