package nodeguard

import (
	"cmp"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// atOnce is how close together Nodes must vanish to set the brake.
	atOnce = time.Minute
	// forgetAfter is how long a Node that nobody asks about is remembered: it was
	// deleted, or is Ready again. It must outlast the controller's slowest pass.
	forgetAfter = 15 * time.Minute
	// maxBackoffFactor bounds how late a Node is removed once its evidence is there.
	maxBackoffFactor = 4
	// errorBackoffDivisor makes the first wait after an error short, so that one
	// blip doesn't delay a shutdown taint.
	errorBackoffDivisor = 6
	// recheckDivisor sets how often the direct check looks at an instance that the
	// provider misses, so that its Node still goes within a minute once it is gone.
	recheckDivisor = 2
	// stuckAfter is how long a Node may go without a working check before someone should look. It
	// outlasts the 10 minutes for which providers commonly cache a listing.
	stuckAfter = 15 * time.Minute
)

// A ledger remembers the Nodes that the provider last missed or failed on. It has
// no clock, lock or I/O.
type ledger struct {
	opts     Options
	entries  map[key]*entry
	vanished time.Time // the latest first miss
	sweptAt  time.Time
}

// A key is as much of a Node's identity as the provider's interface shows.
type key struct {
	uid              types.UID
	name, providerID string
}

func (k key) String() string { return cmp.Or(k.name, k.providerID) }

func keyOf(node *v1.Node) key { return key{node.UID, node.Name, node.Spec.ProviderID} }

