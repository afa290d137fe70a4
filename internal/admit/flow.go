package admit

import "time"

// An Urgency overrides the order of arrival, for a request that is running out of
// time: lower goes first.
type Urgency int8

// The urgencies.
const (
	Urgent Urgency = iota - 1
	Ordinary
	// Late is for a request that would probably miss its deadline even if sent now.
	Late
)

// A Waiter is one request's place in a Queue.
type Waiter[T any] struct {
	Value T
	// Arrival orders waiters: lower is earlier.
	Arrival uint64
	// Urgency may be changed only just before [Queue.Return].
	Urgency Urgency

	flow  *Flow[T]
	line  *line[T] // nil for one that returned
	node  Node[*Waiter[T]]
	index int // in flow.returned
}

func (w *Waiter[T]) rank() rank               { return rank{int64(w.Urgency), w.Arrival} }
func (w *Waiter[T]) before(v *Waiter[T]) bool { return w.rank().before(v.rank()) }
func (w *Waiter[T]) place() *int              { return &w.index }

// A rank orders by major, and then by minor.
type rank struct {
	major int64
	minor uint64
}

func (r rank) before(s rank) bool {
	return r.major < s.major || r.major == s.major && r.minor < s.minor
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
	common   line[T] // for waiters that name no object
	turns    List[*line[T]]
	returned ranking[*Waiter[T]]
	len      int

	// The flow's places in the Queue.
	turn, bypass Node[*Flow[T]]
	rank         rank               // of its next waiter
	heap         *ranking[*Flow[T]] // nil while it is empty or waits for a Rate
	index        int
	alarm        alarm[T]
}

func (f *Flow[T]) before(g *Flow[T]) bool { return f.rank.before(g.rank) }
func (f *Flow[T]) place() *int            { return &f.index }

// An alarm is a flow's place among those that wait for a token.
type alarm[T any] struct {
	flow  *Flow[T] // nil unless it is set
	at    time.Time
	index int
}

func (a *alarm[T]) before(b *alarm[T]) bool { return a.at.Before(b.at) }
func (a *alarm[T]) place() *int             { return &a.index }

// Len returns the number of waiters.
func (f *Flow[T]) Len() int { return f.len }

func (f *Flow[T]) join(w *Waiter[T], object string) {
	l := &f.common
	if object != "" {
		if l = f.lines[object]; l == nil {
			if l = (&line[T]{object: object}); f.lines == nil {
				f.lines = map[string]*line[T]{}
			}
			f.lines[object] = l
		}
	}
	if l.waiters.Len() == 0 {
		l.turn.Value = l
		f.turns.PushBack(&l.turn)
	}
	w.line, w.node.Value = l, w
	l.waiters.PushBack(&w.node)
}

func (f *Flow[T]) leave(w *Waiter[T]) {
	l := w.line
	if l == nil {
		f.returned.remove(w)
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
	if f.turns.Len() == 0 {
		return f.returned[0]
	}
	w := f.turns.front.Value.waiters.front.Value
	if len(f.returned) > 0 && f.returned[0].before(w) {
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
