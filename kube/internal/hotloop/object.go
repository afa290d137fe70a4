package hotloop

import (
	"cmp"
	"hash/crc32"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headway/headway/internal/objectstate"
	"github.com/headway/headway/internal/observe/callsite"
	"github.com/headway/headway/internal/observe/waste"
)

const (
	// maxForms bounds the encodings and API versions in which an object is followed.
	maxForms = 4
	// maxChanges is how far a watch may be ahead of the answer to a write.
	maxChanges = 4
	// maxNames bounds each of a loop's lists: fields, managers and writers.
	maxNames = 8
	// stale is how long a streak keeps an idle object from being forgotten.
	stale = 5 * time.Minute
)

// An object is what is known of one that we write.
type object struct {
	name      string
	histories map[string]*history // by form
	writtenAt time.Time
	lastBody  uint32 // a checksum of the last unconditional write

	// skip answers go unread before the next look, and missed says that the last one did.
	skip, readInVain int
	missed           bool

	loop
	reported bool
}

// A loop is what has happened to an object since it last made progress.
type loop struct {
	streak int // futile writes
	debt   debt
	hot    bool
	// onlyTimestamps describes the last futile write.
	onlyTimestamps bool
	// writers are the lines whose last write was futile.
	writers []*callsite.Stack
	// fields keep changing, and managers change them.
	fields, managers []string
}

// A history takes versions from writes and watches, which come in either order.
type history struct {
	objectstate.History
	changes []versionedChange // the latest last
}

type versionedChange struct {
	version uint64
	objectstate.Change
}

// add returns the change that led to a version. Its Kind is First if that is unknown.
func (o *object) add(s *objectstate.State) objectstate.Change {
	version, err := strconv.ParseUint(s.Version, 10, 64)
	// Metadata alone would hide progress in the rest of the object.
	if err != nil || s.Partial {
		return objectstate.Change{}
	}
	h := o.history(s.Form)
	if i := slices.IndexFunc(h.changes, func(c versionedChange) bool { return c.version >= version }); i >= 0 {
		if h.changes[i].version == version {
			return h.changes[i].Change
		}
		return objectstate.Change{}
	}
	change := h.Add(s)
	h.changes = append(slices.Delete(h.changes, 0, max(len(h.changes)+1-maxChanges, 0)), versionedChange{version, change})

	switch change.Kind {
	case objectstate.Progress:
		o.loop = loop{}
	case objectstate.Returned:
		o.fields, o.managers = union(o.fields, change.Paths...), union(o.managers, change.Managers...)
	}
	return change
}

func (o *object) history(form string) *history {
	if o.histories[form] == nil {
		if o.histories == nil || len(o.histories) >= maxForms {
			o.histories = map[string]*history{}
		}
		o.histories[form] = &history{}
	}
	return o.histories[form]
}

// wrote returns what a write changed, and whether that was futile.
func (o *object) wrote(now time.Time, w *Write) (change objectstate.Change, futile bool) {
	change = o.add(w.State)
	body := crc32.ChecksumIEEE(w.Body)
	futile = isFutile(change) && (w.Conditional || madeBy(w, change, body == o.lastBody))
	missed := o.missed
	o.lastBody, o.missed = body, false

	site := w.Stack.Site()
	switch {
	case !futile:
		o.release(site)
		if change.Kind != objectstate.First {
			o.lookedInVain(w.Size)
		}
		return change, false
	case missed: // The writes that went unread may have been of use. Read the next one.
		o.skip = 0
		return change, false
	}

	o.drain(now)
	o.debt.add(1, burst)
	o.hot, o.onlyTimestamps = o.debt.reached(burst, o.hot), change.Kind == objectstate.Timestamps
	if o.streak++; o.streak >= spreadStreak {
		o.readInVain = 0
	}
	o.name, o.fields = w.State.Name, union(o.fields, change.Paths...)
	if o.writerAt(site) < 0 && len(o.writers) < maxNames {
		o.writers = append(o.writers, w.Stack)
	}
	return change, true
}

func isFutile(c objectstate.Change) bool {
	return c.Kind == objectstate.Returned || c.Kind == objectstate.Rewritten || c.Kind == objectstate.Timestamps && !c.Heartbeat()
}

// madeBy reports whether an unconditional write is what made a change. A write that
// changes nothing also returns a new version, if someone else has written meanwhile.
func madeBy(w *Write, c objectstate.Change, sameBody bool) bool {
	switch {
	case len(w.Body) == 0, c.Kind == objectstate.Timestamps && sameBody:
		return false
	case len(c.Paths) == 0:
		return w.Subresource != "scale" // A Scale has its parent's version, and hides what changed there.
	case w.Patch:
		return c.NamedIn(w.Body)
	default:
		return slices.ContainsFunc(c.Paths, func(path string) bool {
			return strings.HasPrefix(path, "status.") == (w.Subresource == "status")
		})
	}
}

func (o *object) drain(now time.Time) {
	if o.onlyTimestamps && !o.hot {
		o.debt.drain(now, timerRate)
	} else {
		o.debt.drain(now, loopRate)
	}
	o.hot = o.debt.reached(burst, o.hot)
}

func (o *object) writerAt(site callsite.Frame) int {
	return slices.IndexFunc(o.writers, func(s *callsite.Stack) bool { return s.Site() == site })
}

// release stops holding a line, whose last write wasn't part of the loop.
func (o *object) release(site callsite.Frame) {
	if i := o.writerAt(site); i >= 0 {
		o.writers = slices.Delete(o.writers, i, i+1)
	}
}

// report describes the loop. It returns nil for an object that has been reported by itself.
func (o *object) report(w *Write, spread bool) *waste.Loop {
	if o.reported && !spread {
		return nil
	}
	o.reported = o.reported || !spread
	l := &waste.Loop{
		Object: path.Join(w.State.Namespace, w.State.Name), Spread: spread, Caller: w.Caller, Fields: slices.Clone(o.fields),
		Managers: slices.DeleteFunc(slices.Clone(o.managers), func(name string) bool { return name == w.Manager }),
	}
	for _, s := range o.writers {
		if s.Site() != w.Stack.Site() {
			l.Other = s
		}
	}
	return l
}

func (o *object) lessTelling(now time.Time, than *object) bool {
	worth := func(o *object) int {
		if now.Sub(o.writtenAt) > stale {
			return 0
		}
		return o.streak
	}
	return cmp.Or(cmp.Compare(worth(o), worth(than)), o.writtenAt.Compare(than.writtenAt)) < 0
}

// union adds names to a sorted list, while there is room.
func union(list []string, names ...string) []string {
	for _, name := range names {
		if i, found := slices.BinarySearch(list, name); !found && len(list) < maxNames {
			list = slices.Insert(list, i, name)
		}
	}
	return list
}
