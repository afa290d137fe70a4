package cache

import (
	"fmt"
	"maps"
	"reflect"
	"time"
)

var errLagging = fmt.Errorf("%w: the last one disagrees with a recent Set or Delete, and may be behind", ErrPending)

// A write is a Set or a Delete. The value of a Set is in the Cache's entries.
type write struct {
	at      time.Time
	begun   uint64 // listings before it
	deleted bool
	listed  bool // the latest listing agrees
}

// Set records a value that the caller has just created, changed or read directly.
//
// For [Options.Lag], a listing that lacks the key or has another value, as
// reflect.DeepEqual judges, may just be behind. The key is then [Found] with this
// value for [Options.TTL], and [Unknown] after that. A later listing is believed.
func (c *Cache[K, V]) Set(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if key != key { // A NaN could never be found or forgotten.
		return
	}
	c.entries[key] = value
	c.writes[key] = write{at: time.Now(), begun: c.begun}
	c.missed.remove(key)
}

// Delete records that the caller has deleted key. It is [Unknown] until a later
// listing lacks it. A listing that has it is believed only after [Options.Lag], so
// use [Cache.Refresh] for an entry that is merely out of date.
func (c *Cache[K, V]) Delete(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if key != key {
		return
	}
	now := time.Now()
	c.sweepLocked(now)
	delete(c.entries, key)
	c.writes[key] = write{at: now, begun: c.begun, deleted: true}
	c.missed.restart(key, c.begun)
}

// keepWritesLocked puts the writes that l may lag behind into its entries, and
// forgets the others.
func (c *Cache[K, V]) keepWritesLocked(entries map[K]V, l listing) {
	maps.DeleteFunc(c.writes, func(_ K, w write) bool { return l.began.Sub(w.at) >= c.opts.Lag })
	for key, w := range c.writes {
		value, found := entries[key]
		if w.deleted {
			w.listed = !found
			if found {
				delete(entries, key)
				c.missed.restart(key, c.begun) // This listing must not make it Absent.
			}
		} else {
			w.listed = found && reflect.DeepEqual(value, c.entries[key])
			entries[key] = c.entries[key]
		}
		c.writes[key] = w
	}
}

// laggingLocked reports whether the last listing disagrees with a write of key, and
// it is too soon to try another. The wait is the write's age at that listing, so it
// doubles each time, and ends with the TTL or the Lag at the latest.
func (c *Cache[K, V]) laggingLocked(key K, now time.Time) bool {
	w, ok := c.writes[key]
	if !ok || w.listed || c.last.number <= w.begun {
		return false
	}
	return now.Sub(c.last.began) < c.last.began.Sub(w.at) && now.Before(c.last.expires) && now.Sub(w.at) < c.opts.Lag
}

// sweepLocked forgets old deletions, which would pile up while nothing is listed.
func (c *Cache[K, V]) sweepLocked(now time.Time) {
	if now.Sub(c.sweptAt) < max(c.opts.Lag, time.Minute) {
		return
	}
	c.sweptAt = now
	nextListing := now
	if c.running != nil {
		nextListing = c.running.began
	}
	maps.DeleteFunc(c.writes, func(_ K, w write) bool { return w.deleted && nextListing.Sub(w.at) >= c.opts.Lag })
}
