package versions

import (
	"sync"

	"github.com/headway/headway/internal/observe/callsite"
	"github.com/headway/headway/internal/observe/waste"
)

// A Target is what a request is about.
type Target struct {
	// Resource and Object are hashes that include the server. Object is 0 for a collection.
	Resource, Object uint64
	// BuiltIn says that kube-apiserver itself serves the resource.
	BuiltIn bool
}

// A Reporter is told that its request was wasted. winner is the write of ours that a
// conflict lost to, or nil. The call may come from another request's goroutine.
type Reporter interface {
	Wasted(kind waste.Kind, winner *callsite.Stack)
}

// A Record remembers versions. The zero value is empty, and it is safe for
// concurrent use. It has a lock of its own, so that looking at a response never
// delays the admission of a request.
type Record struct {
	mu        sync.Mutex
	objects   recent[object]
	resources recent[resource]
	writing   map[uint64][]*Request // the writes in flight, by object
}

// An object is the newest version that we were given of one, and by which answers.
type object struct {
	version       uint64
	read, written bool
	writer        *callsite.Stack // of the write that made the version, if it was ours
}

// A resource in etcd draws the versions of all its objects from one counter. So a
// write that returns a version no newer than one given out earlier changed nothing,
// even if we never saw its object. An aggregated API may count in any other way.
type resource struct {
	newest uint64
	// shared and separate say that we have seen evidence for one counter, and against it.
	shared, separate bool
}

// A Request is one on the wire, with what was known when it was sent. End it with
// exactly one of its methods, and a version that is not 0.
type Request struct {
	record   *Record
	target   Target
	stack    *callsite.Stack
	reporter Reporter
	known    object
	newest   uint64 // of its resource
	overlap
}

// Begin notes what is known of a request's target. writes says that it may change the object.
func (r *Record) Begin(t Target, writes bool, stack *callsite.Stack, reporter Reporter) *Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	q := &Request{record: r, target: t, stack: stack, reporter: reporter, newest: r.resources.get(t.Resource).newest}
	if t.Object != 0 {
		q.known = r.objects.get(t.Object)
		if writes {
			q.takeOff()
		}
	}
	return q
}

// end runs judge under the lock, and then reports what it and the end of the request have decided.
func (q *Request) end(judge func() waste.Kind) {
	q.record.mu.Lock()
	kind := judge()
	conflicts := q.land()
	q.record.mu.Unlock()

	if kind != "" {
		q.reporter.Wasted(kind, nil)
	}
	for _, c := range conflicts {
		c.reporter.Wasted(c.kind, c.winner)
	}
}

// Failed ends a request whose answer says nothing about versions.
func (q *Request) Failed() { q.end(func() waste.Kind { return "" }) }

// Saw records a version from an answer that can't be waste, such as a list's.
func (q *Request) Saw(version uint64) {
	q.end(func() waste.Kind {
		q.note(object{version: version}, false, q.target.Object == 0)
		return ""
	})
}

// Created records the version of a new object.
func (q *Request) Created(version uint64) {
	q.end(func() waste.Kind {
		q.note(object{version: version, written: true, writer: q.stack}, true, version > 1)
		return ""
	})
}

// Read records the version that a read of one object returned.
func (q *Request) Read(version uint64) {
	q.end(func() waste.Kind {
		if same, _ := q.note(object{version: version, read: true}, false, false); same.read {
			return waste.RepeatedRead
		}
		return ""
	})
}

// Wrote records the version that a write returned. base is the version that the
// write required the object to have, or 0. It reports whether the write is known to
// have changed nothing.
func (q *Request) Wrote(base, version uint64) (unchanged bool) {
	q.end(func() waste.Kind {
		made := base != 0 && base != version
		same, ordered := q.note(object{version: version, written: true, writer: q.stack}, made, made && version > base+1)
		// Of concurrent writes that return one version, only one can have made it.
		unchanged = !made && (version == base || version == q.known.version || same.written || ordered && version <= q.newest)
		if unchanged {
			return waste.UnchangedWrite
		}
		q.win(base, version)
		return ""
	})
	return unchanged
}

// Conflicted records a conflict. base is as for [Request.Wrote].
func (q *Request) Conflicted(base uint64) {
	q.end(func() waste.Kind {
		q.lose(base)
		return ""
	})
}

// note remembers an answer. made says that this request is known to have made the
// version, and shared that a counter of the object's own would not have given it.
// It returns what earlier answers said of the same version, and whether the
// resource's versions can be compared across objects.
func (q *Request) note(answer object, made, shared bool) (same object, ordered bool) {
	r := q.record
	all := r.resources.get(q.target.Resource)
	all = resource{max(all.newest, answer.version), all.shared || shared, all.separate || made && answer.version <= q.newest}
	r.resources.put(q.target.Resource, all)
	ordered = (q.target.BuiltIn || all.shared) && !all.separate
	if q.target.Object == 0 {
		return object{}, ordered
	}
	switch last := r.objects.get(q.target.Object); {
	case answer.version == last.version:
		same = last
		if made {
			last.writer = answer.writer
		}
		r.objects.put(q.target.Object, object{last.version, last.read || answer.read, last.written || answer.written, last.writer})
	case answer.version > last.version, made && answer.version < q.known.version: // The second is a server restored from a backup.
		r.objects.put(q.target.Object, answer)
	}
	return same, ordered
}
