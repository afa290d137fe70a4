package cache

import (
	"time"

	"github.com/headway/headway"
)

const (
	// maxBackoff keeps a long outage from delaying recovery by as long again.
	maxBackoff = time.Minute
	// maxThrottle keeps one absurd Retry-After from ending all listings.
	maxThrottle = time.Hour
)

// pace decides when a listing may begin.
type pace struct {
	interval time.Duration
	next     time.Time
	backoff  time.Duration
	failure  error // of the last listing
}

// take reports whether a listing may begin now, and counts it if so. It is a
// token bucket of two.
func (p *pace) take(now time.Time) bool {
	if now.Before(p.next) {
		return false
	}
	p.next = now.Add(max(p.next.Add(p.interval).Sub(now), 0))
	return true
}

func (p *pace) succeeded() { p.backoff, p.failure = 0, nil }

func (p *pace) failed(now time.Time, err error) {
	p.failure = err
	p.backoff = max(p.interval, min(2*p.backoff, maxBackoff))
	wait := p.backoff
	if until, ok := headway.Throttled(err); ok {
		wait = max(wait, min(until.Sub(now), maxThrottle))
	}
	p.next = now.Add(max(wait, p.next.Sub(now)))
}
