package nodeguard

import (
	"cmp"
	"maps"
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

type entry struct {
	changed time.Time // the Node's last change of readiness
	seen    time.Time // when the controller last asked
	asked   time.Time // when the provider last answered
	next    time.Time // when the provider may be asked again
	delay   time.Duration
	why     error // of the last refusal or failure

	missed    time.Time // first; zero if the provider has only failed
	graceEnds time.Time
	holdEnds  time.Time // zero until there is evidence under the brake
	crowd     bool      // it vanished with many others
	passed    bool
}

// A visit is one question about a Node.
type visit struct {
	key              key
	created, changed time.Time
	began            time.Time
	entry            *entry    // nil if the Node wasn't missing when the visit began
	since            time.Time // evidence must be newer than this
	braked           bool
}

// open begins a visit, or refuses it without asking the provider.
func (l *ledger) open(node *v1.Node, now time.Time) (visit, *refusal) {
	v := visit{key: key{node.UID, node.Name, node.Spec.ProviderID}, created: node.CreationTimestamp.Time, began: now}
	for _, c := range node.Status.Conditions {
		if c.Type == v1.NodeReady {
			v.changed = c.LastTransitionTime.Time
		}
	}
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
	// Once any Node vanishes, the brake must learn whether those that failed did too.
	uncounted := e.missed.IsZero() && l.vanished.After(e.asked)
	if now.Before(e.next) && !uncounted {
		return v, refuse(backoff, "not asking the provider again for %v: %w", left(now, e.next), e.why)
	}
	if !e.missed.IsZero() {
		v.entry, v.since, v.braked = e, latest(e.missed, e.graceEnds), l.braked(e, now)
		if v.braked {
			v.since = latest(v.since, e.holdEnds)
		}
	}
	return v, nil
}

// missed takes in "doesn't exist". Nil means that it is now up to the evidence.
func (l *ledger) missed(v *visit, now time.Time) *refusal {
	e := l.entryFor(v, now)
	if e.missed.IsZero() {
		l.vanish(v, e, now)
	}
	switch {
	case v.began.Before(e.graceEnds):
		return l.keep(e, now, refuse(grace, "the provider misses its instance, but it may be too new to be listed for another %v", left(now, e.graceEnds)))
	case e != v.entry:
		// The controller must first ask about the other Nodes, or no brake could hold.
		return l.keep(e, now, refuse(unconfirmed, "the provider has missed its instance only once"))
	case v.braked && v.began.Before(e.holdEnds):
		return l.hold(e, now)
	default:
		return nil
	}
}

// decide ends a visit with the verdict on the evidence. Nil lets the Node go.
func (l *ledger) decide(v *visit, now time.Time, doubt *refusal) *refusal {
	e := v.entry
	switch {
	case l.entries[v.key] != e:
		return refuse(contradicted, "the provider found its instance in the meantime")
	case doubt != nil:
		if doubt.reason == contradicted {
			e.holdEnds = time.Time{}
		}
		return l.keep(e, now, doubt)
	case (e.holdEnds.IsZero() || !v.braked) && l.braked(e, now):
		// Counted from the first miss, the hold could pass during a throttle, and
		// leave nothing for a wrong listing after it.
		e.holdEnds = cmp.Or(e.holdEnds, now.Add(l.opts.Hold))
		return l.hold(e, now)
	}
	e.passed, e.next = true, time.Time{}
	if v.key.uid == "" {
		// The next question may be about a new Node with the same name. The entry
		// still counts toward the brake, for the rest of its crowd.
		e.changed = now
	}
	return nil
}

// failed takes in an error, which the caller gets unchanged.
func (l *ledger) failed(v *visit, now time.Time, err error) {
	e := l.entryFor(v, now)
	e.why = err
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

// vanish notes a first miss, and marks a crowd.
func (l *ledger) vanish(v *visit, e *entry, now time.Time) {
	e.missed, e.delay, l.vanished = now, 0, now
	// All that is known of a Node without a plausible age is that it exists now.
	born := now
	if !v.created.IsZero() && v.created.Before(now) {
		born = v.created
	}
	e.graceEnds = born.Add(l.opts.Grace)

	var recent []*entry
	for _, other := range l.entries {
		if !other.missed.IsZero() && now.Sub(other.missed) <= atOnce {
			if recent = append(recent, other); len(recent) > l.opts.BrakeAt {
				break // The others were marked when the last of them vanished.
			}
		}
	}
	if len(recent) >= l.opts.BrakeAt {
		for _, other := range append(recent, e) {
			other.crowd = true
		}
	}
}

// braked reports whether e is one of a crowd that has not come back, or went
// missing while such a crowd is still held.
func (l *ledger) braked(e *entry, now time.Time) bool {
	n := 0
	for _, other := range l.entries {
		if other.crowd && (e.crowd || !other.passed) && now.Sub(other.seen) <= forgetAfter {
			if n++; n >= l.opts.BrakeAt {
				return true
			}
		}
	}
	return false
}

func (l *ledger) hold(e *entry, now time.Time) *refusal {
	return l.keep(e, now, refuse(brake, "many instances vanished at once, so the brake holds for another %v", left(now, e.holdEnds)))
}

func (l *ledger) keep(e *entry, now time.Time, r *refusal) *refusal {
	e.why = r.why
	l.backOff(e, now, l.opts.Backoff)
	return r
}

// backOff sets the next question. One falls at the end of the grace and of the
// hold, where the doubling starts again, since fresh evidence is needed then.
func (l *ledger) backOff(e *entry, now time.Time, first time.Duration) {
	e.delay = min(max(2*e.delay, first), maxBackoffFactor*l.opts.Backoff)
	e.asked, e.next = now, now.Add(e.delay)
	for _, end := range []time.Time{e.graceEnds, e.holdEnds} {
		if end.After(now) && !end.After(e.next) {
			e.next, e.delay = latest(end, e.missed.Add(l.opts.Backoff)), 0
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

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
