package limit

import "time"

const (
	// It takes loneSample rejections of lone requests to conclude that rejections
	// are not our doing, or spreadSample that go on while the limit halves, or
	// longSample that each came after a cut and a calm round trip.
	loneSample, spreadSample, longSample = 3, 5, 8
	// maxTolerance bounds the rejections put down to others, for each request
	// served, so that a server in real trouble is still spared.
	maxTolerance = 0.5
	// noiseSlack lets chance bunch that many rejections without a cut.
	noiseSlack = 4
	// noiseMemory makes the measurement expire, since a gateway may have been mended.
	noiseMemory = time.Minute
	// A tolerance is dropped if, in one reviewPeriod, at least minExceeded rejections
	// and one in exceededOneIn went past it: they grow with our load, so they are a
	// wall's. Clients that cause each other's rejections must all stop at once, or
	// each measures the others again, so the periods follow the wall clock.
	reviewPeriod               = 4 * time.Second
	minExceeded, exceededOneIn = 2, 10
)

// noise tells rejections that sending less would avoid from those that it would
// not: a flaky gateway's, or a neighbour's. Without it they would pin the limit
// at one.
type noise struct {
	// The rejections that came although we were under the wall, the most in
	// flight at any of them, and all answers since the first.
	surprises, top, servedSince, rejectedSince int

	tolerance float64 // rejections to expect for each request served
	debt      float64 // rejections beyond those
	since     time.Time

	// The start of the period under review, its rejections, and those not tolerated.
	period         time.Time
	seen, exceeded int
}

func (n *noise) known() bool { return n.tolerance > 0 }

func (n *noise) served(now time.Time) {
	if now.Sub(n.since) > noiseMemory {
		*n = noise{}
	}
	if n.known() {
		n.review(now)
	}
	n.servedSince++
	n.debt = max(n.debt-n.tolerance, 0)
}

func (n *noise) review(now time.Time) {
	switch period := now.Truncate(reviewPeriod); {
	case period.Equal(n.period):
	case n.exceeded >= minExceeded && n.exceeded*exceededOneIn >= n.seen:
		*n = noise{}
	default:
		n.period, n.seen, n.exceeded = period, 0, 0
	}
}

// explains reports whether a rejection would have come anyway.
func (n *noise) explains() bool {
	if !n.known() {
		n.rejectedSince++
		return false
	}
	n.debt = min(n.debt+1, noiseSlack+1)
	if n.seen++; n.debt > noiseSlack {
		n.exceeded++
	}
	return n.debt <= noiseSlack
}

// surprised records a rejection that came under the wall.
func (n *noise) surprised(now time.Time, inFlight int) {
	if n.known() {
		if inFlight <= 1 {
			n.tolerance = min(2*n.tolerance, maxTolerance) // It was measured too low.
		}
		return
	}
	// Rejections in quick succession are an outage, or a wall that has moved.
	if n.surprises == 0 || n.servedSince < n.surprises*(inFlight-1)+1 {
		*n = noise{since: now, rejectedSince: 1}
	}
	n.surprises++
	n.top = max(n.top, inFlight)
	if inFlight <= 1 && n.surprises >= loneSample || inFlight <= n.top/2 && n.surprises >= spreadSample || n.surprises >= longSample {
		n.tolerance = min(2*float64(n.rejectedSince)/float64(n.servedSince), maxTolerance)
		n.since, n.period = now, now.Truncate(reviewPeriod)
	}
}
