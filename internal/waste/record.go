package waste

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sync"
)

// maxOperations bounds the operations that are counted by name.
const maxOperations = 256

// An Operation is a verb on a resource.
type Operation struct{ Verb, Group, Resource, Subresource string }

// A Target is what a request does, and to what. Name is empty for a collection.
type Target struct {
	Operation
	Host, Namespace, Name string
}

// A Record remembers versions and counts waste. The zero value is empty, and it
// is safe for concurrent use. It has a lock of its own, so that observing a
// response never delays the admission of a request.
type Record struct {
	mu        sync.Mutex
	seed      maphash.Seed
	objects   recent[object]
	resources recent[resource]
	counts    map[Operation]map[Kind]uint64
}

// An object is the newest version that we were given of one, and by which answers.
type object struct {
	version       uint64
	read, written bool
}

// A resource draws the versions of all its objects from one counter. So a write
// that returns a version no newer than one given out earlier changed nothing, even
// if we never saw its object.
type resource struct {
	newest uint64
	// unordered says that the server has been seen to break this rule.
	unordered bool
}

// A Request is one on the wire, with what was known when it was sent. Call at most
// one of its methods, with a version that is not 0.
type Request struct {
	record                 *Record
	operation              Operation
	objectKey, resourceKey uint64 // objectKey is 0 for a collection
	known, newest          uint64 // the versions of the object and of its resource
}

// Begin notes what is known of a request's target. Call it as the request is sent.
func (r *Record) Begin(t Target) Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		r.seed, r.counts = maphash.MakeSeed(), map[Operation]map[Kind]uint64{}
	}
	q := Request{record: r, operation: t.Operation, resourceKey: maphash.Comparable(r.seed, [...]string{t.Host, t.Group, t.Resource})}
	q.newest = r.resources.get(q.resourceKey).newest
	if t.Name != "" {
		q.objectKey = q.resourceKey ^ maphash.Comparable(r.seed, [...]string{t.Namespace, t.Name})
		q.known = r.objects.get(q.objectKey).version
	}
	return q
}

// Saw records a version from an answer that can't be waste, such as a list's.
func (q *Request) Saw(version uint64) {
	q.record.mu.Lock()
	defer q.record.mu.Unlock()
	q.noteLocked(object{version: version}, false)
}

// Created records the version of a new object.
func (q *Request) Created(version uint64) {
	q.record.mu.Lock()
	defer q.record.mu.Unlock()
	q.noteLocked(object{version: version, written: true}, true)
}

// Read records the version that a read of one object returned.
func (q *Request) Read(version uint64) {
	q.record.mu.Lock()
	defer q.record.mu.Unlock()
	if same, _ := q.noteLocked(object{version: version, read: true}, false); same.read {
		q.countLocked(RepeatedRead)
	}
}

// Wrote records the version that a write returned. base is the version that the
// write required the object to have, or 0.
func (q *Request) Wrote(base, version uint64) {
	q.record.mu.Lock()
	defer q.record.mu.Unlock()
	changed := base != 0 && base != version
	same, ordered := q.noteLocked(object{version: version, written: true}, changed)
	// Of concurrent writes that return one version, only one can have made it.
	if !changed && (version == base || version == q.known || same.written || ordered && version <= q.newest) {
		q.countLocked(UnchangedWrite)
	}
}

// Conflicted records a conflict. base is as for [Request.Wrote].
func (q *Request) Conflicted(base uint64) {
	q.record.mu.Lock()
	defer q.record.mu.Unlock()
	if base != 0 && base < q.known {
		q.countLocked(ForeseeableConflict)
	} else {
		q.countLocked(Conflict)
	}
}

// noteLocked remembers an answer. made says that this request is known to have made
// the version. It returns what earlier answers said of the same version, and whether
// the resource's versions can be compared across objects.
func (q *Request) noteLocked(answer object, made bool) (same object, ordered bool) {
	r := q.record
	all := r.resources.get(q.resourceKey)
	all = resource{max(all.newest, answer.version), all.unordered || made && answer.version <= q.newest}
	r.resources.put(q.resourceKey, all)
	if q.objectKey == 0 {
		return object{}, !all.unordered
	}
	switch last := r.objects.get(q.objectKey); {
	case answer.version == last.version:
		same = last
		r.objects.put(q.objectKey, object{last.version, last.read || answer.read, last.written || answer.written})
	case answer.version > last.version, made && answer.version < q.known: // The second is a server restored from a backup.
		r.objects.put(q.objectKey, answer)
	}
	return same, !all.unordered
}

func (q *Request) countLocked(kind Kind) {
	counts, op := q.record.counts, q.operation
	if counts[op] == nil && len(counts) >= maxOperations {
		op = Operation{Verb: "other"}
	}
	if counts[op] == nil {
		counts[op] = map[Kind]uint64{}
	}
	counts[op][kind]++
}

// A Finding is how often one operation was wasted in one way.
type Finding struct {
	Operation
	Kind  Kind
	Count uint64
}

// Ranked returns the findings, the largest first.
func (r *Record) Ranked() (all []Finding) {
	r.mu.Lock()
	for op, kinds := range r.counts {
		for kind, n := range kinds {
			all = append(all, Finding{op, kind, n})
		}
	}
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Verb, b.Verb), cmp.Compare(a.Resource, b.Resource),
			cmp.Compare(a.Group, b.Group), cmp.Compare(a.Subresource, b.Subresource), cmp.Compare(a.Kind, b.Kind))
	})
	return all
}
