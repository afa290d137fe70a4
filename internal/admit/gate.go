package admit

import (
	"time"

	"golang.org/x/time/rate"
)

// Never is when a gate opens if it waits for an event and not for the clock.
var Never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// A Gate is a condition, other than a seat, for sending a request.
type Gate interface {
	// Opens returns when one request may pass. The gate is open if that is
	// not after now. It must change nothing.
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
	// opens is when the bucket next has a token, and seen is its own clock, which
	// must not run backwards.
	opens, seen time.Time
	awaited     bool // a waiter was told to come back at opens
}

// makeUp is how late a waiter can be and still be charged at the time it was given.
// client-go reserves ahead, so a busy process loses nothing to late timers, and
// with a small burst we would otherwise be slower than it.
const makeUp = 100 * time.Millisecond

// NewRate returns a full bucket.
func NewRate(name string, perSecond float64, burst int) *Rate {
	return &Rate{Name: name, bucket: rate.NewLimiter(rate.Limit(perSecond), burst)}
}

// Set changes the rate, and keeps what was spent.
func (r *Rate) Set(now time.Time, perSecond float64, burst int) {
	if r.bucket.Limit() == rate.Limit(perSecond) && r.bucket.Burst() == burst {
		return
	}
	r.bucket.SetLimitAt(now, rate.Limit(perSecond))
	r.bucket.SetBurstAt(now, burst)
	r.awaited = false
	r.advance(now)
}

func (r *Rate) advance(to time.Time) {
	const year = 365 * 24 * 3600 // keeps a tiny rate from overflowing a Duration
	r.opens, r.seen = to, to
	if missing := 1 - r.bucket.TokensAt(to); missing > 0 {
		seconds := min(missing/float64(r.bucket.Limit()), year)
		r.opens = to.Add(time.Duration(seconds*float64(time.Second)) + 1)
	}
}

// Opens implements Gate.
func (r *Rate) Opens(time.Time) time.Time { return r.opens }

// Pass implements Gate.
func (r *Rate) Pass(now time.Time) {
	at := now
	if r.awaited && r.opens.After(r.seen) && r.opens.Before(now) && now.Sub(r.opens) <= makeUp {
		at = r.opens
	}
	r.bucket.AllowN(at, 1)
	r.advance(at)
	r.awaited = at.Before(now) // The next one may be late too.
}

// Owe charges the bucket for a request that didn't wait for its token.
func (r *Rate) Owe(now time.Time) {
	r.bucket.ReserveN(now, 1)
	r.advance(now)
}

// PerSecond returns the rate.
func (r *Rate) PerSecond() float64 { return float64(r.bucket.Limit()) }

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
