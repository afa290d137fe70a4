package limit

import (
	"cmp"
	"math"
	"time"
)

const (
	// Initial is the limit of a lane that has been idle. Latency at this load or
	// less counts as unloaded.
	Initial = 8
	// floor is the share that a client may always grow to, however slow the server.
	floor = 32
	// large is a limit that fills a default apiserver's seats. Silence opens a limit
	// no further at full speed, and answers do only while they show no queue at all.
	large = 256
	// spareSeats are for operations with nothing in flight.
	spareSeats = 4
	// maxGain is the most seats that one answer adds.
	maxGain = 8
	// jump is how many times slower an answer must be to replace the unloaded latency.
	jump = 4
	// nearDeadline is a time of which the first ramp, of 0.4 s, would take 2%.
	nearDeadline = 20 * time.Second
	// memory is how long evidence is believed that hasn't been seen again.
	memory = 30 * time.Second
)

// Settings are the part of a policy that a Controller needs.
type Settings struct {
	// Max bounds the limit.
	Max int
	// Target is how long requests may queue in the server.
	Target time.Duration
}

// A Controller sets how many requests one lane may have in flight.
type Controller struct {
	// Capacity bounds the limit once several operations have been rejected.
	Capacity Capacity

	settings Settings
	state    State
	window   float64 // the limit, apart from Capacity and Max
	reason   Reason
	bornAt   time.Time
	usedAt   time.Time // when the load was last over half of the window
	aloneAt  time.Time // when late leases last proved not to be the work of a crowd

	recent, unloaded    Average
	latest, nearest     time.Duration // the last answer's latency, and the lowest
	lease, leaseBefore  time.Duration // the last two renewals'
	bestLease           time.Duration
	leaseAt, renewingAt time.Time

	round  round
	last   measure
	cut    cut
	crowd  crowd
	watch  watch
	burst  burst
	first  first
	budget budget
}

// New returns a Controller that is Open, at Initial. Call Configure next.
func New(now time.Time) Controller {
	return Controller{window: Initial, reason: idle, bornAt: now, usedAt: now, round: round{id: 1}}
}

// Configure changes the settings, and keeps what has been learned.
func (c *Controller) Configure(settings Settings) { c.settings = settings }

// Seats returns the limit.
func (c *Controller) Seats() int { return min(int(c.window), c.Capacity.Seats(), c.settings.Max) }

// Spare returns how many requests may go past the limit, if each is the only one of
// its kind. Before the first answer that is many, since informers start together.
func (c *Controller) Spare() int {
	switch {
	case c.Capacity.Known():
		return 0
	case c.latest == 0:
		return max(min(large/2, c.settings.Max)-c.Seats(), spareSeats)
	default:
		return spareSeats
	}
}

// Queries returns how many reads may be in flight even if writes fill the limit.
func (c *Controller) Queries() int {
	if c.Capacity.Known() {
		return 0
	}
	return c.Seats() / 2
}

// Reason returns why the limit last moved.
func (c *Controller) Reason() Reason {
	if c.Capacity.Seats() <= int(c.window) {
		return c.Capacity.Reason()
	}
	return c.reason
}

func (c *Controller) move(window float64, why Reason) {
	if window = min(window, float64(max(c.settings.Max, Initial))); window != c.window {
		c.window, c.reason = window, why
	}
}

// Arrived records a new request, before it looks for a seat. due is its deadline, or zero.
func (c *Controller) Arrived(now, due time.Time, inFlight int) {
	c.burst.add(now)
	c.budget.add(now, due)
	c.Capacity.Arrived(now, inFlight)
	if c.latest == 0 {
		c.first.requests++
		c.first.pressed = c.first.pressed || !due.IsZero() && due.Sub(now) < nearDeadline
	}
	switch {
	case 2*inFlight >= int(c.window):
		c.usedAt = now
	case now.Sub(c.usedAt) > 2*memory:
		c.state, c.usedAt = Open, now
		c.move(max(Initial, 2*float64(inFlight)), idle)
	case inFlight == 0 && c.state == Holding:
		c.state = Open // The queue that was proved is gone.
	}
}

