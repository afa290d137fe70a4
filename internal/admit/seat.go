package admit

import "time"

// A Lane is a pool of seats.
type Lane struct {
	// Limit bounds the requests in flight. Headroom bounds them for a request that the
	// stock limiter would still hold.
	Limit, Headroom int
	// Spare seats, beyond the limit, go to flows with nothing in flight. Without them,
	// creates that wait for the program's own webhook would hold every seat while the
	// webhook's GET waits for one.
	Spare int
	// Max bounds the requests that the limit doesn't apply to.
	Max int
	// Newest is how many of the next turns go to the newest waiter, and FreeSpares how many
	// spare seats need not be paid for with turns by arrival.
	Newest, FreeSpares int

	inFlight int
	wanted   bool
}

// InFlight returns the number of seats taken.
func (l *Lane) InFlight() int { return l.inFlight }

// Wanted reports whether the last [Queue.Pop] left a waiter for lack of a seat.
func (l *Lane) Wanted() bool { return l.wanted }

func (l *Lane) full() bool        { return l.inFlight >= l.Limit }
func (l *Lane) hasSpare() bool    { return l.inFlight < l.Limit+l.Spare }
func (l *Lane) hasHeadroom() bool { return l.inFlight < l.Headroom }

// A Share is the part of a lane that one operation may hold.
type Share struct {
	Limit, Headroom int
	inFlight        int
}

// InFlight returns the operation's requests in flight.
func (s *Share) InFlight() int { return s.inFlight }

// A Route is what a request needs in order to be sent.
type Route struct {
	// Lane and Share are nil for requests that take no seat.
	Lane  *Lane
	Share *Share
	// Reserved lets one request at a time go whatever the limits are.
	Reserved bool
	// Unlimited requests are bound only by the lane's Max.
	Unlimited bool
	// Stock, if set, is what the client's own limiter would have let through. A request
	// needs one of its tokens, or else headroom in both its lane and its share.
	Stock *Rate
	// Gates are asked in order, and only while all before them are open.
	Gates []Gate

	inFlight int
}

// InFlight returns the route's requests in flight.
func (r *Route) InFlight() int { return r.inFlight }

func (r *Route) hasSeat(spare bool) bool {
	switch l := r.Lane; {
	case l == nil, r.Reserved && r.inFlight == 0:
		return true
	case r.Unlimited:
		return l.inFlight < l.Max
	default:
		return r.Share.inFlight < r.Share.Limit && (!l.full() || spare && l.hasSpare())
	}
}

func (r *Route) hasHeadroom() bool {
	return r.Reserved && r.inFlight == 0 || r.Lane != nil && r.Lane.hasHeadroom() && r.Share.inFlight < r.Share.Headroom
}

// Blocked returns when the route's next request could be sent, and the gate that
// holds it until then. The gate is nil if it lacks a seat, or nothing holds it.
// Asking changes nothing.
func (r *Route) Blocked(now time.Time) (time.Time, Gate) { return r.blocked(now, false) }

func (r *Route) blocked(now time.Time, spare bool) (time.Time, Gate) {
	if r.Stock != nil && r.Stock.opens.After(now) && !r.hasHeadroom() {
		return r.Stock.opens, r.Stock
	}
	if !r.hasSeat(spare) {
		return Never, nil
	}
	for _, g := range r.Gates {
		if at := g.Opens(now); at.After(now) {
			return at, g
		}
	}
	return now, nil
}

// A Seat is held by a request in flight. The zero value holds nothing.
type Seat[T any] struct{ flow *Flow[T] }

func (r *Route) count(n int) {
	r.inFlight += n
	if r.Lane != nil {
		r.Lane.inFlight += n
		r.Share.inFlight += n
	}
}

// Take seats a request of f and passes the gates, whether or not there is room.
func (q *Queue[T]) Take(now time.Time, f *Flow[T]) Seat[T] {
	f.count(1)
	if f.Stock != nil && !f.Stock.opens.After(now) {
		f.Stock.Pass(now)
	}
	for _, g := range f.Gates {
		g.Pass(now)
	}
	q.listBypass(f)
	return Seat[T]{f}
}

// Release gives a seat back, and reports whether that freed a place under a [Cap].
// Releasing it again does nothing.
func (q *Queue[T]) Release(s *Seat[T]) (capped bool) {
	f := s.flow
	if f == nil {
		return false
	}
	*s = Seat[T]{}
	f.count(-1)
	for _, g := range f.Gates {
		if c, ok := g.(*Cap); ok {
			c.inFlight--
			capped = true
		}
	}
	q.listBypass(f)
	return capped
}
