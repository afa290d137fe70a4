package limit

import (
	"cmp"
	"slices"
	"time"
)

const (
	// Initial is the limit of a lane that has been idle. Latency at this load or less
	// counts as unloaded.
	Initial = 8
	// spareSeats go past the limit to operations with nothing in flight, such as the GET
	// of a webhook for which all other requests are waiting.
	spareSeats = 4
	// memory is how long evidence is believed that hasn't been seen again.
	memory = 30 * time.Second
	// stuckAfter is the least silence after which a known capacity gains a seat.
	stuckAfter = time.Second
)

// Settings are the part of a policy that a Law needs.
type Settings struct {
	// Max bounds the limit.
	Max int
	// Target is how long requests may queue in the server.
	Target time.Duration
	// Trace, if set, is told of each change of state.
	Trace func(Change)
}

// A Kind is something that a Law learns from.
type Kind uint8

const (
	// Arrived is a new request, before it looks for a seat.
	Arrived Kind = iota
	// Served, Rejected and Failed are answers. Their request still counts as in flight.
	Served
	Rejected
	Failed
	// Timed is a served request whose server limits something other than the load.
	Timed
	// Renewed, LeaseRejected and LeaseFailed are answers to a leader's lease, in another
	// lane of the same server.
	Renewed
	LeaseRejected
	LeaseFailed
	// Backlog says that requests have begun or ceased to wait for seats.
	Backlog
	// Timer says that the time in [Limits.Wake] has come.
	Timer
)

// An Event is the Law's input.
type Event struct {
	Kind Kind
	At   time.Time
	// InFlight counts the lane's requests, and Waiting those that lack a seat.
	InFlight, Waiting int

	// Operation is that of an arrival or an answer, and OwnInFlight counts its requests.
	Operation   *Operation
	OwnInFlight int
	// Ticket is from the send of an answered request.
	Ticket Ticket
	// RetryAfter is the wait that a rejection asked for.
	RetryAfter time.Duration
	// Again says that the answer is to a retry.
	Again bool

	// Deadline is an arrival's, or zero. Burst is that of its stock limiter, or 0.
	Deadline time.Time
	Burst    int
	// Late is how late a Timer fired.
	Late time.Duration
}

// A Ticket is what a Law needs to know about a request's send.
type Ticket struct {
	Sent              time.Time
	load              int
	served, ownServed uint32
	unloaded          bool // the request's latency will be that of a server with no queue
}

// Limits are the Law's output.
type Limits struct {
	// Seats bounds the lane's requests in flight, and Reason says why it last moved.
	Seats  int
	Reason Reason
	// Headroom bounds them for a request that the stock limiter would still hold.
	Headroom int
	// Spare seats come on top, for operations with nothing in flight.
	Spare int
	// When nothing is answered, the requests in flight may be
	// waiting for one that is held back, such as a call from the program's own webhook. A
	// Timer then gives the next Newest turns to the newest waiters, or lets FreeSpares
	// requests take a spare seat out of turn.
	Newest, FreeSpares int
	// Wake is when the Law needs a Timer, or zero.
	Wake time.Time
	// Rejecting says that rejections set Seats. Queueing says that the last answer queued.
	Rejecting, Queueing bool

	// The same, for one operation.
	OwnSeats, OwnHeadroom int
	OwnReason             Reason
}

// An Operation is what a Law knows about one kind of request.
type Operation struct {
	// Name appears in the trace.
	Name    string
	Latency Latency

	capacity capacity
	headroom headroom
	limited  bool // it is in Law.limited
}

// A Law sets the limits of one lane.
type Law struct {
	settings Settings
	window   window
	headroom headroom
	// capacity binds once several operations are rejected in turn. One operation's
	// rejections must not limit the others.
	capacity capacity
	latency  Latency
	yield    yield

	// limited holds the operations that had a known capacity when last looked at.
	limited      []*Operation
	lastRejected *Operation
	retryAfter   time.Duration // of the last rejection
	// answeredAt is the time of the last answer, and arrivals counts the requests since.
	answeredAt         time.Time
	arrivals           int
	newest, freeSpares int
	probeAt            time.Time // when to look for the end of an outage, or zero
}

// New returns a Law for an idle lane. Call Configure next.
func New(now time.Time) Law { return Law{window: newWindow(now), answeredAt: now} }

// Configure changes the settings, and keeps what has been learned.
func (l *Law) Configure(settings Settings) {
	l.settings = settings
	l.window.most, l.window.target = float64(max(settings.Max, Initial)), settings.Target
}

