package limit

import (
	"cmp"
	"time"
)

const (
	// lateLease is the latency of a renewal at which a client starts to yield to others.
	lateLease = 750 * time.Millisecond
	// firstRenewal is how long after its start a leader has sent a renewal, by default.
	firstRenewal = 2500 * time.Millisecond
)

// Renewing records that a leader's lease was sent.
func (c *Controller) Renewing(now time.Time) { c.renewingAt = now }

// Renewed records how long a leader's lease took, in whichever lane.
func (c *Controller) Renewed(now time.Time, latency time.Duration) {
	c.leaseBefore, c.lease, c.leaseAt, c.renewingAt = c.lease, latency, now, time.Time{}
	c.bestLease = min(cmp.Or(c.bestLease, latency), latency)
	c.reconsider(now)
}

// leasesQueue reports whether renewals are late, or have slowed by more than the target.
func (c *Controller) leasesQueue(now time.Time) bool {
	return c.leaseLatency(now) >= min(cmp.Or(c.bestLease, lateLease)+c.settings.Target, lateLease)
}

// leaseLatency returns the latest renewal's, or 0. A client that has only just started
// goes by its quickest answer.
func (c *Controller) leaseLatency(now time.Time) time.Duration {
	var pending time.Duration
	if !c.renewingAt.IsZero() {
		pending = max(now.Sub(c.renewingAt), 1)
	}
	switch {
	case now.Sub(c.leaseAt) < memory:
		return max(c.lease, pending)
	case now.Sub(c.bornAt) < firstRenewal || pending > 0:
		return max(c.nearest, pending)
	default:
		return 0
	}
}
