package admit

import "time"

// A Lane is a pool of seats.
type Lane struct {
	Limit int
	// Spare seats, beyond the limit, go to flows with nothing in flight. Without
	// them, creates that wait for the program's own webhook would hold every seat
	// while the webhook's GET waits for one.
	Spare int
	// Queries is how many queries may be in flight even if the lane is full. With only a
	// spare seat, the server would go idle while a webhook's GETs trickled out.
	Queries int
	// Max bounds the requests that the limit doesn't apply to.
	Max int
	// NewestFirst is how many of the next turns go to a flow's newest waiter. When
	// nothing is answered, the requests in flight may be waiting for those.
	NewestFirst int

	regular, spare, queries int
	wanted                  bool
	// freed counts the calls of FreeSpares that took effect.
	freed int
}

// Resize sets Limit, Spare and Queries.
func (l *Lane) Resize(limit, spare, queries int) { l.Limit, l.Spare, l.Queries = limit, spare, queries }

// InFlight returns the number of seats taken.
func (l *Lane) InFlight() int { return l.regular + l.spare }

func (l *Lane) full() bool { return l.regular >= l.Limit || l.InFlight() >= l.Limit+l.Spare }

func (l *Lane) owesQueries() bool { return l.queries < l.Queries && l.regular < l.Max }

// FreeSpares moves the holders of spare seats to regular ones, if the limit has room
// for them. Otherwise four creates could keep every spare seat from their webhook.
func (l *Lane) FreeSpares() {
	if l.InFlight() <= l.Limit {
		l.regular, l.spare = l.InFlight(), 0
		l.freed++
	}
}

// Wanted reports whether the last [Queue.Pop] left a waiter for lack of a seat.
func (l *Lane) Wanted() bool { return l.wanted }

// A Share is the part of a lane that one operation may hold.
type Share struct {
	Limit    int
	inFlight int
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
	// Query requests change nothing, and may be what the others in flight wait for.
	Query bool
	// Gates are asked in order, and only while all before them are open.
	Gates []Gate

	inFlight int
}

// HasSeat reports whether a seat is free for the route's next request.
func (r *Route) HasSeat() bool {
	l := r.Lane
	switch {
	case l == nil, r.Reserved && r.inFlight == 0:
		return true
	case !r.Unlimited && r.Share.inFlight >= r.Share.Limit:
		return false
	case r.Unlimited && l.regular < l.Max, r.Query && l.owesQueries():
		return true
	default:
		return !l.full() || r.inFlight == 0 && l.spare < l.Spare
	}
}

// Blocked returns when the route's next request could be sent, and the gate that
// holds it until then. The gate is nil if it lacks a seat, or nothing holds it.
// Asking changes nothing.
func (r *Route) Blocked(now time.Time) (time.Time, Gate) {
	if !r.HasSeat() {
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
type Seat[T any] struct {
	flow  *Flow[T]
	spare bool
	freed int // the lane's count when a spare seat was taken
}

func (s Seat[T]) count(n int) {
	r := &s.flow.Route
	if r.inFlight += n; r.Lane == nil {
		return
	}
	if r.Share.inFlight += n; r.Query {
		r.Lane.queries += n
	}
	if s.spare && s.freed == r.Lane.freed {
		r.Lane.spare += n
	} else {
		r.Lane.regular += n
	}
}

// Take seats a request of f and passes the gates, whether or not there is room.
func (q *Queue[T]) Take(now time.Time, f *Flow[T]) Seat[T] {
	l := f.Lane
	s := Seat[T]{flow: f}
	if l != nil && !f.Unlimited && l.full() && (!f.Query || !l.owesQueries()) {
		s.spare, s.freed = true, l.freed
	}
	s.count(1)
	for _, g := range f.Gates {
		g.Pass(now)
	}
	q.listBypass(f)
	return s
}

// Release gives a seat back. Releasing it again does nothing.
func (q *Queue[T]) Release(s *Seat[T]) {
	f := s.flow
	if f == nil {
		return
	}
	s.count(-1)
	*s = Seat[T]{}
	for _, g := range f.Gates {
		if c, ok := g.(*Cap); ok {
			c.inFlight--
		}
	}
	q.listBypass(f)
}
