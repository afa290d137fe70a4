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
	deep             bool
	samples          mean
}

func (d *dip) active() bool { return !d.end.IsZero() }

// due reports whether one of the instants that all processes share just passed.
func (d *dip) due(now time.Time, latency float64) bool {
	if now.Before(d.next) {
		return false
	}
	onTime := now.Sub(d.next) < max(seconds(latency), dipPeriod/4)
	period := dipPeriod
	for period < dipSpacing*seconds(latency) && period < time.Minute {
		period *= 2
	}
	// Added to now, so that it keeps the monotonic clock.
	d.next = now.Add(now.Truncate(period).Add(period).Sub(now.Round(0)))
	return onTime
}

func (d *dip) start(now time.Time, latency, unqueued float64) {
	trip, depth := seconds(latency), dipDepth
	if d.deep {
		depth = deepDipDepth
	}
	*d = dip{
		next: d.next,
		from: now.Add(trip), until: now.Add(2 * trip), end: now.Add(3 * trip),
		seats: max(int(depth*unqueued), minDipSeats),
	}
}

// observe returns the measured latency once the dip is over.
func (d *dip) observe(s Sample, latency, estimate float64) (base float64, ok bool) {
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
	d.deep = math.Abs(base-estimate) > estimate*(1-dipDepth)/2
	return base, true
}
