package observe

import (
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/observe/callsite"
	"github.com/headway/headway/internal/observe/waste"
)

// A Kind is something that can happen to a call.
type Kind uint8

const (
	// Arrived begins a call.
	Arrived Kind = iota
	// Held is a part of a wait that has ended, with its Cause. Waited is its length.
	Held
	// Sent is a first attempt, and Resent is a later one.
	Sent
	Resent
	// Answered is the end of an attempt that had a seat. Took is its time on the wire.
	Answered
	// Rejected is an attempt that the server turned away for load.
	Rejected
	// Paused says that an answer began a pause.
	Paused
	// WouldQueue and WouldRetry are what shadow mode would have done.
	WouldQueue
	WouldRetry
	// Wasted says that an attempt was of no use. That often shows only after its call has
	// ended, so it has only At, Operation, Host, Waste and Loop.
	Wasted

	// These end a call. Waited is how long it was held back, and Took is its whole time.
	Served
	Failed
	Throttled
	Shed
	Canceled
	Superseded
	kinds
)

func (k Kind) ends() bool { return k >= Served }

// An Event is something that happened to one call.
type Event struct {
	Kind      Kind
	At        time.Time
	Operation *Operation
	Class     admit.Class
	// Leader says that the call is for a leader's lease.
	Shadow, Leader bool
	// Attempts counts the call's sends so far.
	Attempts int
	// Waiting counts the Pacer's waiters, and InFlight the requests in the main lane of
	// the call's host.
	Waiting, InFlight int
	Waited, Took      time.Duration
	// Cause is what held the call, if anything did.
	Cause Cause
	// Stack is where the call came from.
	Stack *callsite.Stack

	Host  string
	Waste *waste.Finding
	// Loop is set if this write has shown a new hot loop.
	Loop *waste.Loop
}

func (e *Event) endsALease() bool { return e.Leader && e.Kind.ends() }

// A StockLimiter is what shadow mode has seen of the client's own rate limiter.
type StockLimiter struct {
	// Name is a phrase such as "the config's QPS of 20".
	Name string
	// BusyFor is how long it has had no token to spare.
	BusyFor time.Duration
	// LeaseGap, if not 0, is the time since the last renewal of a lease that is overdue.
	LeaseGap time.Duration
}
