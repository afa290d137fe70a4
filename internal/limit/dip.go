package limit

import (
	"math"
	"time"
)

const (
	// dipPeriod is the shortest time between dips, and so about the longest that
	// a wrong unloaded latency holds a limit down.
	dipPeriod = 2 * time.Second
	// dipSpacing is the fewest round trips between dips, which bounds their cost
	// on a slow server.
	dipSpacing = 8
	// dipDepth is the part of the estimated queue-free load that a dip keeps. It
	// is under one so that an estimate that is too high corrects itself.
	dipDepth = 0.75
	// deepDipDepth follows a dip that found the estimate wrong. A client that
	// started on a busy server would otherwise take a minute to correct it.
	deepDipDepth = 0.25
	// unmoved is the part of its latency that must outlast a dip for the estimate
	// to rise. If sending less helped, what is left may be a queue too, and
	// clients that took it for the server's speed would drive each other up.
	unmoved = 0.75
	// minDipSeats keeps enough answers coming to measure.
	minDipSeats = 2
)

// A dip measures the unloaded latency again. For one round trip it lets the
// server's queue drain, for a second it samples, and in a third it waits for the
// slower samples.
type dip struct {
	next             time.Time
	from, until, end time.Time
	seats            int
	before           float64 // the latency when it began
	doubt            bool    // the last dip changed the estimate
	samples          mean
}

func (d *dip) active() bool { return !d.end.IsZero() }

// due reports whether one of the instants that all processes share just passed.
func (d *dip) due(now time.Time, latency float64) bool {
	if now.Before(d.next) {
		return false
	}
	tick := now.Truncate(dipPeriod)
	late := now.Round(0).Sub(tick)
	d.next = now.Add(dipPeriod - late) // Added to now, so that it keeps the monotonic clock.
	period := dipPeriod
	for period < dipSpacing*seconds(latency) && period < time.Minute {
		period *= 2
	}
	return late < max(seconds(latency), dipPeriod/4) && tick.Truncate(period).Equal(tick)
}

// start begins a dip at the given latency. unqueued is the load that, by the
// present estimate, would leave no queue.
func (d *dip) start(now time.Time, latency, unqueued float64) {
	trip, depth := seconds(latency), dipDepth
	if d.doubt {
		depth = deepDipDepth
	}
	*d = dip{
		next: d.next, before: latency,
		from: now.Add(trip), until: now.Add(2 * trip), end: now.Add(3 * trip),
		seats: max(int(depth*unqueued), minDipSeats),
	}
}

// observe returns the new estimate of the unloaded latency once the dip is over.
func (d *dip) observe(s Sample, latency, estimate, target float64) (base float64, ok bool) {
	if !d.active() {
		return 0, false
	}
	if !s.Sent.Before(d.from) && s.Sent.Before(d.until) {
		d.samples.add(latency)
	}
	if s.Answered.Before(d.end) {
		return 0, false
	}
	d.end = time.Time{}
	if d.samples.n == 0 {
		return 0, false
	}
	base = max(d.samples.value(), 1e-9)
	// Up to the target it may always rise, so that such clients agree on it.
	if base > max(estimate, target) && base < unmoved*d.before {
		return estimate, true
	}
	d.doubt = math.Abs(base-estimate) > estimate*(1-dipDepth)/2
	return base, true
}
