package limit

import (
	"math"
	"time"
)

const (
	// testCut is the part of the load that a test keeps. A deeper cut would be easier
	// to judge, but when it is wrong its waiters would take over 1.5 times as long.
	testCut = 0.7
	// least is the lowest that a cut goes, so that a client at its floor can be tested.
	least = 20
	// following is how closely the latency must follow the load, as an exponent, to
	// prove a queue. At 1 the throughput is the same at both loads.
	following = 0.6
	// restRounds pass between tests of a limit that is merely in use.
	restRounds = 16
)

// A cut remembers the last time that the window fell.
type cut struct {
	at, provedAt time.Time
	before       measure
	window       float64 // before it fell
	rest         int     // rounds until it is tested again
	failed       bool    // the last test
}

// allowed returns the queueing delay that is left alone, in seconds. A slow
// operation's jitter would hide a fixed target.
func (c *Controller) allowed() float64 {
	return max(c.settings.Target.Seconds(), c.unloaded.seconds()/2)
}

// room returns the part of the allowed delay that is still free at that latency.
func (c *Controller) room(latency float64) float64 {
	unloaded, allowed := c.unloaded.seconds(), c.allowed()
	switch {
	case unloaded == 0:
		return 1
	case c.window >= large:
		allowed = unloaded / 2
	}
	return min(1-(latency-unloaded)/allowed, 1)
}

// judge acts on a round. waiting says that the limit holds requests back.
func (c *Controller) judge(now time.Time, m measure, waiting bool) {
	if unloaded := c.unloaded.seconds(); m.latency < unloaded/2 && m.load > floor {
		c.unloaded.set(c.nearest.Seconds()) // A slow spell has ended, and what is left may be a queue.
	} else if unloaded == 0 || m.latency < unloaded {
		c.unloaded.set(m.latency)
	}
	// If leases are slow too, the delay can't be one operation's own.
	shared := now.Sub(c.leaseAt) < memory && c.lease > c.settings.Target
	keep := testCut
	switch c.state {
	case Yielding:
		c.recover(now, m)
		return
	case Testing:
		if !c.conclude(now, m, shared) {
			return
		}
		keep = min(max((c.unloaded.seconds()+c.allowed())/m.latency, testCut*testCut), testCut)
	}

	// One slow round may be a garbage collection.
	latency := min(m.latency, c.last.latency)
	c.cut.rest--
	late := latency-c.unloaded.seconds() > 1.5*c.allowed() && (c.state == Holding && c.window >= floor+1 || c.cut.rest <= 0)
	held := waiting && c.room(latency) < 0.25 && c.cut.rest <= 0
	switch {
	case !late && !held, m.load*testCut < least:
	case m.demand <= floor: // Even a proved queue would leave room for all of it.
	case c.budget.seconds() < 3*m.latency: // A call that is held may wait for one latency, and then needs another.
	case !shared && m.quickest < m.latency/8:
		c.unloaded.set(m.latency) // No answer is that quick in a queue.
	default:
		c.state, c.cut.at, c.cut.before, c.cut.window = Testing, now, m, c.window
		c.move(max(min(max(m.load, float64(m.inFlight)), c.window)*keep, least), tested)
	}
}

// conclude ends a test, and reports whether the latency fell with the load.
func (c *Controller) conclude(now time.Time, m measure, shared bool) (proved bool) {
	before := c.cut.before
	less, quicker := math.Log(before.load/m.load), math.Log(before.latency/m.latency)
	chance := 2 * math.Sqrt(before.variance+m.variance)
	// The load may have been rising, and then the cut took little off what was measured.
	shallow := max(-math.Log(testCut)/less, 1)
	if less <= 0 || quicker <= following*less || quicker <= shallow*chance && !shared {
		again := c.cut.failed
		switch c.undo(); {
		case m.latency >= 1.15*before.latency:
			// A latency that is still rising says nothing about the unloaded one.
			if shared {
				c.cut.rest = restRounds / 4
			}
		case less < -math.Log(testCut)/4:
			c.cut.rest = 2 // The two loads were too alike to compare. Let the load settle first.
		case shared && !again && (chance > 0.1 || quicker > 0.1):
			c.cut.failed = true // A busy server is noisy, and slow leases suggest a queue.
		default:
			c.unloaded.set(min(m.latency, before.latency))
		}
		return false
	}
	c.state, c.cut.provedAt, c.cut.rest, c.cut.failed = Holding, now, restRounds, false
	c.window, c.reason = max(c.window, floor), queued
	// The estimate may itself hold some of that queue. If not, a test will restore it.
	c.unloaded.set(max(c.unloaded.seconds()*testCut, c.nearest.Seconds()))
	return true
}

func (c *Controller) undo() {
	c.move(max(c.window, c.cut.window), undone)
	c.state, c.cut = Open, cut{at: c.cut.at}
	c.round.restart()
}

// reconsider undoes a cut whose reason has gone: a test that hung requests keep from
// ending, or yielding although the lease is quick or there is none.
func (c *Controller) reconsider(now time.Time) {
	switch lease := c.leaseLatency(now).Seconds(); {
	case c.state == Testing && now.Sub(c.cut.at).Seconds() > 4*c.cut.before.latency,
		c.state == Yielding && lease < c.recent.seconds()/4:
		c.undo()
	}
}

// Queue returns the recent and the unloaded latency, and whether a queue in the
// server is what keeps the window from growing.
func (c *Controller) Queue() (recent, unloaded time.Duration, holds bool) {
	return c.recent.Value(), c.unloaded.Value(), c.state != Open || c.room(c.recent.seconds()) < 0.5
}
