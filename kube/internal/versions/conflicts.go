package versions

import (
	"slices"

	"github.com/headway/headway/internal/observe/callsite"
	"github.com/headway/headway/internal/observe/waste"
)

// These bound the writes that are followed while in flight, and the successes that
// each remembers. A conflict past them counts as any other.
const (
	maxWritingObjects = 10_000
	maxOverlap        = 16
)

// An overlap is what a write knows of our other writes to its object. The Record's
// lock guards it.
type overlap struct {
	// successes ended while this write was in flight.
	successes []success
	// waiting are the conflicts that this write may turn out to have caused.
	waiting []*conflict
}

// A success is a write that changed its object.
type success struct {
	base, version uint64
	stack         *callsite.Stack
}

// beats reports whether the success explains a conflict of a write with that base.
func (s success) beats(base uint64) bool { return s.version > base && (s.base == base || s.base == 0) }

// A conflict often comes back before the answer to the write that caused it. So it
// is reported only once the writes that were in flight beside it have ended.
type conflict struct {
	reporter Reporter
	base     uint64
	kind     waste.Kind
	winner   *callsite.Stack
	awaited  int
}

func (c *conflict) consider(s success) {
	if c.kind == waste.Conflict && s.beats(c.base) {
		c.kind, c.winner = waste.OverlappingWrite, s.stack
	}
}

// takeOff adds the request to the writes in flight.
func (q *Request) takeOff() {
	r := q.record
	if r.writing == nil {
		r.writing = map[uint64][]*Request{}
	}
	if others := r.writing[q.target.Object]; len(others) < maxOverlap && len(r.writing) < maxWritingObjects {
		r.writing[q.target.Object] = append(others, q)
	}
}

func (q *Request) win(base, version uint64) {
	s := success{base, version, q.stack}
	for _, other := range q.record.writing[q.target.Object] {
		if other != q && len(other.successes) < maxOverlap {
			other.successes = append(other.successes, s)
		}
	}
	for _, c := range q.waiting {
		c.consider(s)
	}
}

func (q *Request) lose(base uint64) {
	c := &conflict{reporter: q.reporter, base: base, kind: waste.Conflict}
	c.await(q)
	switch {
	case base == 0: // It is about field ownership or a UID, and not about versions.
		return
	case base < q.known.version:
		c.kind, c.winner = waste.ForeseeableConflict, q.known.writer
	}
	for _, s := range q.successes {
		c.consider(s)
	}
	for _, other := range q.record.writing[q.target.Object] {
		if c.kind == waste.Conflict && other != q && len(other.waiting) < maxOverlap {
			c.await(other)
		}
	}
}

func (c *conflict) await(q *Request) {
	q.waiting = append(q.waiting, c)
	c.awaited++
}

// land takes the request from the writes in flight, and returns the conflicts that
// were waiting only for it.
func (q *Request) land() (decided []*conflict) {
	writing := q.record.writing
	if others := slices.DeleteFunc(writing[q.target.Object], func(other *Request) bool { return other == q }); len(others) > 0 {
		writing[q.target.Object] = others
	} else {
		delete(writing, q.target.Object)
	}
	for _, c := range q.waiting {
		if c.awaited--; c.awaited == 0 {
			decided = append(decided, c)
		}
	}
	return decided
}
