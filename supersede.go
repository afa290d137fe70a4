package headway

import "time"

type writeKey struct{ key, host, verb, url string }

// writes orders the latest-wins writes to one object.
type writes struct {
	key writeKey
	// current is waiting or in flight. next, if any, waits for it to land.
	current, next *call
}

// joinWritesLocked places a latest-wins write behind or in place of an earlier
// one, and reports whether it did.
func (c *call) joinWritesLocked(now time.Time) bool {
	if !c.wishes.supersede || c.req.Overwrites == nil {
		return false
	}
	key := writeKey{c.wishes.key, c.req.Host, c.req.Verb, c.req.Overwrites.String()}
	w := c.pacer.writes[key]
	if w == nil {
		c.writes = &writes{key: key, current: c}
		c.pacer.writes[key] = c.writes
		return false
	}
	if w.next != nil {
		w.next.finishLocked(now, ErrSuperseded)
	}
	c.writes, w.next = w, c
	c.moveLocked(now, parked)
	if old := w.current; old.waits() {
		// Taking its place keeps a steady stream of writes from never being sent.
		c.waiter.Arrival = old.waiter.Arrival
		old.finishLocked(now, ErrSuperseded)
	}
	return true
}

// yieldToNewerLocked ends a write that was turned away if a newer one is waiting.
func (c *call) yieldToNewerLocked(now time.Time) bool {
	if c.writes == nil || c.writes.next == nil {
		return false
	}
	c.writes.next.waiter.Arrival = c.waiter.Arrival
	c.finishLocked(now, ErrSuperseded)
	return true
}

// leaveWritesLocked lets the next write go, but no sooner than the server asked of this one.
func (c *call) leaveWritesLocked(now time.Time) {
	w := c.writes
	switch {
	case w == nil:
	case w.next == c:
		w.next = nil
	case w.next == nil:
		delete(c.pacer.writes, w.key)
	default:
		next := w.next
		w.current, w.next = next, nil
		next.notBefore, next.restUntil = c.notBefore, c.notBefore
		if c.restUntil.After(next.restUntil) {
			next.restUntil = c.restUntil
		}
		if next.restUntil.After(now) && next.restUntil.Sub(now) <= next.pacer.policy.MaxPause {
			next.moveLocked(now, resting)
			next.signal()
		} else {
			next.queueLocked(now, true)
		}
	}
}
