package limit

import (
	"cmp"
	"math"
	"time"
)

// A stray is a rejection that doesn't depend on the load, such as a flaky gateway's.

const (
	// Rejections show a capacity once more than bunch are outstanding. Each served
	// request cancels excused of one, so stray rejections limit nothing.
	bunch, excused = 2, 0.25
	// maxStray is the highest rate of rejections that can pass for a flaky gateway's.
	maxStray = 0.3
	// guessedStray is the rate that a retest assumes, until it has counted one.
	guessedStray = maxStray / 2
	// maxUnlucky strays in a row befall one request in 400, even at that rate.
	maxUnlucky = 5
)

// Unlucky reports whether a request's rejections may all be strays, which backing
// off wouldn't cure.
func (c *Capacity) Unlucky(rejections int) bool {
	return !c.Known() && c.stray > 0 && rejections <= maxUnlucky
}

func (c *Capacity) excuse() {
	part := excused
	if c.Known() {
		part /= 2
	}
	if c.score = max(c.score-max(part, 3*c.stray), 0); c.score == 0 && !c.Known() && c.strays() {
		c.stray = c.run.rate()
	}
}

// strays reports whether the run has enough rejections to take them for a gateway's.
func (c *Capacity) strays() bool {
	return c.run.rejected >= 4*math.Exp2(c.doubts) && c.run.rate() < maxStray && !c.run.clustered()
}

// clustered reports whether a rejection makes the next one likelier, which chance
// doesn't. A server that others have filled is still full a moment later.
func (r run) clustered() bool { return r.repeats >= maxStray*r.rejected }

// enough returns the score that shows a capacity.
func (c *Capacity) enough(s Sample) float64 {
	score := float64(bunch)
	if c.stray > 0 {
		score += 1 + c.stray*(8+1.5*float64(s.InFlight))
	} else if c.Known() && c.near(s.InFlight) {
		score = max(1-c.hits, 0)
	} else if !c.Known() && (c.took == 0 || c.slow(c.took)) {
		// Those in flight were accepted, but are too slow to excuse anything yet.
		score += float64(max(s.InFlight-Initial, 0)) / 5
	}
	if !c.Known() && s.Waiting < floor {
		score += bunch // With no backlog to hold, there is little to gain.
	}
	return score
}

func (c *Capacity) slow(latency time.Duration) bool { return c.trips(latency) > maxGain/2 }

// retest lifts a limit that hasn't cured the rejections of slow requests, once. To
// halve the load and count again would take seconds, but a real capacity shows itself
// again within one round trip.
func (c *Capacity) retest(s Sample, alone bool) (lifted bool) {
	if !c.Known() || s.Waiting < floor || c.stray+c.doubts > 0 || !c.slowUncured(s, alone) && !c.mixedUncured(s, alone) {
		return false
	}
	c.Cut(s.Answered, int(c.run.from))
	c.seats, c.stray = 0, guessedStray
	return true
}

// slowUncured reports whether slow requests are rejected under the limit. Rejections
// in a row may be an outage, if anything worked.
func (c *Capacity) slowUncured(s Sample, alone bool) bool {
	uncured := c.score > c.enough(s) && !c.probing() && !c.sinking() && (alone || c.run.worked == 0)
	return uncured && c.slow(cmp.Or(c.took, s.Answered.Sub(c.run.since)))
}

// mixedUncured reports whether rejections keep coming one at a time, while slow
// requests among the quick ones hold the seats. The mean latency is by Little's law.
func (c *Capacity) mixedUncured(s Sample, alone bool) bool {
	load := min(float64(s.InFlight), c.accepted+1) // A probe has only just gone higher.
	mean := duration(s.Answered.Sub(c.run.since).Seconds() * load / (c.run.served + load))
	return alone && c.run.lone >= bunch && 2*c.run.lone > c.run.rejected && mean > max(jump*c.took, nearPace)
}

// doubt is called when rejections exceed what was tolerated. Clients that share a
// full server must not go on excusing what they cause each other.
func (c *Capacity) doubt(now time.Time) {
	if c.stray > 0 && !c.probing() && (c.Known() || now.Sub(c.cutAt) < unconfirmed) {
		if c.doubts = min(c.doubts+1, 4); c.stray == guessedStray || c.Known() && c.run.clustered() {
			c.stray = 0
		}
	}
}

// tolerate is called when sending half as much has cured nothing. If that has
// happened often enough, it undoes the cuts.
func (c *Capacity) tolerate(now time.Time) {
	if !c.strays() {
		return
	}
	c.Cut(now, int(c.run.from))
	if c.stray = c.run.rate(); c.doubts == 0 {
		c.seats = 0
	}
}