// readinessChanged returns when the Node last became Ready or not, or zero.
func readinessChanged(node *v1.Node) time.Time {
	for _, c := range node.Status.Conditions {
		if c.Type == v1.NodeReady {
			return c.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

type entry struct {
	changed time.Time // the Node's last change of readiness
	seen    time.Time // when the controller last asked
	asked   time.Time // when the provider last answered
	next    time.Time // when the provider may be asked again
	delay   time.Duration
	why     error // of the last refusal or failure

	// foundAt is when the direct check last found an instance that the provider
	// misses. While it is set, missed is zero.
	foundAt               time.Time
	stopped, stoppedKnown bool
	// whileBusy is what the direct check saw while the provider was busy.
	whileBusy   checkResult
	whileBusyAt time.Time

	missed       time.Time // first; zero if the provider has only failed
	failingSince time.Time // since when the direct check has been failing, or zero
	graceEnds    time.Time
	holdEnds     time.Time // zero until there is evidence under the brake
	massLoss     bool      // it vanished with many others
	passed       bool      // the guard has let it go
}

// A step is what a visit has to do.
type step int

const (
	askProvider step = iota
	recheck          // the provider missed the instance lately, so ask only the direct check
	reuse            // the direct check found it a moment ago, so ask nobody
)

// A visit is one question about a Node.
type visit struct {
	key              key
	step             step
	created, changed time.Time
	began            time.Time

	// The rest is set only if the Node was missing when the visit began.
	entry  *entry
	braked bool
}

// open begins a visit, or refuses it without asking the provider.
func (l *ledger) open(node *v1.Node, now time.Time) (visit, *refusal) {
	v := visit{key: keyOf(node), created: node.CreationTimestamp.Time, changed: readinessChanged(node), began: now}
	l.sweep(now)
	e := l.entries[v.key]
	if e == nil {
		return v, nil
	}
	// A Node that has been Ready since was alive after it was missed.
	if !e.changed.Equal(v.changed) || now.Sub(e.seen) > forgetAfter {
		l.forget(v.key)
		return v, nil
	}
	e.seen = now
	if !e.foundAt.IsZero() && now.Before(e.next) {
		v.step = reuse
		if now.Sub(e.foundAt) >= l.opts.Backoff/recheckDivisor {
			v.step = recheck
		}
		return v, nil
	}
	// Once any Node vanishes, the brake must learn whether those that failed did too.
	uncounted := e.missed.IsZero() && l.vanished.After(e.asked)
	if now.Before(e.next) && !uncounted {
		return v, refuse(backoff, "not asking the provider again for %v: %w", left(now, e.next), e.why)
	}
	if !e.missed.IsZero() {
		v.entry, v.braked = e, l.braked(e, now)
	}
	return v, nil
}

// found records that the direct check sees an instance that the provider misses.
// The Node no longer counts toward the brake.
func (l *ledger) found(v *visit, now time.Time, stopped bool) *refusal {
	e := l.entryFor(v, now)
	e.foundAt, e.missed, e.failingSince, e.holdEnds, e.massLoss = now, time.Time{}, time.Time{}, time.Time{}, false
	if v.step == askProvider {
		e.stoppedKnown = false
		l.backOff(e, now, l.opts.Backoff)
	}
	if l.opts.CheckID != nil {
		e.stopped, e.stoppedKnown = stopped, true
	}
	return refuse(contradicted, "the provider misses its instance, but the direct check finds it")
}

// foundEntry returns the entry of a Node whose instance only the direct check sees, or nil.
func (l *ledger) foundEntry(node *v1.Node) *entry {
	if e := l.entries[keyOf(node)]; e != nil && !e.foundAt.IsZero() && e.changed.Equal(readinessChanged(node)) {
		return e
	}
	return nil
}

// missed records the provider's "doesn't exist", where the direct check agreed or
// failed with checkErr. Nil lets the Node go.
func (l *ledger) missed(v *visit, now time.Time, checkErr error) *refusal {
	e := l.entryFor(v, now)
	if e.missed.IsZero() {
		l.vanish(v, e, now)
		v.entry = nil
	}
	var r *refusal
	switch {
	case v.began.Before(e.graceEnds):
		r = refuse(grace, "the provider misses its instance, but it may be too new to be listed for another %v", left(now, e.graceEnds))
	case e != v.entry:
		// The controller must first ask about the other Nodes, or no brake could hold.
		r = refuse(unconfirmed, "the provider has missed its instance only once")
	case v.braked && v.began.Before(e.holdEnds):
		r = held(e, now)
	default:
		return l.decide(v, now, checkErr)
	}
	if checkErr != nil {
		r = refuse(r.reason, "%w, and the direct check failed: %w", r.why, checkErr)
	}
	return l.keep(e, now, r)
}

// decide ends a visit that has passed the grace, the first miss and the hold. Nil lets the Node go.
func (l *ledger) decide(v *visit, now time.Time, checkErr error) *refusal {
	e := v.entry
	if checkErr != nil {
		r := refuse(unconfirmed, "the provider misses its instance, but the direct check failed: %w", checkErr)
		e.failingSince = cmp.Or(e.failingSince, now)
		if now.Sub(e.failingSince) >= stuckAfter {
			r.reason = stuck
		}
		return l.keep(e, now, r)
	}
	e.failingSince = time.Time{}
	if (e.holdEnds.IsZero() || !v.braked) && l.braked(e, now) {
		// The hold starts with the evidence. If it started with the first miss, a long
		// throttle could use it up, and a wrong listing after that would pass at once.
		e.holdEnds = cmp.Or(e.holdEnds, now.Add(l.opts.Hold))
		return l.keep(e, now, held(e, now))
	}
	e.passed, e.next = true, time.Time{}
	if v.key.uid == "" {
		// The next question may be about a new Node with the same name. The entry
		// still counts toward the brake, for the others that vanished with it.
		e.changed = now
	}
	return nil
}

// failed records an error, which the caller gets unchanged.
func (l *ledger) failed(v *visit, now time.Time, err error) {
	e := l.entryFor(v, now)
	e.why, e.foundAt = err, time.Time{}
	l.backOff(e, now, l.opts.Backoff/errorBackoffDivisor)
}

func (l *ledger) forget(k key) { delete(l.entries, k) }

func (l *ledger) entryFor(v *visit, now time.Time) *entry {
	e := l.entries[v.key]
	if e == nil {
		e = &entry{changed: v.changed, seen: now}
		l.entries[v.key] = e
	}
	return e
}

// vanish notes a first miss. If BrakeAt Nodes have vanished within atOnce, it marks
// them as a mass loss.
func (l *ledger) vanish(v *visit, e *entry, now time.Time) {
	e.missed, e.foundAt, e.delay, l.vanished = now, time.Time{}, 0, now
	// All that is known of a Node without a plausible age is that it exists now.
	born := now
	if !v.created.IsZero() && v.created.Before(now) {
		born = v.created
	}
	e.graceEnds = born.Add(l.opts.Grace)

	var recent []*entry
	for _, other := range l.entries {
		if !other.missed.IsZero() && now.Sub(other.missed) <= atOnce {
			recent = append(recent, other)
			if len(recent) > l.opts.BrakeAt {
				break // The others were marked when the last of them vanished.
			}
		}
	}
	if len(recent) >= l.opts.BrakeAt {
		for _, other := range append(recent, e) {
			other.massLoss = true
		}
	}
}

// braked reports whether e is part of a mass loss that still stands, or went
// missing while such a loss is still held.
func (l *ledger) braked(e *entry, now time.Time) bool {
	n := 0
	for _, other := range l.entries {
		if other.massLoss && (e.massLoss || !other.passed) && now.Sub(other.seen) <= forgetAfter {
			n++
			if n >= l.opts.BrakeAt {
				return true
			}
		}
	}
	return false
}

func held(e *entry, now time.Time) *refusal {
	return refuse(brake, "many instances vanished at once, so the brake holds for another %v", left(now, e.holdEnds))
}

func (l *ledger) keep(e *entry, now time.Time, r *refusal) *refusal {
	e.why = r.why
	l.backOff(e, now, l.opts.Backoff)
	return r
}

// backOff sets when the provider is asked next. The wait doubles, but starts afresh
// at the end of the grace and of the hold, since new evidence is needed then.
func (l *ledger) backOff(e *entry, now time.Time, first time.Duration) {
	e.delay = min(max(2*e.delay, first), maxBackoffFactor*l.opts.Backoff)
	e.asked, e.next = now, now.Add(e.delay)
	for _, end := range []time.Time{e.graceEnds, e.holdEnds} {
		if end.After(now) && !end.After(e.next) {
			e.next, e.delay = slices.MaxFunc([]time.Time{end, e.missed.Add(l.opts.Backoff)}, time.Time.Compare), 0
		}
	}
}

func (l *ledger) sweep(now time.Time) {
	if now.Sub(l.sweptAt) < time.Minute {
		return
	}
	l.sweptAt = now
	maps.DeleteFunc(l.entries, func(_ key, e *entry) bool { return now.Sub(e.seen) > forgetAfter })
}
