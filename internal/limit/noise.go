package limit

import (
	"math"
	"time"
)

const (
	// Rejections show a capacity once more than bunch are unexcused. A served request
	// excuses a quarter of one, and a slow one that is still in flight a fifth.
	bunch, excusedByServed, excusedInFlight = 2, 0.25, 0.2
	// maxNoise is the highest rate of rejections that can pass for a flaky gateway's.
	maxNoise = 0.3
	// noiseSample is the fewest rejections from which a rate is estimated. It doubles
	// with each estimate that proved wrong, up to maxMistakes times.
	noiseSample, maxMistakes = 4, 4
	// At a known rate of noise, a served request excuses noiseExcused times its share.
	noiseExcused = 3
	// A rate is halved once maxOverdue of its rejections have failed to come, and is
	// dropped if that leaves less than minNoise.
	maxOverdue, minNoise = 6, 0.02
)

// An episode counts the answers since a series of cuts began.
type episode struct {
	since            time.Time
	from             float64 // the load at the first cut
	worked           float64 // the load that was being served until then
	served, rejected float64
	// seen counts the rejections of requests that were sent before a cut too. repeats are
	// those of them that followed a rejection, with no success between.
	seen, repeats float64
}

func (e episode) rate() float64 { return e.rejected / (e.served + e.rejected) }

// inRuns reports whether a rejection makes the next one likelier, which chance
// doesn't. A server that others have filled is still full a moment later.
func (e episode) inRuns() bool { return e.repeats >= maxNoise*e.seen }

// servedNothing reports whether the episode is an outage: the load has fallen by
// half, or to nothing, and no request that was sent since has been served.
func (e episode) servedNothing(accepted float64, inARow int) bool {
	return e.served == 0 && (accepted == 0 && inARow >= Initial || e.rejected >= bunch && accepted <= e.worked/2)
}

// noise tells rejections that don't depend on the load, such as a flaky gateway's,
// from those that show a capacity.
type noise struct {
	score    float64 // rejections, less what was excused
	rate     float64 // of rejections that sending less didn't cure, or 0
	mistakes float64 // how often that rate proved too low
	overdue  float64 // the rejections that the rate has foretold since the last one
}

// excuse learns from a served request.
func (n *noise) excuse(limited bool, e episode) {
	if n.overdue += n.rate; n.overdue > maxOverdue {
		if n.rate, n.overdue = n.rate/2, 0; n.rate < minNoise {
			n.rate = 0
		}
	}
	if n.score == 0 {
		return
	}
	part := excusedByServed
	if limited {
		part /= 2 // Under a limit, a rejection is likelier to be the limit's fault.
	}
	n.score = max(n.score-max(part, noiseExcused*n.rate), 0)
	if n.score == 0 && !limited && n.explains(e) {
		n.rate = e.rate()
	}
}

// unexplained reports whether a recent rejection can't be put down to noise.
func (n *noise) unexplained() bool { return n.rate == 0 && n.score >= 2*excusedByServed }

// explains reports whether an episode's rejections look like a gateway's.
func (n *noise) explains(e episode) bool {
	return e.rejected >= noiseSample*math.Exp2(n.mistakes) && e.rate() < maxNoise && !e.inRuns()
}

// expected returns the score that noise alone can reach at that load: its share of
// the requests in flight and of a few more, with a margin for chance.
func (n *noise) expected(inFlight int) float64 {
	const chance = 1.5
	return 1 + n.rate*(Initial+chance*float64(inFlight))
}

// exceeded records more rejections than were tolerated. Clients that share a full
// server must not go on excusing the ones that they cause each other.
func (n *noise) exceeded(inRuns bool) {
	if n.rate == 0 {
		return
	}
	n.mistakes = min(n.mistakes+1, maxMistakes)
	if inRuns {
		n.rate = 0
	}
}
