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
	// Waited is the time that finished calls were held back.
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
}

// Stats returns a snapshot. Its cost grows with the operations, not the waiters.
func (p *Pacer) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	s := Stats{Total: p.tally.total(), Classes: map[Class]Counts{}, Operations: map[string]Counts{}}
	for _, class := range []Class{Critical, Normal, Background} {
		s.Classes[class] = p.tally.classes[class.priority()]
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
	s := LaneStats{Host: h.name, Class: class, Limit: l.seats.Limit, InFlight: l.seats.InFlight()}
	busyShares := 0
	var latest *operation
	for _, op := range h.ops {
		if op.lane != l {
			continue
		}
		o := OperationStats{
			Name: op.name, Limit: op.limit.Seats(), InFlight: op.share.InFlight(), Waiting: op.waiting.Len(),
			Latency: op.delay.Latency(), Unloaded: op.delay.Unloaded(),
		}
		if until, _ := op.pausedLocked(class); until.After(now) {
			o.PausedUntil = until
		}
		if n := op.waiting.Front(); n != nil {
			o.WaitingFor = n.Value.situationLocked(now)
		}
		if !op.idle() {
			busyShares += o.Limit
		}
		if latest == nil || op.usedAt.After(latest.usedAt) {
			latest = op
		}
		s.Waiting += o.Waiting
		s.Operations = append(s.Operations, o)
	}
	if latest != nil {
		s.Limit = min(s.Limit, cmp.Or(busyShares, latest.limit.Seats()))
	}
	slices.SortFunc(s.Operations, func(a, b OperationStats) int { return cmp.Compare(a.Name, b.Name) })
	return s
}
