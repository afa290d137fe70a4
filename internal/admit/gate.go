package admit

import (
	"time"

	"golang.org/x/time/rate"
)

// Never is when a gate opens if it waits for an event and not for the clock.
var Never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// A Gate is a condition, other than a seat, for sending a request.
type Gate interface {
	// Opens returns when one request may pass. The gate is open if that is not after now.
	Opens(now time.Time) time.Time
	// Pass records that a request passed.
	Pass(now time.Time)
	// String says what a request that waits here is waiting for.
	String() string
}

// A Rate is a Gate that is a token bucket.
type Rate struct {
	Name   string
	bucket *rate.Limiter
	// promised is when a waiter was last told that the gate would open, and seen
	// is the bucket's own clock, which must not run backwards.
	promised, seen time.Time
}

// makeUp is how late a waiter can be and still be charged at the promised time.
// client-go reserves ahead, so a busy process loses nothing to late timers, and
// with a small burst we would otherwise be slower than it.
const makeUp = 100 * time.Millisecond

// NewRate returns a full bucket.
func NewRate(name string, perSecond float64, burst int) *Rate {
	return &Rate{Name: name, bucket: rate.NewLimiter(rate.Limit(perSecond), burst)}
}

// Set changes the rate, and keeps what was spent.
func (r *Rate) Set(now time.Time, perSecond float64, burst int) {
	r.promised, r.seen = time.Time{}, now
	r.bucket.SetLimitAt(now, rate.Limit(perSecond))
	r.bucket.SetBurstAt(now, burst)
}

// Opens implements Gate.
func (r *Rate) Opens(now time.Time) time.Time {
	missing := 1 - r.bucket.TokensAt(now)
	if missing <= 0 {
		return now
	}
	r.promised = r.refilled(now, missing)
	return r.promised
}

func (r *Rate) refilled(now time.Time, missing float64) time.Time {
	const year = 365 * 24 * 3600 // keeps a tiny rate from overflowing a Duration
	seconds := min(missing/float64(r.bucket.Limit()), year)
	return now.Add(time.Duration(seconds*float64(time.Second)) + 1)
}

// Pass implements Gate.
func (r *Rate) Pass(now time.Time) {
	at := now
	if r.promised.After(r.seen) && r.promised.Before(now) && now.Sub(r.promised) <= makeUp {
		at = r.promised
	}
	r.bucket.AllowN(at, 1)
	r.promised, r.seen = time.Time{}, at
	if missing := 1 - r.bucket.TokensAt(at); at.Before(now) && missing > 0 {
		r.promised = r.refilled(at, missing) // The next one may be late too.
	}
}

// Full reports whether a new bucket would behave the same.
func (r *Rate) Full(now time.Time) bool { return r.bucket.TokensAt(now) >= float64(r.bucket.Burst()) }

func (r *Rate) String() string { return r.Name }

// A Cap is a Gate that bounds the requests in flight. Releasing a Seat frees its place.
type Cap struct {
	Name     string
	Max      int
	inFlight int
}

// Opens implements Gate.
func (c *Cap) Opens(now time.Time) time.Time {
	if c.inFlight < c.Max {
		return now
	}
	return Never
}

// Pass implements Gate.
func (c *Cap) Pass(time.Time) { c.inFlight++ }

// Idle reports whether nothing is in flight.
func (c *Cap) Idle() bool { return c.inFlight == 0 }

func (c *Cap) String() string { return c.Name }
