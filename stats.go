package headway

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Stats is a snapshot of a Pacer.
type Stats struct {
	// Total, Classes and Operations count since the Pacer was made. Operations
	// has at most 257 entries: past 256, the rest share the name "other".
	Total      Counts
	Classes    map[Class]Counts
	Operations map[string]Counts
	// Lanes are the present state, two for each host in recent use, sorted.
	Lanes []LaneStats

	// Waits says how long each finished call was held back, by class.
	Waits map[Class]Histogram
	// LeaseLatency says how long calls for a leader's lease took from start to
	// end, however they ended.
	LeaseLatency Histogram
	// History covers the last five minutes, or since the first call, oldest
	// first. The last interval is still running.
	History []Interval
	// Shadow says that the latest call was in shadow mode.
	Shadow bool
}

// Counts are running totals.
type Counts struct {
	// Requests counts calls. Each ends as one of the next six.
	Requests uint64
	// Served got an answer that was neither a rejection nor a failure, and Failed
	// got a transport error or a server error.
	Served, Failed uint64
	// Throttled ended on a rejection or in a pause. Shed were refused for a full
	// queue or a rule's maxWait.
	Throttled, Shed uint64
	// Canceled were stopped by their context, and Superseded by a newer write.
	Canceled, Superseded uint64

	// Sent counts attempts on the wire. Retries are those after a call's first,
	// and Rejected those that the server turned away for load.
	Sent, Retries, Rejected uint64
	// Pauses counts the pauses that began.
	Pauses uint64
	// Waited is the time that finished calls were held back. It stops at the
	// longest Duration, which 100,000 waiters reach in a day.
	Waited time.Duration
	// WouldQueue and WouldRetry count what shadow mode would have done.
	WouldQueue, WouldRetry uint64
}

// LaneStats is the state of one lane of one host.
type LaneStats struct {
	Host string
	// Class is Critical for that lane, and Normal for the one shared with Background.
	Class Class
	// Limit is how many may be in flight: the lane's limit, or the sum of its
	// busy operations' shares if that is lower.
	Limit, InFlight, Waiting int
	// Operations are those in recent use, sorted by name.
	Operations []OperationStats
}

// OperationStats is the state of one operation in one lane.
type OperationStats struct {
	Name                     string
	Limit, InFlight, Waiting int
	// Latency is recent, and Unloaded is without queueing. Both are 0 until known.
	Latency, Unloaded time.Duration
	// PausedUntil is zero unless the operation is paused.
	PausedUntil time.Time
	// WaitingFor describes the wait of the call that has been waiting longest.
	WaitingFor string
	// LongestWait is how long that call has been held back.
	LongestWait time.Duration
	// PausedBecause is the cause of the pause, if there is one.
	PausedBecause string
}

// Stats returns a snapshot. Its cost grows with the operations, not the waiters.
func (p *Pacer) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	s := Stats{Total: p.tally.total(), Classes: map[Class]Counts{}, Operations: map[string]Counts{}}
	s.Waits, s.LeaseLatency = map[Class]Histogram{}, p.tally.leases.snapshot()
	s.History, s.Shadow = p.tally.history.snapshot(now, p.waiting), p.summary.shadow
	for _, class := range []Class{Critical, Normal, Background} {
		s.Classes[class] = p.tally.classes[class.priority()]
		s.Waits[class] = p.tally.waits[class.priority()].snapshot()
	}
	for name, counts := range p.tally.operations {
		s.Operations[name] = *counts
	}
	for _, name := range slices.Sorted(maps.Keys(p.hosts)) {
		h := p.hosts[name]
		s.Lanes = append(s.Lanes, h.laneStatsLocked(now, &h.critical, Critical), h.laneStatsLocked(now, &h.main, Normal))
	}
	return s
}

func (h *host) laneStatsLocked(now time.Time, l *lane, class Class) LaneStats {
	s := LaneStats{Host: h.name, Class: class, Limit: h.usableLimitLocked(l), InFlight: l.seats.InFlight()}
	for _, op := range h.ops {
		if op.lane != l {
			continue
		}
		o := OperationStats{
			Name: op.name, Limit: op.limit.Seats(), InFlight: op.share.InFlight(), Waiting: op.waiting.Len(),
			Latency: op.delay.Latency(), Unloaded: op.delay.Unloaded(),
		}
		if until, because := op.pausedLocked(class); until.After(now) {
			o.PausedUntil, o.PausedBecause = until, because
		}
		if n := op.waiting.Front(); n != nil {
			o.WaitingFor, o.LongestWait = n.Value.situationLocked(now), n.Value.waitedAt(now)
		}
		s.Waiting += o.Waiting
		s.Operations = append(s.Operations, o)
	}
	slices.SortFunc(s.Operations, func(a, b OperationStats) int { return cmp.Compare(a.Name, b.Name) })
	return s
}

// usableLimitLocked returns [LaneStats.Limit]. An idle lane shows the share of
// the operation that used it last.
func (h *host) usableLimitLocked(l *lane) int {
	busyShares := 0
	var last *operation
	for _, op := range h.ops {
		if op.lane != l {
			continue
		}
		if !op.idle() {
			busyShares += op.limit.Seats()
		}
		if last == nil || op.usedAt.After(last.usedAt) {
			last = op
		}
	}
	if last == nil {
		return l.seats.Limit
	}
	return min(l.seats.Limit, cmp.Or(busyShares, last.limit.Seats()))
}
