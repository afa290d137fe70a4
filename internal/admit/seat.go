package admit

// SpareSeats are kept beyond a lane's limit for operations with nothing in
// flight. Without them, creates that wait for the program's own webhook would
// hold every seat while the webhook's GET waits for one.
const SpareSeats = 4

// A Lane is a pool of seats.
type Lane struct {
	Limit int
	// Max bounds the overdue requests of one operation.
	Max int

	active, overdue, reserved int
}

// Active returns the requests that count against the limit.
func (l *Lane) Active() int { return l.active }

// InFlight returns all requests in flight, the overdue ones too.
func (l *Lane) InFlight() int { return l.active + l.overdue }

// A Share is the part of a lane that one operation may hold.
type Share struct {
	Limit int

	active, overdue int
	// newestFirst counts the turns left that go to the newest waiter.
	newestFirst int
}

// InFlight returns the operation's requests in flight.
func (s *Share) InFlight() int { return s.active + s.overdue }

// stuck reports whether overdue requests fill the share. Each may be waiting for
// a call to the same operation, made by the program's own webhook. Those calls
// came last, so that many turns go to the newest waiters.
func (s *Share) stuck() bool { return s.newestFirst > 0 || s.active == 0 && s.overdue >= s.Limit }

func (s *Share) takeTurn() {
	if s.newestFirst == 0 && s.stuck() {
		s.newestFirst = s.overdue
	}
	s.newestFirst = max(s.newestFirst-1, 0)
}

// A Route is what a request needs in order to be sent.
type Route struct {
	// Lane and Share are nil for requests that take no seat.
	Lane  *Lane
	Share *Share
	// Reserved requests have one seat of the lane to themselves.
	Reserved bool
	// Gates are asked in order, and only while all before them are open.
	Gates []Gate
}

func (r *Route) hasSeat() bool {
	l, s := r.Lane, r.Share
	switch {
	case l == nil:
		return true
	case r.Reserved && l.reserved == 0 && s.overdue < l.Max:
		return true
	case s.active == 0:
		return l.active < l.Limit+SpareSeats && s.overdue < l.Max
	default:
		return l.active < l.Limit && s.InFlight() < s.Limit
	}
}

// A Seat is held by a request in flight. The zero value holds nothing.
type Seat struct {
	route   *Route
	overdue bool
}

func (r *Route) count(overdue bool, n int) {
	switch {
	case r.Lane == nil:
	case overdue:
		r.Lane.overdue += n
		r.Share.overdue += n
	default:
		r.Lane.active += n
		r.Share.active += n
		if r.Reserved {
			r.Lane.reserved += n
		}
	}
}

// MarkOverdue makes the request count against its own operation only.
func (s *Seat) MarkOverdue() {
	if s.route != nil && !s.overdue {
		s.route.count(false, -1)
		s.route.count(true, 1)
		s.overdue = true
	}
}

// Release gives the seat back. Releasing it again does nothing.
func (s *Seat) Release() {
	if s.route == nil {
		return
	}
	s.route.count(s.overdue, -1)
	for _, g := range s.route.Gates {
		if c, ok := g.(*Cap); ok {
			c.inFlight--
		}
	}
	*s = Seat{}
}
