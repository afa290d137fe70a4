package limit

import "time"

const (
	// noiseSample is how many rejections of lone requests it takes to conclude
	// that they are not our doing.
	noiseSample = 3
	// maxTolerance bounds the rejections put down to others, for each request
	// served, so that a server in real trouble is still spared.
	maxTolerance = 0.5
	// noiseSlack lets chance bunch that many rejections without a cut.
	noiseSlack = 4
	// noiseMemory makes the measurement expire, or clients that caused each
	// other's rejections would go on tolerating them.
	noiseMemory = time.Minute
)

// noise tells rejections that sending less would avoid from those that it would
// not: a flaky gateway's, or a neighbour's. Without it they would pin the limit
// at one.
type noise struct {
	lone, loneServed int // rejections of lone requests, and answers since the first

	tolerance float64 // rejections to expect for each request served
	debt      float64 // rejections beyond those
	since     time.Time
}

func (n *noise) known() bool { return n.tolerance > 0 }

func (n *noise) served(now time.Time) {
	if now.Sub(n.since) > noiseMemory {
		*n = noise{}
	}
	if n.lone > 0 {
		n.loneServed++
	}
	n.debt = max(n.debt-n.tolerance, 0)
}

// explains records a rejection, and reports whether it would have come anyway.
func (n *noise) explains(now time.Time, inFlight int) bool {
	if n.known() {
		n.debt = min(n.debt+1, noiseSlack+1)
		return n.debt <= noiseSlack
	}
	if inFlight > 1 {
		return false
	}
	if n.loneServed == 0 {
		// With nothing served in between this is an outage, not noise.
		n.lone, n.since = 0, now
	}
	if n.lone++; n.lone >= noiseSample {
		n.tolerance = min(2*float64(n.lone)/float64(n.loneServed), maxTolerance)
		n.since = now
	}
	return false
}
