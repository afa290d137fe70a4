package admit

import (
	"container/heap"
	"time"
)

// A Class is a priority: lower goes first.
type Class int

// The classes, and their number.
const (
	Critical Class = iota
	Normal
	Background
	Classes
)

// maxPassedOver is how often a class with waiters yields before it goes first
// once. Without it a steady backlog would starve Events.
const maxPassedOver = 9

// A Queue holds the waiters for one host. The zero value is empty.
type Queue[T any] struct {
	turns      [Classes]List[*Flow[T]]
	passedOver [Classes]int
	len        int
}

// Len returns the number of waiters.
func (q *Queue[T]) Len() int { return q.len }

// Push adds w at the end of f. Waiters for different objects take turns.
func (q *Queue[T]) Push(f *Flow[T], w *Waiter[T], object string) {
	f.join(w, object)
	q.added(f, w)
}

// Return adds w to f ahead of those that arrived after it.
func (q *Queue[T]) Return(f *Flow[T], w *Waiter[T]) {
	heap.Push(&f.returned, w)
	q.added(f, w)
}

func (q *Queue[T]) added(f *Flow[T], w *Waiter[T]) {
	w.flow = f
	q.len++
	if f.len++; f.len == 1 {
		f.turn.Value = f
		q.turns[f.Class].PushBack(&f.turn)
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
	if f.len--; f.len == 0 {
		f.turn.Unlink()
	}
	return true
}

// Pop seats the next waiter that may be sent. If there is none it returns nil,
// and the time at which a gate will open for one, which may be Never.
func (q *Queue[T]) Pop(now time.Time) (*Waiter[T], Seat, time.Time) {
	wake := Never
	for _, class := range q.order() {
		for n := q.turns[class].front; n != nil; n = n.next {
			f := n.Value
			at, _ := f.Blocked(now)
			if !at.After(now) {
				return q.pop(f), f.Take(now), now
			}
			if at.Before(wake) {
				wake = at
			}
		}
	}
	return nil, Seat{}, wake
}

func (q *Queue[T]) order() [Classes]Class {
	switch {
	case q.passedOver[Background] >= maxPassedOver:
		return [...]Class{Background, Critical, Normal}
	case q.passedOver[Normal] >= maxPassedOver:
		return [...]Class{Normal, Critical, Background}
	default:
		return [...]Class{Critical, Normal, Background}
	}
}

// pop sends the flow and the object to the back. Those that are blocked keep
// their place, so they are first when their gate opens.
func (q *Queue[T]) pop(f *Flow[T]) *Waiter[T] {
	w := f.Next()
	if w.line != nil {
		f.turns.PushBack(&w.line.turn)
	}
	q.turns[f.Class].PushBack(&f.turn)
	q.Remove(w)

	q.passedOver[f.Class] = 0
	for lower := f.Class + 1; lower < Classes; lower++ {
		if q.turns[lower].Len() > 0 {
			q.passedOver[lower]++
		} else {
			q.passedOver[lower] = 0
		}
	}
	return w
}

// Victim returns the waiter of a class to shed first, the newest of its longest
// flow, and the length of that flow. It returns nil if the class has none.
func (q *Queue[T]) Victim(class Class) (*Waiter[T], int) {
	var longest *Flow[T]
	for n := q.turns[class].front; n != nil; n = n.next {
		if longest == nil || n.Value.len >= longest.len {
			longest = n.Value
		}
	}
	if longest == nil {
		return nil, 0
	}
	return longest.newest(), longest.len
}
