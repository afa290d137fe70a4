package admit

import "time"

// A Class is a priority: lower goes first.
type Class int

// The classes, and their number.
const (
	Critical Class = iota
	Normal
	Background
	Classes
)

// A Queue holds the waiters for one host. The zero value is empty.
type Queue[T any] struct {
	// Lanes holds the lane of each class's flows, so that a full one costs one check.
	Lanes [Classes]*Lane

	classes [Classes]class[T]
	alarms  ranking[*alarm[T]]
	// tired collects the flows that a search finds out of tokens.
	tired []tiredFlow[T]
	len   int
}

// A class holds its flows that have waiters, but for those that wait for a Rate.
type class[T any] struct {
	// ahead holds, by age, the flows whose stock limiter has no token, so that they need
	// headroom. byAge holds the others.
	byAge, ahead ranking[*Flow[T]]
	turns        List[*Flow[T]] // the rotation
	// These may go although the lane is full: exempt ones need no seat under its limit,
	// and idle ones have nothing in flight.
	exempt, idle List[*Flow[T]]

	len, passedOver int
	// credit counts the turns by arrival that have yet to be matched by a turn out of order.
	credit int
}

// Len returns the number of waiters.
func (q *Queue[T]) Len() int { return q.len }

// LenOf returns the number of waiters in a class.
func (q *Queue[T]) LenOf(c Class) int { return q.classes[c].len }

// Push adds w at the end of f. Waiters for different objects take turns.
func (q *Queue[T]) Push(f *Flow[T], w *Waiter[T], object string) {
	f.join(w, object)
	q.added(f, w)
}

// Return adds w to f, ahead of those that are less urgent or arrived after it.
func (q *Queue[T]) Return(f *Flow[T], w *Waiter[T]) {
	f.returned.add(w)
	q.added(f, w)
}

func (q *Queue[T]) added(f *Flow[T], w *Waiter[T]) {
	w.flow = f
	q.len++
	q.classes[f.Class].len++
	f.len++
	if f.len == 1 {
		q.enlist(f, &q.classes[f.Class].byAge)
	} else {
		q.rerank(f)
	}
}

// Remove takes w out of the queue, and reports whether it was there.
func (q *Queue[T]) Remove(w *Waiter[T]) bool {
	f := w.flow
	if f == nil {
		return false
	}
	f.leave(w)
	w.flow = nil
	q.len--
	q.classes[f.Class].len--
	f.len--
	if f.len == 0 {
		q.delist(f)
	} else {
		q.rerank(f)
	}
	return true
}

func (q *Queue[T]) enlist(f *Flow[T], heap *ranking[*Flow[T]]) {
	f.turn.Value, f.bypass.Value, f.rank, f.heap = f, f, f.Next().rank(), heap
	heap.add(f)
	q.classes[f.Class].turns.PushBack(&f.turn)
	q.listBypass(f)
}

func (q *Queue[T]) delist(f *Flow[T]) {
	if f.alarm.flow != nil {
		q.alarms.remove(&f.alarm)
		f.alarm.flow = nil
	}
	if f.heap != nil {
		f.heap.remove(f)
		f.heap = nil
	}
	f.turn.Unlink()
	f.bypass.Unlink()
}

// sleep sets a flow aside until a rate has a token, since nothing can bring one
// sooner. If only its stock limiter lacks one, headroom may still let it go.
func (q *Queue[T]) sleep(f *Flow[T], rate *Rate) {
	q.delist(f)
	rate.awaited = true
	f.alarm = alarm[T]{flow: f, at: rate.opens}
	q.alarms.add(&f.alarm)
	if rate == f.Stock {
		q.enlist(f, &q.classes[f.Class].ahead)
	}
}

func (q *Queue[T]) wake(now time.Time) {
	for len(q.alarms) > 0 && !q.alarms[0].at.After(now) {
		f := q.alarms[0].flow
		q.delist(f)
		q.enlist(f, &q.classes[f.Class].byAge)
	}
}

func (q *Queue[T]) rerank(f *Flow[T]) {
	if next := f.Next().rank(); f.heap != nil && next != f.rank {
		f.rank = next
		f.heap.fix(f)
	}
}

func (q *Queue[T]) listBypass(f *Flow[T]) {
	switch c := &q.classes[f.Class]; {
	case f.heap == nil:
	case f.Lane == nil || f.Unlimited || f.Reserved:
		c.exempt.PushBack(&f.bypass)
	case f.inFlight == 0:
		c.idle.PushBack(&f.bypass)
	default:
		f.bypass.Unlink()
	}
}

// Victim returns the waiter of a class to shed first, the newest of its longest
// flow, and the length of that flow. It returns nil if the class has none.
func (q *Queue[T]) Victim(c Class) (*Waiter[T], int) {
	var longest *Flow[T]
	consider := func(f *Flow[T]) {
		if f.Class == c && (longest == nil || f.len >= longest.len) {
			longest = f
		}
	}
	for _, f := range q.classes[c].byAge {
		consider(f)
	}
	for _, a := range q.alarms {
		consider(a.flow)
	}
	if longest == nil {
		return nil, 0
	}
	return longest.newest(), longest.len
}
