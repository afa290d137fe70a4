package admit

import "time"

const (
	// maxPassedOver is how often a class with waiters yields before it goes first once.
	maxPassedOver = 9
	// turnsByArrival is how many turns by arrival pay for one out of order.
	turnsByArrival = 19
	// savedTurns is how many turns out of order can be saved up.
	savedTurns = 4
)

// Pop seats the next waiter that may be sent. If there is none it returns nil, and
// the time at which a gate will open for one, which may be Never.
func (q *Queue[T]) Pop(now time.Time) (*Waiter[T], Seat[T], time.Time) {
	q.wake(now)
	for _, l := range q.Lanes {
		if l != nil {
			l.wanted = false
		}
	}
	s := search[T]{Queue: q, now: now, wake: Never}
	w := s.next()
	for _, t := range q.tired {
		if t.flow.heap != nil {
			q.sleep(t.flow, t.rate)
		}
	}
	clear(q.tired)
	q.tired = q.tired[:0]
	if w != nil {
		f := w.flow
		q.pop(w)
		return w, q.Take(now, f), now
	}
	if len(q.alarms) > 0 && q.alarms[0].at.Before(s.wake) {
		s.wake = q.alarms[0].at
	}
	return nil, Seat[T]{}, s.wake
}

// A search looks for a waiter that may be sent, and notes what holds the others.
type search[T any] struct {
	*Queue[T]
	now, wake time.Time
}

type tiredFlow[T any] struct {
	flow *Flow[T]
	rate *Rate
}

func (s *search[T]) next() *Waiter[T] {
	for id := Background; id >= Critical; id-- {
		if c := &s.classes[id]; c.len > 0 && c.passedOver >= maxPassedOver {
			if w := s.inClass(id, true); w != nil {
				return w
			}
		}
	}
	for id := range Classes {
		if c := &s.classes[id]; c.len > 0 && c.passedOver < maxPassedOver {
			if w := s.inClass(id, false); w != nil {
				return w
			}
		}
	}
	return nil
}

func (s *search[T]) inClass(id Class, starved bool) *Waiter[T] {
	c, l := &s.classes[id], s.Lanes[id]
	if l != nil && l.Newest > 0 && !l.full() {
		if w := s.newest(c); w != nil {
			l.Newest--
			return w
		}
	}
	if l != nil && l.full() {
		return s.pastTheLimit(c, l)
	}

	oldest := s.oldest(c, l, nil)
	if oldest == nil {
		return nil
	}
	if c.credit >= turnsByArrival {
		if f := s.first(&c.turns, oldest, false); f != nil {
			c.credit -= turnsByArrival
			return f.Next()
		}
	}
	c.credit = min(c.credit+1, savedTurns*turnsByArrival)
	// An older Event gets every other turn, since a worker can be waiting for it.
	if id == Normal && !starved && s.classes[Background].passedOver > 0 {
		oldest = s.oldest(&s.classes[Background], l, oldest)
	}
	return oldest.Next()
}

// pastTheLimit finds a waiter that may go although its lane is full.
func (s *search[T]) pastTheLimit(c *class[T], l *Lane) *Waiter[T] {
	// A flow that is out of both tokens and headroom doesn't want a seat.
	l.wanted = l.wanted || len(c.byAge) > c.exempt.Len() || len(c.ahead) > 0 && l.hasHeadroom()
	if f := s.first(&c.exempt, nil, false); f != nil {
		return f.Next()
	}
	// A spare seat is a turn out of order, and may be paid for afterwards.
	c.credit = max(c.credit, -l.Spare*turnsByArrival)
	if !l.hasSpare() || l.FreeSpares == 0 && c.credit-turnsByArrival < -l.Spare*turnsByArrival {
		return nil
	}
	f := s.first(&c.idle, nil, true)
	if f == nil {
		return nil
	}
	if l.FreeSpares > 0 {
		l.FreeSpares--
	} else {
		c.credit -= turnsByArrival
	}
	return f.Next()
}

// oldest returns the open flow with the oldest waiter, or best if that is older.
func (s *search[T]) oldest(c *class[T], l *Lane, best *Flow[T]) *Flow[T] {
	best = s.descend(c.byAge, 0, best)
	if l != nil && l.hasHeadroom() {
		best = s.descend(c.ahead, 0, best)
	}
	return best
}

// descend searches a heap from index i down. What is under an open flow is younger.
func (s *search[T]) descend(heap ranking[*Flow[T]], i int, best *Flow[T]) *Flow[T] {
	switch {
	case i >= len(heap) || best != nil && !heap[i].before(best):
		return best
	case s.open(heap[i], false):
		return heap[i]
	default:
		return s.descend(heap, 2*i+2, s.descend(heap, 2*i+1, best))
	}
}

// first returns the first open flow of a list, other than except.
func (s *search[T]) first(flows *List[*Flow[T]], except *Flow[T], spare bool) *Flow[T] {
	for n := flows.front; n != nil; n = n.next {
		if n.Value != except && s.open(n.Value, spare) {
			return n.Value
		}
	}
	return nil
}

func (s *search[T]) newest(c *class[T]) (newest *Waiter[T]) {
	for n := c.turns.front; n != nil; n = n.next {
		if w := n.Value.newest(); (newest == nil || w.Arrival > newest.Arrival) && s.open(n.Value, false) {
			newest = w
		}
	}
	return newest
}

// open reports whether f may send now.
func (s *search[T]) open(f *Flow[T], spare bool) bool {
	at, gate := f.blocked(s.now, spare)
	if !at.After(s.now) {
		return true
	}
	switch gate := gate.(type) {
	case nil:
		f.Lane.wanted = true
	case *Rate:
		if gate != f.Stock || f.alarm.flow == nil {
			s.tired = append(s.tired, tiredFlow[T]{f, gate})
		}
	case *Outlet[T]:
		gate.ask()
	}
	if at.Before(s.wake) {
		s.wake = at
	}
	return false
}

// pop takes w out, and sends its flow and its object to the back of their rotations.
func (q *Queue[T]) pop(w *Waiter[T]) {
	f := w.flow
	if w.line != nil {
		f.turns.PushBack(&w.line.turn)
	}
	q.classes[f.Class].turns.PushBack(&f.turn)
	q.Remove(w)

	q.classes[f.Class].passedOver = 0
	for lower := f.Class + 1; lower < Classes; lower++ {
		if c := &q.classes[lower]; c.len > 0 {
			c.passedOver++
		} else {
			c.passedOver = 0
		}
	}
}
