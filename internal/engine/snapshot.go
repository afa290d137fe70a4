package engine

import (
	"time"

	"github.com/headway/headway/internal/limit"
	"github.com/headway/headway/internal/meter"
	"github.com/headway/headway/internal/observe"
)

// A LaneState is one lane of one host, for one user. The root's LaneStats documents the fields.
type LaneState struct {
	Host, User      string
	Critical        bool
	Limit, InFlight int
	LimitReason     string
	Operations      []OperationState
}

// An OperationState is one operation in one lane. The root's OperationStats documents the fields.
type OperationState struct {
	Name                           string
	Limit, InFlight, Waiting       int
	Latency, Unloaded, LongestWait time.Duration
	PausedUntil                    time.Time
	Cause                          observe.Cause
	Quotas                         []meter.Quota
}

// Snapshot returns the present state, in no order. It also calls read, under the lock,
// with the observers and the present load.
func (e *Engine) Snapshot(read func(now time.Time, o *observe.Observers, load observe.Load)) []LaneState {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	read(now, &e.observers, e.load())
	var lanes []LaneState
	for key, h := range e.hosts {
		for _, l := range h.lanes() {
			state := l.state(now)
			state.User = key.user
			lanes = append(lanes, state)
		}
	}
	return lanes
}

func (l *lane) state(now time.Time) LaneState {
	seats, reason := l.usableLimit()
	s := LaneState{Host: l.host.name, Critical: l == &l.host.critical, Limit: seats, LimitReason: string(reason), InFlight: l.seats.InFlight()}
	for _, op := range l.host.ops {
		if op.lane == l {
			s.Operations = append(s.Operations, op.state(now))
		}
	}
	return s
}

func (op *operation) state(now time.Time) OperationState {
	s := OperationState{
		Name: op.name, Limit: op.seats(), InFlight: op.share.InFlight(), Waiting: op.waiting.Len(),
		Latency: op.latency(), Unloaded: op.law.Latency.Unloaded(), Cause: op.evidence(now, now),
		Quotas: op.meter.Quotas(op.name),
	}
	if until, _ := op.paused(); until.After(now) {
		s.PausedUntil = until
	}
	if n := op.waiting.Front(); n != nil {
		_, gate := n.Value.flow.Blocked(now)
		s.Cause, s.LongestWait = causeOf(now, n.Value, gate), n.Value.waitedAt(now)
	}
	return s
}

// usableLimit returns the lane's limit, or the sum of its busy operations' shares if
// that is lower, and why it last moved.
func (l *lane) usableLimit() (int, limit.Reason) {
	shares, reason := 0, l.limits.Reason
	for _, op := range l.host.ops {
		if op.lane == l && !op.idle() {
			shares, reason = shares+op.seats(), op.limitReason
		}
	}
	if shares == 0 || shares >= l.seats.Limit {
		return l.seats.Limit, l.limits.Reason
	}
	return shares, reason
}

// load returns the present load, for the history.
func (e *Engine) load() observe.Load {
	if e.busiest == nil {
		return observe.Load{}
	}
	seats, _ := e.busiest.main.usableLimit()
	return observe.Load{Waiting: e.waiting, InFlight: e.busiest.main.seats.InFlight(), Limit: seats}
}
