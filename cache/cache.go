package cache

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"
)

// A Cache holds the latest complete listing of an API, plus the caller's own
// writes. It is safe for concurrent use. Values are shared between callers, who
// must not change what they point to.
type Cache[K comparable, V any] struct {
	list func(context.Context) (map[K]V, error)
	opts Options

	mu      sync.RWMutex
	entries map[K]V
	writes  map[K]write // that a listing may still lag behind
	sweptAt time.Time   // when writes was last swept
	missed  misses[K]
	begun   uint64 // listings so far
	last    listing
	running *refresh
	pace    pace
}

// listing describes a complete listing. They are numbered from 1 as they begin.
type listing struct {
	number         uint64
	began, expires time.Time
}

// New returns an empty Cache. It doesn't call list until the first read.
//
// list must return every entry, or an error if any page or part failed. Its
// context has the values of the caller that started it, without that caller's
// cancellation, and ends after [Options.Timeout]. No other listing starts until
// it returns. The Cache copies the map.
func New[K comparable, V any](list func(context.Context) (map[K]V, error), opts Options) (*Cache[K, V], error) {
	if list == nil {
		return nil, errors.New("cache: the list function is nil")
	}
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	return &Cache[K, V]{
		list:    list,
		opts:    opts,
		entries: map[K]V{},
		writes:  map[K]write{},
		missed:  misses[K]{limit: opts.MaxMissed, byKey: map[K]miss{}},
		pace:    pace{interval: opts.Interval},
	}, nil
}

// Get looks key up. The error is non-nil exactly when the state is [Unknown].
//
// Without a fresh answer, Get joins the running listing or starts one, and
// waits for two at most. It never waits for a listing to become due: it returns
// [ErrPending], or the last listing's error if that failed. Cancelling ctx ends
// the wait and leaves the listing running for others.
func (c *Cache[K, V]) Get(ctx context.Context, key K, opts ...ReadOption) (Result[V], error) {
	c.mu.RLock()
	asked := time.Now()
	res := c.lookupLocked(key, asked, asked)
	c.mu.RUnlock()
	if res.State != Unknown && !res.Stale {
		return res, nil
	}

	opt := merge(opts)
	c.mu.Lock()
	defer c.mu.Unlock()
	for waits := 0; ; waits++ {
		res := c.lookupLocked(key, asked, time.Now())
		if res.State != Unknown && !res.Stale {
			return res, nil
		}
		lagging := c.laggingLocked(key, asked)
		if res.Stale && res.Age <= opt.maxAge {
			if !lagging {
				c.startLocked(ctx)
			}
			return res, nil
		}
		c.missed.add(key, c.begun)
		if lagging {
			return Result[V]{}, errLagging
		}
		// The first listing may have begun before the miss. The second can't.
		if waits == 2 {
			return Result[V]{}, ErrPending
		}
		if err := c.awaitLocked(ctx, opt); err != nil {
			return Result[V]{}, err
		}
	}
}

// lookupLocked judges freshness as of asked, so that a listing which a caller
// waited for can't expire before that caller wakes.
func (c *Cache[K, V]) lookupLocked(key K, asked, now time.Time) Result[V] {
	since, expires := c.last.began, c.last.expires
	if value, ok := c.entries[key]; ok {
		if w, ok := c.writes[key]; ok && !w.listed {
			since, expires = w.at, w.at.Add(c.opts.TTL)
		}
		return Result[V]{State: Found, Value: value, Age: now.Sub(since), Stale: !asked.Before(expires)}
	}
	if c.missed.predate(key, c.last) && asked.Before(expires) {
		return Result[V]{State: Absent, Age: now.Sub(since)}
	}
	return Result[V]{}
}

// List returns a copy of all entries and the age of the listing behind them. It
// waits as [Cache.Get] does. A key that isn't in the map may have been created
// since: only Get can say that it is absent. Where the listing disagrees with a
// recent Set or Delete, the map follows the write.
func (c *Cache[K, V]) List(ctx context.Context, opts ...ReadOption) (map[K]V, time.Duration, error) {
	opt := merge(opts)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch now := time.Now(); {
	case now.Before(c.last.expires):
	case c.last.number > 0 && now.Sub(c.last.began) <= opt.maxAge:
		c.startLocked(ctx)
	default:
		if err := c.awaitLocked(ctx, opt); err != nil {
			return nil, 0, err
		}
	}
	return maps.Clone(c.entries), time.Since(c.last.began), nil
}

// Age returns the time since the latest complete listing began, and false if
// there has been none. It never starts a listing.
func (c *Cache[K, V]) Age() (time.Duration, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.last.number == 0 {
		return 0, false
	}
	return time.Since(c.last.began), true
}
