package admit

import "time"

// Pop seats the next waiter that may be sent. If there is none it returns nil,
// and the time at which a gate will open for one, which may be Never.
func (q *Queue[T]) Pop(now time.Time) (*Waiter[T], Seat[T], time.Time) {
	for len(q.asleep) > 0 && !q.asleep[0].wakeAt.After(now) {
		f := q.asleep[0]
		q.delist(f)
		q.enlist(f)
	}
	for _, l := range q.Lanes {
		if l != nil {
			l.wanted = false
		}
	}
	s := search[T]{Queue: q, now: now, wake: Never}
	for _, starved := range [...]bool{true, false} {
		for c := range Classes {
			if starved {
				c = Background - c
			}
			if q.classes[c].len == 0 || starved != (q.classes[c].passedOver >= maxPassedOver) {
				continue
			}
			if f := s.inClass(c, starved); f != nil {
				return q.pop(f), q.Take(now, f), now
			}
		}
	}
	if len(q.asleep) > 0 && q.asleep[0].wakeAt.Before(s.wake) {
		s.wake = q.asleep[0].wakeAt
	}
	return nil, Seat[T]{}, s.wake
}

// A search looks for a flow that may send, and notes what holds the others.
type search[T any] struct {
	*Queue[T]
	now, wake time.Time
}

func (s *search[T]) inClass(id Class, starved bool) *Flow[T] {
	c, l := &s.classes[id], s.Lanes[id]
	if l != nil && l.full() {
		l.wanted = l.wanted || c.turns.Len() > c.exempt.Len()
		f := s.inList(&c.exempt)
		if f == nil && l.owesQueries() {
			f = s.inList(&c.queries)
		}
		if f == nil && l.spare < l.Spare {
			f = s.inList(&c.idle)
		}
		return f
	}
	if l != nil && 2*l.queries < l.InFlight() && c.queriesFirst < maxPassedOver {
		if f := s.inList(&c.queries); f != nil {
			c.queriesFirst++
			return f
		}
	}
	var f *Flow[T]
	if c.ageTurn && len(c.byAge) > 0 {
		if events := s.classes[Background].byAge; id == Normal && !starved && len(events) > 0 && events[0].before(c.byAge[0]) {
			f = s.open(events[0])
		}
		if f == nil {
			f = s.open(c.byAge[0])
		}
	}
	if f == nil {
		f = s.inList(&c.turns)
	}
	if f != nil {
		c.ageTurn, c.queriesFirst = !c.ageTurn, 0
	}
	return f
}

func (s *search[T]) inList(flows *List[*Flow[T]]) *Flow[T] {
	for n := flows.front; n != nil; {
		f := n.Value
		if n = n.next; s.open(f) != nil {
			return f
		}
	}
	return nil
}

// open returns f if it may send now.
func (s *search[T]) open(f *Flow[T]) *Flow[T] {
	at, gate := f.Blocked(s.now)
	if !at.After(s.now) {
		return f
	}
	switch gate := gate.(type) {
	case nil:
		f.Lane.wanted = true
	case *Rate:
		// Nothing can make a Rate open sooner, so there is no need to ask it again.
		gate.awaited = true
		s.delist(f)
		s.sleeps++
		f.wakeAt, f.rank = at, rank{at.UnixNano(), s.sleeps}
		s.asleep.add(f)
	case *Tap[T]:
		gate.ask()
	}
	if at.Before(s.wake) {
		s.wake = at
	}
	return nil
}

// pop sends the flow and the object to the back. Those that are blocked keep
// their place, so they are first when their gate opens.
func (q *Queue[T]) pop(f *Flow[T]) *Waiter[T] {
	w := f.Next()
	if l := f.Lane; l != nil && l.NewestFirst > 0 && w.Urgency != Urgent {
		l.NewestFirst--
		w = f.newest()
	}
	if w.line != nil {
		f.turns.PushBack(&w.line.turn)
	}
	q.classes[f.Class].sendBack(f)
	q.Remove(w)

	q.classes[f.Class].passedOver = 0
	for lower := f.Class + 1; lower < Classes; lower++ {
		if c := &q.classes[lower]; c.len > 0 {
			c.passedOver++
		} else {
			c.passedOver = 0
		}
	}
	return w
}