// Ticket returns the ticket for a request that is sent now, as one of inFlight.
func (l *Law) Ticket(now time.Time, op *Operation, inFlight int) Ticket {
	ticket := Ticket{Sent: now, load: inFlight, served: l.headroom.served, ownServed: op.headroom.served}
	// A backlog fills all free seats at once, and the server takes those requests in any order.
	batch := !l.window.fullAt.IsZero() && min(l.window.limit(), l.capacity.limit(), op.capacity.limit()) > Initial
	// A queue test lowers the load only on a server that is slow.
	ticket.unloaded = inFlight <= Initial && !batch && !l.window.test.lowers(now)
	return ticket
}

// Latency returns that of the whole lane.
func (l *Law) Latency() *Latency { return &l.latency }

// Limits returns the lane's limits, and those of op unless it is nil.
func (l *Law) Limits(op *Operation) Limits {
	window := min(l.window.limit(), l.settings.Max)
	out := Limits{
		Seats: window, Reason: l.window.reason, Headroom: int(l.headroom.seats), Spare: spareSeats, Newest: l.newest, FreeSpares: l.freeSpares,
		Wake: l.window.silentAt, Queueing: l.window.state == Queueing,
	}
	if l.capacity.limit() <= window {
		out.Seats, out.Reason, out.Rejecting = l.capacity.limit(), l.capacity.reason(), true
	}
	switch {
	case l.capacity.known():
		out.Spare = 0
	case !l.window.served:
		// A program's informers start together, each with an operation of its own.
		out.Spare = max(min(maxStep, l.settings.Max)-out.Seats, spareSeats)
	}
	if !l.probeAt.IsZero() && (out.Wake.IsZero() || l.probeAt.Before(out.Wake)) {
		out.Wake = l.probeAt
	}
	if op != nil {
		out.OwnSeats, out.OwnReason, out.OwnHeadroom = op.capacity.limit(), op.capacity.reason(), op.headroom.own()
	}
	return out
}

// Step learns from an event. It may change the limits of the lane and of the event's
// operation. A Timer may change those of any operation.
func (l *Law) Step(e *Event) {
	window, capacity, own := l.window.state, l.capacity.state, Unknown
	if e.Operation != nil {
		own = e.Operation.capacity.state
	}
	l.newest, l.freeSpares = 0, 0
	switch e.Kind {
	case Arrived:
		l.arrived(e)
	case Served:
		l.served(e)
	case Rejected:
		l.rejected(e)
	case Failed:
		l.turnedAway(e)
	case Timed:
		e.Operation.Latency.add(e.At.Sub(e.Ticket.Sent), e.Ticket.load, e.Ticket.unloaded)
	case Renewed, LeaseRejected, LeaseFailed:
		l.lease(e)
	case Backlog:
		l.window.backlog(e.At, e.Waiting > 0, l.latency.Recent())
		l.planProbe(e)
	case Timer:
		l.timer(e)
	}
	if l.settings.Trace == nil {
		return
	}
	l.trace(e.At, "window", window, l.window.state, int(l.window.seats))
	l.trace(e.At, "capacity", capacity, l.capacity.state, int(l.capacity.seats))
	if op := e.Operation; op != nil {
		l.trace(e.At, op.Name, own, op.capacity.state, int(op.capacity.seats))
	}
}

func (l *Law) trace(now time.Time, part string, from, to State, seats int) {
	if from != to {
		l.settings.Trace(Change{now, part, from, to, seats})
	}
}

func (l *Law) arrived(e *Event) {
	if e.At.After(l.window.fullAt) {
		l.arrivals++
	}
	l.window.arrived(e)
	l.headroom.expire(e.At)
	l.capacity.expire(e.At, e.InFlight)
	e.Operation.headroom.expire(e.At)
	e.Operation.capacity.expire(e.At, e.OwnInFlight)
}

