// Package observe watches a Pacer: its totals, five minutes of history, the lines of
// its log, its requests and waste by call stack, and the words for what holds requests back.
//
// Observers get events, and can't steer. Time is an argument, and there is no
// goroutine or I/O. The engine's lock guards them. Counting an event allocates nothing.
package observe

import (
	"iter"
	"maps"
	"strings"

	"github.com/headway/headway/internal/admit"
)

// maxOperations bounds the operations that are counted by name.
const maxOperations = 256

// Other is the name that operations share once there are too many.
const Other = "other"

// Name gives an operation a name such as "patch deployments.apps/status".
func Name(verb, group, resource, subresource string) string {
	if group != "" {
		resource += "." + group
	}
	if subresource != "" {
		resource += "/" + subresource
	}
	return strings.TrimSpace(verb + " " + resource)
}

// An Operation holds the totals of one operation, over all hosts.
type Operation struct {
	name     string
	counters counters
	wire     histogram
	// reported is the count of WouldQueue as of the last call to mostQueued.
	reported uint64
}

// Counts returns the operation's totals.
func (op *Operation) Counts() Counts { return op.counters.counts() }

// Wire returns how long its attempts took.
func (op *Operation) Wire() Histogram { return op.wire.snapshot() }

// Observers are those of one Pacer. Their totals outlive the hosts and operations
// that it forgets. The zero value has seen nothing.
type Observers struct {
	History History

	summary summary
	log     log
	profile profile
	loops   loops

	classes    [admit.Classes]counters
	operations map[string]*Operation
	waits      [admit.Classes]histogram
	leases     histogram
}

// Operation returns the totals to count an operation's events in.
func (o *Observers) Operation(name string) *Operation {
	if o.operations == nil {
		o.operations = map[string]*Operation{}
	}
	if o.operations[name] == nil && len(o.operations) >= maxOperations {
		name = Other
	}
	if o.operations[name] == nil {
		o.operations[name] = &Operation{name: name}
	}
	return o.operations[name]
}

// Note gives an event to each observer. It reports whether the event's host is the
// busiest of the running interval, and whether [Observers.Lines] has any.
func (o *Observers) Note(e *Event) (busiest, linesDue bool) {
	o.profile.note(e)
	if e.Kind == Wasted {
		return false, o.loops.note(e, &o.log)
	}
	o.classes[e.Class].add(e)
	e.Operation.counters.add(e)
	switch {
	case e.Kind == Answered:
		e.Operation.wire.observe(e.Took)
	case e.Kind.ends():
		o.waits[e.Class].observe(e.Waited)
	}
	if e.endsALease() {
		o.leases.observe(e.Took)
	}
	return o.History.note(e), o.summary.note(e)
}

// Shadow reports whether the latest event was in shadow mode.
func (o *Observers) Shadow() bool { return o.summary.shadow }

// Total returns the sum over all classes.
func (o *Observers) Total() Counts {
	var sum counters
	for _, class := range o.classes {
		for kind, n := range class.of {
			sum.of[kind] += n
		}
		sum.addWait(class.waited)
	}
	return sum.counts()
}

// Class returns the totals of a class, and how long its calls were held back.
func (o *Observers) Class(class admit.Class) (Counts, Histogram) {
	return o.classes[class].counts(), o.waits[class].snapshot()
}

// Leases returns how long the calls for a leader's lease took.
func (o *Observers) Leases() Histogram { return o.leases.snapshot() }

// Operations returns each operation's name and totals.
func (o *Observers) Operations() iter.Seq2[string, *Operation] { return maps.All(o.operations) }

// mostQueued returns the operation whose WouldQueue has grown most since the
// last call, or nil if none has grown.
func (o *Observers) mostQueued() (most *Operation) {
	var mostGrowth uint64
	for _, op := range o.operations {
		if growth := op.counters.of[WouldQueue] - op.reported; growth > mostGrowth {
			most, mostGrowth = op, growth
		}
		op.reported = op.counters.of[WouldQueue]
	}
	return most
}
