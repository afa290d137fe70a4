package headway

import (
	"cmp"
	"slices"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/engine"
	"github.com/headway/headway/internal/observe"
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
	// Wire says how long the server took to answer each attempt, by the names in
	// Operations. It leaves out waits, bodies that stream and [Unlimited] calls.
	Wire map[string]Histogram
	// LeaseLatency says how long calls for a leader's lease took from start to
	// end, however they ended.
	LeaseLatency Histogram
	// History covers the last five minutes, or since the first call, oldest
	// first. The last interval is still running.
	History []Interval
	// Shadow says that the latest call was in shadow mode.
	Shadow bool
	// Waste has the Kubernetes requests that were of no use, the largest count first.
	Waste []Waste
	// Loops has the latest 64 hot loops, the oldest first, and LoopsFound counts all.
	Loops      []Loop
	LoopsFound uint64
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

// A Histogram counts durations, in the form that Prometheus takes.
type Histogram struct {
	Count uint64
	// Seconds is the sum of the durations.
	Seconds float64
	// AtMost says how many took no longer than each of some durations.
	AtMost map[time.Duration]uint64
}

// An Interval is five seconds of a Pacer's past.
type Interval struct {
	Start time.Time
	// Sent and Rejected count attempts, as in [Counts].
	Sent, Rejected int
	// Waiting is the most calls that waited at once.
	Waiting int
	// InFlight is the most in flight in the main lane of the busiest host, and
	// Limit is that lane's limit at the end of the interval.
	InFlight, Limit int
	// SlowestLease is the longest call for a leader's lease that ended, or 0.
	SlowestLease time.Duration
}

// LaneStats is the state of one lane of one host. If several users call the host, it is their sum.
type LaneStats struct {
	Host string
	// Class is Critical for that lane, and Normal for the one shared with Background.
	Class Class
	// Limit is how many may be in flight: the lane's limit, or the sum of its
	// busy operations' shares if that is lower.
	Limit, InFlight, Waiting int
	// LimitReason says, in words for people, why the limit last moved.
	LimitReason string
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
	// LongestWait is how long the oldest waiting call has been held back.
	LongestWait time.Duration
	// Cause is what holds that call. With none waiting, it is set only by a pause or
	// by a rejection in the last minute.
	Cause Cause
	// Quotas are the counted limits that the operation is known to draw on.
	Quotas []QuotaStats `json:",omitempty"`
}

// QuotaStats is one counted limit. Operations that share one report the same Name.
type QuotaStats struct {
	// Name is the server's. A rate that was learned from rejections has its operation's
	// name, or is called "all operations".
	Name string
	// PerSecond is the rate that was last found to get through, or 0 if none was learned.
	PerSecond float64
}

// Stats returns a snapshot. Its cost grows with the operations, not the waiters.
func (p *Pacer) Stats() Stats {
	s := Stats{
		Classes: map[Class]Counts{}, Operations: map[string]Counts{}, Waits: map[Class]Histogram{}, Wire: map[string]Histogram{},
		Waste: p.waste(),
	}
	s.Loops, s.LoopsFound = p.loops()
	s.Lanes = lanesOf(p.engine().Snapshot(func(now time.Time, o *observe.Observers, load observe.Load) {
		s.Total, s.LeaseLatency, s.Shadow = Counts(o.Total()), Histogram(o.Leases()), o.Shadow()
		for class, name := range [...]Class{admit.Critical: Critical, admit.Normal: Normal, admit.Background: Background} {
			counts, waits := o.Class(admit.Class(class))
			s.Classes[name], s.Waits[name] = Counts(counts), Histogram(waits)
		}
		for name, op := range o.Operations() {
			s.Operations[name], s.Wire[name] = Counts(op.Counts()), Histogram(op.Wire())
		}
		for _, interval := range o.History.Intervals(now, load) {
			s.History = append(s.History, Interval(interval))
		}
	}))
	return s
}

// lanesOf sorts the lanes, and adds up those of one host's users.
func lanesOf(states []engine.LaneState) (lanes []LaneStats) {
	class := func(l engine.LaneState) Class {
		if l.Critical {
			return Critical
		}
		return Normal
	}
	// The busiest user comes first, and gives the reason.
	slices.SortFunc(states, func(a, b engine.LaneState) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(class(a), class(b)), cmp.Compare(b.InFlight, a.InFlight), cmp.Compare(a.User, b.User))
	})
	for _, state := range states {
		if n := len(lanes); n == 0 || lanes[n-1].Host != state.Host || lanes[n-1].Class != class(state) {
			lanes = append(lanes, LaneStats{Host: state.Host, Class: class(state), Limit: state.Limit, LimitReason: state.LimitReason})
		} else if state.InFlight > 0 {
			lanes[n-1].Limit += state.Limit
		}
		lane := &lanes[len(lanes)-1]
		lane.InFlight += state.InFlight
		for _, op := range state.Operations {
			lane.Waiting += op.Waiting
			var quotas []QuotaStats
			for _, q := range op.Quotas {
				quotas = append(quotas, QuotaStats(q))
			}
			lane.Operations = append(lane.Operations, OperationStats{
				Name: op.Name, Limit: op.Limit, InFlight: op.InFlight, Waiting: op.Waiting, Latency: op.Latency, Unloaded: op.Unloaded,
				PausedUntil: op.PausedUntil, LongestWait: op.LongestWait, Cause: causeOf(op.Cause), Quotas: quotas,
			})
		}
	}
	for _, lane := range lanes {
		slices.SortStableFunc(lane.Operations, func(a, b OperationStats) int { return cmp.Compare(a.Name, b.Name) })
	}
	return lanes
}