func (l *Law) served(e *Event) {
	op, latency := e.Operation, e.At.Sub(e.Ticket.Sent)
	l.answeredAt, l.arrivals = e.At, 0
	// The first requests after a lull share a busy server with those that follow them.
	alone := e.Ticket.unloaded && (e.InFlight <= Initial || !l.window.leaseWaits())
	l.latency.add(latency, e.Ticket.load, alone)
	op.Latency.add(latency, e.Ticket.load, alone)
	unloaded := cmp.Or(op.Latency.Unloaded(), l.latency.Unloaded(), latency)
	l.window.answered(e, unloaded, l.latency.Recent())

	// With the whole target, a quick server's queue would be as long as an apiserver allows.
	room := room(latency, unloaded, l.settings.Target/2)
	l.headroom.answered(e.At, e.Ticket.Sent, e.Ticket.served, room)
	op.headroom.answered(e.At, e.Ticket.Sent, e.Ticket.ownServed, room)

	lane, own := answers(e)
	lane.longBacklog = l.outlastsARetry(e)
	own.longBacklog = lane.longBacklog
	lane.leaseQueues = l.holdsForLease(e.At)
	l.capacity.served(lane)
	op.capacity.served(own)
}

func (l *Law) rejected(e *Event) {
	op := e.Operation
	l.turnedAway(e)
	lane, own := answers(e)
	// An operation that is always rejected, such as a broken aggregated API, doesn't
	// show that the lane is full.
	if l.lastRejected != nil && l.lastRejected != op && op.capacity.inARow == 0 {
		l.capacity.rejected(lane)
	}
	op.capacity.rejected(own)
	if op.capacity.state == Outage {
		l.undoLeaseCut(e.At)
	}
	if op.capacity.known() && !op.limited {
		op.limited, l.limited = true, append(l.limited, op)
	}
	l.lastRejected, l.retryAfter = op, e.RetryAfter
	l.planProbe(e)
}

// turnedAway is for an answer that says nothing about how long requests take.
func (l *Law) turnedAway(e *Event) {
	l.answeredAt, l.arrivals = e.At, 0
	l.window.heard(e.At, l.latency.Recent())
	l.headroom.withdraw(e.At)
	e.Operation.headroom.withdraw(e.At)
}

// outlastsARetry reports whether the waiters would still be at work after a request
// that is rejected now has been retried. A probe then costs the job nothing.
func (l *Law) outlastsARetry(e *Event) bool {
	const safety = 1.5
	// One slow spell must not make a short backlog look long.
	each := min(l.latency.Recent(), 2*l.latency.Unloaded()).Seconds() / float64(e.InFlight)
	return float64(e.Waiting)*each > safety*max(l.retryAfter, time.Second).Seconds()
}

// planProbe sets the time to look for the end of an outage. The requests that fill
// the limit are older than the outage, and can't find it.
func (l *Law) planProbe(e *Event) {
	l.limited = slices.DeleteFunc(l.limited, func(op *Operation) bool {
		if e.At.Sub(op.capacity.usedAt) > 2*memory {
			op.capacity.become(Unknown, 0) // No arrival has come to expire it.
		}
		op.limited = op.capacity.known()
		return !op.limited
	})
	down := l.capacity.state == Outage || slices.ContainsFunc(l.limited, func(op *Operation) bool { return op.capacity.state == Outage })
	switch {
	case !down || e.Waiting == 0:
		l.probeAt = time.Time{}
	case l.probeAt.IsZero():
		l.probeAt = e.At.Add(farTrip)
	}
}

func (l *Law) timer(e *Event) {
	if !l.probeAt.IsZero() && !e.At.Before(l.probeAt) {
		l.probeAt = time.Time{}
		l.widen(func(c *capacity) bool { return c.state == Outage })
		l.planProbe(e)
	}
	before, arrivals := l.window.seats, min(l.arrivals, e.InFlight)
	if !l.window.timer(e, l.latency.Recent(), arrivals) {
		return
	}
	if l.window.seats >= l.window.most {
		l.freeSpares = e.InFlight
	}
	stuck := e.At.Sub(l.answeredAt) >= max(stuckAfter, 2*l.latency.Recent()) && l.widen((*capacity).known)
	if stuck {
		l.answeredAt = e.At
	}
	if stuck || l.window.seats > before {
		l.newest, l.arrivals = arrivals, 0
	}
}

// widen adds a seat to the capacities that pick selects, and reports whether there was one.
func (l *Law) widen(pick func(*capacity) bool) (found bool) {
	if found = pick(&l.capacity); found {
		l.capacity.widen()
	}
	for _, op := range l.limited {
		if pick(&op.capacity) {
			found = true
			op.capacity.widen()
		}
	}
	return found
}

// answers returns an event as the lane's capacity sees it, and as its operation's does.
func answers(e *Event) (lane, own answer) {
	lane = answer{sent: e.Ticket.Sent, at: e.At, sentLoad: e.Ticket.load, inFlight: e.InFlight, waiting: e.Waiting}
	own = lane
	own.inFlight = e.OwnInFlight
	return lane, own
}
