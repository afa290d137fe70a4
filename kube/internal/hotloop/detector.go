package hotloop

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/headway/headway/internal/objectstate"
	"github.com/headway/headway/internal/observe/callsite"
	"github.com/headway/headway/internal/observe/waste"
)

const (
	// maxObjects bounds the objects that are followed. Most take about 1 kB.
	maxObjects = 2048
	// evictionSample is how many objects are compared to pick one to forget.
	evictionSample = 8
	// maxSites bounds the call sites that have a debt.
	maxSites = 256
)

// A Key is an object, by hashes that include its server.
type Key struct{ Resource, Object uint64 }

// A Detector follows the objects that one Pacer's clients write. The zero value is
// empty, and it is safe for concurrent use. Time is an argument.
type Detector struct {
	mu      sync.Mutex
	objects map[Key]*object
	sites   map[siteKey]*site
	budget  budget
	// suspects has the objects that are written fast and in vain, and anySuspect spares
	// all other requests the lock.
	suspects   map[Key]*object
	anySuspect atomic.Bool
}

// A Write is a successful update or patch whose answer has been read.
type Write struct {
	Key
	waste.Caller
	// Manager is the field manager that it was made as.
	Manager     string
	Subresource string
	State       *objectstate.State
	// Size is that of the answer, in bytes.
	Size int
	// Conditional says that it required a version and returned another, which proves
	// that it was this write that changed the object.
	Conditional bool
	// Patch says that it is one. Body is the request's, if the write isn't Conditional.
	Patch bool
	Body  []byte
}

// A Verdict is what a Write was.
type Verdict struct {
	// Waste is "" for a write that was of use, or may have been.
	Waste waste.Kind
	// Loop is set once for each loop, by the write that shows it.
	Loop *waste.Loop
}

// Wrote judges a write.
func (d *Detector) Wrote(now time.Time, w *Write) Verdict {
	w.Stack.Site() // Looking up names is slow the first time, so do that outside the lock.
	d.mu.Lock()
	defer d.mu.Unlock()
	o := d.follow(now, w.Key)
	d.budget.spend(now, w.Size)
	change, futile := o.wrote(now, w)
	d.updateSuspicion(now, w.Key, o)
	switch {
	case !futile:
		return Verdict{}
	case o.hot:
		return Verdict{waste.HotLoop, o.report(w, false)}
	}
	if s := d.spread(now, w, o); s != nil {
		v := Verdict{Waste: waste.HotLoop}
		if !s.reported {
			s.reported, v.Loop = true, o.report(w, true)
		}
		return v
	}
	if change.Kind == objectstate.Timestamps {
		return Verdict{Waste: waste.TimestampOnlyWrite}
	}
	return Verdict{}
}

// Unjudged records a successful write that changed nothing, or whose answer was
// wanted and couldn't be read. Neither is part of a loop.
func (d *Detector) Unjudged(now time.Time, key Key, stack *callsite.Stack, size int) {
	site := stack.Site()
	d.mu.Lock()
	defer d.mu.Unlock()
	if o := d.objects[key]; o != nil {
		d.budget.spend(now, size)
		o.release(site)
		o.lookedInVain(size)
	}
}

// Saw takes a version of an object from any answer but that to an update or patch.
func (d *Detector) Saw(now time.Time, key Key, s *objectstate.State) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if o := d.objects[key]; o != nil && o.histories[s.Form] != nil {
		o.add(s)
		d.updateSuspicion(now, key, o)
	}
}

// Created takes the first version of an object, for its first update to be compared with.
func (d *Detector) Created(now time.Time, key Key, s *objectstate.State, size int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.budget.spend(now, size)
	o := d.follow(now, key)
	o.add(s)
	d.updateSuspicion(now, key, o)
}

// Holds reports whether a write from this stack is part of a hot loop, going by
// what the last one from its line did.
func (d *Detector) Holds(now time.Time, key Key, stack *callsite.Stack) bool {
	if !d.anySuspect.Load() {
		return false
	}
	site := stack.Site()
	d.mu.Lock()
	defer d.mu.Unlock()
	o := d.suspects[key]
	if o == nil {
		return false
	}
	d.updateSuspicion(now, key, o)
	return o.hot && o.writerAt(site) >= 0
}

// Suspects returns the names of a resource's objects whose versions [Detector.Saw] wants.
func (d *Detector) Suspects(now time.Time, resource uint64) (names []string) {
	if !d.anySuspect.Load() {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for key, o := range d.suspects {
		if d.updateSuspicion(now, key, o) && key.Resource == resource {
			names = append(names, o.name)
		}
	}
	return names
}

// updateSuspicion brings an object up to now, and reports whether it is a suspect.
func (d *Detector) updateSuspicion(now time.Time, key Key, o *object) bool {
	o.drain(now)
	suspect := o.debt.level >= suspicion
	if suspect {
		d.suspects[key] = o
	} else {
		delete(d.suspects, key)
	}
	d.anySuspect.Store(len(d.suspects) > 0)
	return suspect
}

// follow returns the object, and makes room for it if it is new.
func (d *Detector) follow(now time.Time, key Key) *object {
	if o := d.objects[key]; o != nil {
		return o
	}
	if d.objects == nil {
		d.objects, d.suspects, d.sites = map[Key]*object{}, map[Key]*object{}, map[siteKey]*site{}
	}
	if len(d.objects) >= maxObjects {
		d.evict(now)
	}
	d.objects[key] = &object{}
	return d.objects[key]
}

// evict forgets the least telling of a few objects, which a map gives at random.
// Always forgetting the oldest would miss every loop over more objects than fit.
func (d *Detector) evict(now time.Time) {
	var victim Key
	var least *object
	sampled := 0
	for key, o := range d.objects {
		if least == nil || o.lessTelling(now, least) {
			victim, least = key, o
		}
		if sampled++; sampled == evictionSample {
			break
		}
	}
	delete(d.objects, victim)
	delete(d.suspects, victim)
}

type siteKey struct {
	resource uint64
	site     callsite.Frame
}

// A site is a line that writes one resource.
type site struct {
	debt          debt
	last          Key
	hot, reported bool
}

// spread adds a futile write to its site's debt, and returns the site if that is in a loop.
func (d *Detector) spread(now time.Time, w *Write, o *object) *site {
	if o.streak < spreadStreak {
		return nil
	}
	key := siteKey{w.Resource, w.Stack.Site()}
	s := d.sites[key]
	if s == nil {
		if len(d.sites) >= maxSites {
			clear(d.sites)
		}
		s = &site{}
		d.sites[key] = s
	}
	s.debt.drain(now, spreadRate)
	// A few objects that are written fast reach their own limit first, and are named.
	if w.Key != s.last {
		s.debt.add(1, spreadBurst)
	}
	s.last, s.hot = w.Key, s.debt.reached(spreadBurst, s.hot)
	if !s.hot {
		return nil
	}
	return s
}
