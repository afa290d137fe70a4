package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/headway/headway/internal/english"
	"github.com/headway/headway/internal/retry"
)

type writeKey struct{ key, host, user, verb, url string }

// writes orders the latest-wins writes to one object.
type writes struct {
	key writeKey
	// current is waiting or in flight. next, if any, waits for it to land.
	current, next *call
}

// joinWrites places a latest-wins write behind or in place of an earlier one, and
// reports whether it did.
func (h *host) joinWrites(now time.Time, c *call) bool {
	if !c.choices.Supersede || c.req.Overwrites == nil {
		return false
	}
	key := writeKey{c.choices.Key, c.req.Host, c.req.User, c.req.Verb, c.req.Overwrites.String()}
	w := h.engine.writes[key]
	if w == nil {
		c.writes = &writes{key: key, current: c}
		h.engine.writes[key] = c.writes
		return false
	}
	if w.next != nil {
		h.finish(now, w.next, ErrSuperseded)
	}
	c.writes, w.next = w, c
	h.move(now, c, parked)
	if old := w.current; old.waits() {
		// Taking its place keeps a steady stream of writes from never being sent.
		c.waiter.Arrival = old.waiter.Arrival
		h.supersede(now, old)
	}
	return true
}

// supersede ends a write that a newer one replaces. One that the server may have applied
// gets its last answer, since ErrSuperseded says that it wasn't.
func (h *host) supersede(now time.Time, c *call) {
	if c.rest != nil && c.mayHaveHappened {
		h.finish(now, c, gaveUp(now, c, "a newer write replaced it"))
		return
	}
	h.finish(now, c, ErrSuperseded)
}

// leaveWrites lets the write after c go, but no sooner than the server asked of c.
func (h *host) leaveWrites(now time.Time, c *call) {
	switch w := c.writes; {
	case w == nil:
	case w.next == c:
		w.next = nil
	case w.next == nil:
		delete(h.engine.writes, w.key)
	default:
		w.current, w.next = w.next, nil
		h.inheritRest(now, w.current, cmp.Or(c.rest, &rest{}))
	}
}

// inheritRest has c take over the wait of an earlier write, as far as its own patience
// goes. Otherwise a stream of writes would never back off.
func (h *host) inheritRest(now time.Time, c *call, old *rest) {
	c.rest = &rest{notBefore: old.notBefore}
	asked, chance := max(c.notBefore.Sub(now), 0), h.engine.options.Chance()
	wait := max(old.restUntil.Sub(now), asked)
	if old.restUntil.Before(old.notBefore) {
		wait = retry.Wait(asked, 0, chance) // It ended before it drew its jitter.
	}
	if end := earlier(c.deadline, c.giveUpAt(now)); !end.IsZero() && end.Sub(now) > asked && end.Sub(now) <= wait {
		wait = retry.Early(asked, end.Sub(now), chance)
	}

	story := fmt.Sprintf("the server asked an earlier write to the same object to stay away for another %v", english.Brief(asked))
	switch {
	case asked > 0 && !c.deadline.IsZero() && !c.deadline.After(c.notBefore) && !waitsItOut(c):
		h.refusePaused(now, c, c.notBefore, context.DeadlineExceeded, story+", which outlasts the deadline")
	case asked > h.patience(c) || asked > 0 && c.choices.FailFast:
		h.refusePaused(now, c, c.notBefore, nil, story)
	case wait > 0 && !c.choices.FailFast:
		c.restUntil = now.Add(wait)
		h.move(now, c, resting)
		c.signal()
	default:
		h.enqueue(now, c, true)
		c.signal()
	}
}
