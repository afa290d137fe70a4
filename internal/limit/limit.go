package limit

import (
	"math"
	"time"
)

const (
	// Initial is the limit before any answer. A higher one floods a small server
	// before its first rejection is back.
	Initial = 8
	// criticalFloor covers 20 renewals a second on a server that takes over a second.
	criticalFloor = 32
	// underWall is the part of what the server accepted that we go on using.
	// With all of it, bulk work takes the server's last seat from the lease.
	underWall = 0.9
	// firstPatience is the number of round trips before the first probe. It is
	// short, so that one stray rejection doesn't slow a whole job.
	firstPatience = 8
	// patienceGrowth and maxPatience space out probes that keep failing, in
	// requests served. They keep rejections to a few in a thousand.
	patienceGrowth = 4
	maxPatience    = 800
	// sameWall is how far a wall may be found from where it was and still be the
	// same. One that moved further may be a mistake, and is probed soon.
	sameWall = 0.3
	// wallMemory is how long a wall is believed with no rejection, so that a
	// light load, which never earns a probe, isn't held under it for ever.
	wallMemory = 30 * time.Second
)

// A Limit is a number of requests in flight that grows while it is used, and
// stays under the point where the server rejects.
type Limit struct {
	size, floor, max float64

	wall   float64 // in flight when rejections began; 0 if unknown
	cutAt  time.Time
	served int // since cutAt
	// failedProbes counts those that found the wall again near probedWall.
	failedProbes int
	probedWall   float64
	noise        noise
}

// New returns a limit that never exceeds most.
func New(most int) Limit {
	return Limit{size: float64(min(Initial, most)), floor: Floor, max: float64(most)}
}

// NewCritical is New for requests that must not wait behind a delay that the same
// program's bulk work causes. Rejections still shrink it all the way.
func NewCritical(most int) Limit {
	return Limit{size: float64(min(criticalFloor, most)), floor: criticalFloor, max: float64(most)}
}

// Seats returns the limit.
func (l *Limit) Seats() int { return int(l.size) }

// SetMax changes the upper bound.
func (l *Limit) SetMax(most int) {
	l.max = float64(most)
	l.size = min(l.size, l.max)
}

// Served learns from a request that the server took, while inFlight were in
// flight. A limit that is in use grows by gain. mayProbe says that a rejection
// would cost little now.
func (l *Limit) Served(now time.Time, inFlight int, gain float64, mayProbe bool) {
	l.served++
	l.noise.served(now)
	if l.wall > 0 && now.Sub(l.cutAt) > wallMemory {
		l.wall = 0
	}
	if inFlight < l.Seats() {
		return
	}
	switch {
	case l.wall == 0:
		l.size += gain
	case l.size < l.safe():
		l.size = min(l.size+gain, l.safe())
	case l.noise.known() || mayProbe && float64(l.served) >= l.patience():
		// One seat a round trip up to the wall, and faster the further past it.
		l.size += min(gain, max(1, (l.size-l.wall)/2)/l.size)
		if l.size > 2*l.wall+2*Initial {
			l.wall = 0
		}
	case !mayProbe && l.size < (1+sameWall)*l.wall:
		l.size = l.safe() // The probe has proved nothing yet, and failing is dear now.
	}
	l.size = min(l.size, l.max)
}

// Rejected learns from a request, sent at sent, that the server turned away
// while inFlight were in flight, itself included.
func (l *Limit) Rejected(now, sent time.Time, inFlight int) {
	if l.noise.explains() {
		return
	}
	if l.wall > 0 && !sent.After(l.cutAt) {
		// It was sent before the last cut: one more that didn't fit.
		l.wall = max(l.wall-1, 1)
	} else {
		probing, fresh := l.size > l.safe(), l.wall == 0
		if fresh || l.moved() {
			l.failedProbes, l.probedWall = 0, l.wall
		}
		if probing && !fresh {
			l.failedProbes++
		}
		l.wall = max(min(l.size, float64(inFlight)), 1)
		if !fresh && !probing && inFlight > 1 {
			l.wall++ // This many fitted before, so the margin alone is step enough.
		}
		if !fresh && !probing || inFlight <= 1 {
			l.noise.surprised(now, inFlight)
		}
		l.cutAt, l.served = now, 0
	}
	l.size = min(l.size, l.safe())
}

// moved reports whether the wall is no longer the one that was probed.
func (l *Limit) moved() bool { return math.Abs(l.wall-l.probedWall) > sameWall*l.probedWall+1 }

// patience returns how many requests must be served before the next probe.
func (l *Limit) patience() float64 {
	first := firstPatience * l.wall
	if l.moved() {
		return first
	}
	return max(first, min(first*math.Pow(patienceGrowth, float64(l.failedProbes)), maxPatience))
}

func (l *Limit) safe() float64 { return max((l.wall-1)*underWall, 1) }

// shrink multiplies the limit by factor, but doesn't take it below its floor.
func (l *Limit) shrink(factor float64) {
	l.size = min(l.size, max(l.size*factor, l.floor))
}