// Sent records a request that is one of inFlight.
func (c *Controller) Sent(inFlight int) Ticket {
	return Ticket{round: c.round.join(), load: uint32(inFlight)}
}

// Discard records an answer that says nothing about latency, such as a rejection. It
// is for the caller to tell Capacity, since one operation's must not limit the others.
func (c *Controller) Discard(t Ticket) {
	c.round.leave(t.round)
	c.watch = watch{best: cmp.Or(c.watch.best, nearPace)}
}

// Answered learns from any other answer.
func (c *Controller) Answered(s Sample) {
	c.latest = max(s.Latency(), 1)
	c.nearest = min(cmp.Or(c.nearest, c.latest), c.latest)
	if c.recent.Add(c.latest); s.Ticket.Light() {
		c.unloaded.Add(c.latest)
	}
	// The first answers show that a webhook has slowed, before the load rises with it.
	if c.latest > jump*c.unloaded.Value() && (s.Ticket.Light() || c.slowedUnheld(s)) {
		c.unloaded.set(c.latest.Seconds())
		c.round.restart()
	}
	c.watch.hear(s)
	c.yield(s)
	if 2*s.InFlight >= int(c.window) && c.state.grows() {
		c.usedAt = s.Answered
		c.grow(s)
	}
	if m, ended := c.round.add(s); ended {
		c.judge(s.Answered, m, s.Waiting > 0)
		c.last = m
	}
}

// slowedUnheld reports whether the latency has jumped under a load that the limit
// wasn't holding, and requests have piled up since. A queue of our own would have
// raised it only in proportion to the load.
func (c *Controller) slowedUnheld(s Sample) bool {
	last := c.last
	return c.state == Open && last.load > 0 && last.demand == last.inFlight && s.InFlight+s.Waiting > 2*last.demand &&
		c.recent.seconds() > jump*last.latency*max(float64(s.Ticket.load)/last.load, 1)
}

func (c *Controller) grow(s Sample) {
	if s.Waiting == 0 && c.state == Open {
		// Stay ahead of a load that rises by itself, as when a webhook slows down.
		c.move(c.window+1, quick)
		return
	}
	const crawl = 0.25
	recent := c.recent.seconds()
	gain, rise := c.room(recent)/2, recent/cmp.Or(c.unloaded.seconds(), recent)
	switch {
	case c.window < floor && gain < crawl:
		gain = crawl
	case c.leasesQueue(s.Answered):
		gain = min(gain, crawl)
	case gain > 0 && rise < 2:
		// Large steps are for a long round trip. They fade as the latency doubles.
		remote := min(c.watch.best, s.Answered.Sub(c.burst.busyUntil))
		most := min(max(float64(remote)/float64(nearPace), 1), maxGain)
		if s.Answered.Sub(c.cut.at) < memory {
			most = 1 // A queue was suspected not far from this load.
		} else if s.Waiting < 2*large && remote > nearPace {
			most = max(most, maxGain/2) // A short job can't make up for a round trip.
		}
		gain = max(gain, most*min(1.5*(2-rise), 1))
		c.move(max(c.window, float64(s.InFlight-spareSeats)), quick)
	}
	// An answer vouches only for the load that its request was sent into.
	vouched := (1 + gain) * max(float64(s.Ticket.load), Initial)
	c.move(max(min(c.window+gain, vouched), c.window), quick)
}

// Hurry is called for a waiter that has used half of its time. It gets a seat,
// unless a test has just shown that it would only queue in the server.
func (c *Controller) Hurry(now time.Time) {
	switch {
	case c.state != Open && now.Sub(c.cut.provedAt) < memory && c.recent.seconds() < 1.5*c.cut.before.latency:
	case c.state == Testing:
		c.undo()
	default:
		c.move(math.Floor(c.window)+1, deadline)
	}
}

// Outlasts reports whether the waiters would still be at work when a request that
// is rejected now has waited out retryAfter. One slow spell must not decide that.
func (c *Controller) Outlasts(s Sample, retryAfter time.Duration) bool {
	each := min(c.recent.seconds(), 2*c.unloaded.seconds()) / float64(s.InFlight)
	return float64(s.Waiting)*each > 1.5*max(retryAfter, time.Second).Seconds()
}
