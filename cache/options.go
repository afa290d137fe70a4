package cache

import (
	"cmp"
	"fmt"
	"time"
)

// Options tunes a [Cache]. The zero value works.
type Options struct {
	// TTL is how long a listing stays fresh after it completes, and a written
	// entry after it is written. The default is one minute.
	TTL time.Duration

	// Interval spaces listings out: one may start per Interval, and a quiet
	// cache saves up one more, so that keys missed during a listing get their
	// answer from the next without delay. It can't exceed TTL. The default is
	// 5 seconds, or TTL if that is shorter.
	Interval time.Duration

	// Timeout bounds one listing. The default is one minute.
	Timeout time.Duration

	// Lag is how long the API may take to show a write in its listings. For that
	// long, no listing undoes a [Cache.Set] or a [Cache.Delete]. The default is 5
	// minutes. For an API whose listings are never behind, set a nanosecond.
	Lag time.Duration

	// MaxMissed is how many missed keys are remembered. Past it a random one
	// is forgotten, and needs another listing to become Absent. The default is
	// 10,000.
	MaxMissed int
}

func (o Options) withDefaults() (Options, error) {
	if o.TTL < 0 || o.Interval < 0 || o.Timeout < 0 || o.Lag < 0 || o.MaxMissed < 0 {
		return o, fmt.Errorf("cache: options can't be negative: %+v", o)
	}
	o.TTL = cmp.Or(o.TTL, time.Minute)
	o.Interval = cmp.Or(o.Interval, min(5*time.Second, o.TTL))
	o.Timeout = cmp.Or(o.Timeout, time.Minute)
	o.Lag = cmp.Or(o.Lag, 5*time.Minute)
	o.MaxMissed = cmp.Or(o.MaxMissed, 10_000)
	if o.Interval > o.TTL {
		return o, fmt.Errorf("cache: Interval (%v) exceeds TTL (%v), so entries would expire before they may be refreshed", o.Interval, o.TTL)
	}
	return o, nil
}

// A ReadOption changes one call of [Cache.Get] or [Cache.List].
type ReadOption struct {
	noWait bool
	maxAge time.Duration
}

// NoWait makes a read return at once. If it needs a listing, one starts in the
// background and the read fails with [ErrPending].
func NoWait() ReadOption { return ReadOption{noWait: true} }

// AllowStale lets a read return expired entries up to maxAge old, at once,
// while a listing starts in the background. It never extends an [Absent].
func AllowStale(maxAge time.Duration) ReadOption { return ReadOption{maxAge: maxAge} }

func merge(opts []ReadOption) (all ReadOption) {
	for _, o := range opts {
		all.noWait = all.noWait || o.noWait
		all.maxAge = max(all.maxAge, o.maxAge)
	}
	return all
}
