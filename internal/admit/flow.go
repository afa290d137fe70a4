package admit

import (
	"container/heap"
	"time"
)

// A Waiter is one request's place in a Queue.
type Waiter[T any] struct {
	Value T
	// Arrival orders waiters: lower is earlier.
	Arrival uint64

	flow  *Flow[T]
	line  *line[T] // nil for one that returned
	node  Node[*Waiter[T]]
	index int // in flow.returned
}

// A line holds the waiters for one object.
type line[T any] struct {
	object  string
	waiters List[*Waiter[T]]
	turn    Node[*line[T]]
}

// A Flow holds the waiters of one class that share a Route.
type Flow[T any] struct {
	Route
	Class Class

	lines    map[string]*line[T]
	turns    List[*line[T]]
	returned byArrival[T]
	len      int
	turn     Node[*Flow[T]]
}

// Len returns the number of waiters.
func (f *Flow[T]) Len() int { return f.len }

// Blocked returns when the flow's next request could be sent, and the gate that
// holds it until then. The gate is nil if it lacks a seat, or nothing holds it.
func (f *Flow[T]) Blocked(now time.Time) (time.Time, Gate) {
	if !f.hasSeat() {
		return Never, nil
	}
	for _, g := range f.Gates {
		if at := g.Opens(now); at.After(now) {
			return at, g
		}
	}
	return now, nil
}

// Take seats a request and passes the gates, whether or not there is room.
func (f *Flow[T]) Take(now time.Time) Seat {
	if f.Share != nil {
		f.Share.takeTurn()
	}
	f.count(false, 1)
	for _, g := range f.Gates {
		g.Pass(now)
	}
	return Seat{route: &f.Route}
}

func (f *Flow[T]) join(w *Waiter[T], object string) {
	l := f.lines[object]
	if l == nil {
		l = &line[T]{object: object}
		l.turn.Value = l
		if f.lines == nil {
			f.lines = map[string]*line[T]{}
		}
		f.lines[object] = l
		f.turns.PushBack(&l.turn)
	}
	w.line, w.node.Value = l, w
	l.waiters.PushBack(&w.node)
}

func (f *Flow[T]) leave(w *Waiter[T]) {
	l := w.line
	if l == nil {
		heap.Remove(&f.returned, w.index)
		return
	}
	w.node.Unlink()
	w.line = nil
	if l.waiters.Len() == 0 {
		l.turn.Unlink()
		delete(f.lines, l.object)
	}
}

// Next returns the waiter whose turn it is. The flow must not be empty.
func (f *Flow[T]) Next() *Waiter[T] {
	if f.Share != nil && f.Share.stuck() {
		return f.newest()
	}
	if f.turns.Len() == 0 {
		return f.returned[0]
	}
	w := f.turns.front.Value.waiters.front.Value
	if len(f.returned) > 0 && f.returned[0].Arrival < w.Arrival {
		return f.returned[0]
	}
	return w
}

func (f *Flow[T]) newest() *Waiter[T] {
	if f.turns.Len() == 0 {
		return f.returned[len(f.returned)-1]
	}
	return f.turns.back.Value.waiters.back.Value
}

// byArrival is a heap of waiters, the earliest first.
type byArrival[T any] []*Waiter[T]

func (h byArrival[T]) Len() int           { return len(h) }
func (h byArrival[T]) Less(i, j int) bool { return h[i].Arrival < h[j].Arrival }

func (h byArrival[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *byArrival[T]) Push(x any) {
	w := x.(*Waiter[T])
	w.index = len(*h)
	*h = append(*h, w)
}

func (h *byArrival[T]) Pop() any {
	last := len(*h) - 1
	w := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return w
}
