package limit

import (
	"math"
	"time"
)

const (
	// crowdSeats is each client's share at a latency of one second.
	crowdSeats = 140
	// same is the ratio within which two rounds' latencies count as equal.
	same = 1.07
	// flatRounds of equal latency end Yielding. In a crowd the latency would have moved,
	// since every client raises its limit in each of them.
	flatRounds = 4
)

// A crowd is what a Yielding client has seen of the latency, in seconds.
type crowd struct {
	demand int     // when it began to yield
	low    float64 // follows the latency down at once, and up slowly
	level  float64 // where the latency has stayed
	flat   float64 // for how many rounds
}

// yield cuts the limit while the latency creeps up and leases are late. That is a
// queue that many clients share, which no one of them can prove by a test.
func (c *Controller) yield(s Sample) {
	lease, demand := c.leaseLatency(s.Answered), s.InFlight+s.Waiting
	switch {
	case lease < lateLease || c.state == Holding:
		return
	case c.state != Yielding && (c.slowerServer(lease) || s.Answered.Sub(c.aloneAt) < memory):
		return
	case c.state == Yielding && 10*demand > 12*c.crowd.demand:
		c.aloneAt = s.Answered
		c.undo() // Requests arrive whether or not others have ended, and would pile up.
		return
	}
	recent := c.recent.seconds()
	share := max(crowdSeats/math.Pow(min(recent, 2*lease.Seconds()), 3), c.last.load/3, least)
	if budget := c.budget.seconds(); budget < nearDeadline.Seconds() {
		// Each call waits its turn among the demand, and must still meet its deadline.
		share = max(share, float64(demand)/max(budget/recent-2, 1))
	}
	if share >= min(c.window, float64(demand)) || !c.creeps(s) {
		return
	}
	if c.state == Open {
		c.cut.window = c.window
	}
	if c.state != Yielding {
		c.crowd = crowd{demand: demand, low: c.last.latency}
	}
	c.state, c.crowd.flat = Yielding, 0
	c.move(share, slowLeases)
}

// slowerServer reports whether a late renewal took as long as the one before, or came
// out of the blue. A queue grows by degrees.
func (c *Controller) slowerServer(lease time.Duration) bool {
	before := c.leaseBefore
	if lease > c.lease {
		before = c.lease // The latest is still in flight.
	}
	return lease < c.leaseBefore*21/20 && lease > c.leaseBefore*19/20 || before > 0 && lease > 16*before
}

// creeps reports whether the latency is rising as in a shared queue. When a server
// slows down instead, the latency jumps, or the demand grows with it.
func (c *Controller) creeps(s Sample) bool {
	recent, last, demand := c.recent.seconds(), c.last, s.InFlight+s.Waiting
	if last.load == 0 {
		return true
	}
	from := last.latency
	if c.state == Yielding {
		from = c.crowd.low
	}
	jumped := recent > 2.5*last.latency || last.quickest < last.latency/2
	// When the demand has halved, or a burst drains, the answers that are left are the slow ones.
	drains := s.Waiting == 0 && s.Answered.Sub(c.burst.due) > s.Latency()/2
	sameDemand := 10*demand <= 11*last.demand && 2*demand > last.demand && !drains
	// If our load rose far more than the latency, the server is doing more, and so isn't full.
	hasRoom := c.state != Yielding && last.load > floor && recent/last.latency < math.Pow(float64(s.Ticket.load)/last.load, following)
	return recent > 1.1*from && c.room(recent) < 0.5 && !jumped && sameDemand && !hasRoom
}

// recover raises a Yielding limit after each round in which the latency didn't rise.
func (c *Controller) recover(now time.Time, m measure) {
	seen, slower := &c.crowd, c.last.load/c.last.latency/(m.load/m.latency)
	if seen.low += (m.latency - seen.low) / 4; seen.low > m.latency || c.last.load == 0 {
		seen.low = m.latency
	}
	rose := m.latency >= same*c.last.latency
	if seen.flat++; rose || !equal(m.latency/seen.level) {
		seen.flat, seen.level = 0, m.latency
	}
	switch {
	case int(c.window) > m.demand:
		c.state = Open
	case m.load < testCut*c.last.load && equal(slower):
		c.state = Holding // The cut changed nothing but the latency, so the queue is our own.
	case seen.flat >= flatRounds:
		c.aloneAt = now
		c.unloaded.set(m.latency)
		c.undo()
	case !rose:
		// The seats that are added bring the clients' shares together.
		c.move(c.window*(1+seen.flat/8)+spareSeats, steady)
	}
}

func equal(ratio float64) bool { return ratio < same && ratio > 1/same }
