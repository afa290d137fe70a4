package limit

import (
	"cmp"
	"math"
	"time"
)

const (
	// margin is the part of the capacity that is used. With all of it, bulk work
	// would take the server's last seat from the lease.
	margin = 0.9
	// maxPatience is the most requests that are served between probes, unless the
	// capacity is large. It keeps rejections to a few in a thousand.
	maxPatience = 600
	// unconfirmed is how long a capacity that was seen only once is kept out of use.
	unconfirmed = 2 * time.Second
)

// A Capacity remembers how many requests in flight the server accepted when it
// rejected more. The zero value limits nothing.
type Capacity struct {
	seats    float64 // the limit, or 0
	accepted float64
	worked   float64 // the highest load at which the last few hundred requests were served
	cutAt    time.Time
	trip     time.Duration // of the last rejection
	took     time.Duration // the quickest of late, so that a pause doesn't pass for slow requests
	usedAt   time.Time     // when the load was last near the limit
	served   float64       // of the requests sent since cutAt
	hits     float64       // probes in a row that found the capacity again
	inARow   int           // rejections since a request was served
	score    float64       // rejections, less what was excused

	// stray is the rate of rejections that sending less didn't cure.
	stray      float64
	doubts     float64 // how often that proved wrong
	rejectedAt time.Time
	run        run
}

// A run counts the answers since the load at which a series of cuts began.
type run struct {
	since                  time.Time
	from, served, rejected float64
	repeats                float64 // rejections of a request that was sent after one, with no success between
	lone                   float64 // rejections that came well after the last, and after a success
	worked                 float64 // the load that was being served until then
}

func (r run) rate() float64 { return r.rejected / (r.served + r.rejected) }

// Known reports whether there is a limit.
func (c *Capacity) Known() bool { return c.seats > 0 }

// Seats returns the limit.
func (c *Capacity) Seats() int {
	if !c.Known() {
		return math.MaxInt32
	}
	return int(c.seats)
}

// Reason returns why the limit last moved.
func (c *Capacity) Reason() Reason {
	if c.probing() {
		return probed
	}
	return rejected
}

func (c *Capacity) safe() float64 { return max(math.Floor(c.accepted*margin), 1) }
func (c *Capacity) probing() bool { return c.seats > c.safe() }

// Arrived forgets a limit that is not in use: soon, if it was seen only once.
func (c *Capacity) Arrived(now time.Time, inFlight int) {
	keep := unconfirmed
	if c.hits > 0 {
		keep = 2 * memory
	}
	switch {
	case !c.Known():
	case inFlight >= c.Seats():
		c.usedAt = now
		c.sound(now, inFlight)
	case now.Sub(c.usedAt) > keep:
		c.seats = 0
	}
}

// Served learns from a request that the server took. cheap says that the backlog
// would outlast the retry of a probe that is rejected.
func (c *Capacity) Served(s Sample, cheap bool) (outageEnded bool) {
	c.took = min(cmp.Or(c.took*11/10, s.Latency()), s.Latency())
	if s.Sent.After(c.run.since) {
		outageEnded = c.sinking()
		c.run.served++
	}
	if c.score == 0 && s.Sent.After(c.cutAt) {
		c.worked = max(float64(min(s.InFlight, int(s.Ticket.load))), c.worked*0.995)
	}
	if c.inARow > 0 && c.inARow < Initial {
		c.accepted = max(c.accepted, 1) // Others had the last seat. That is no outage.
	}
	if c.inARow = 0; c.score > 0 {
		c.excuse()
	}
	switch {
	case !c.Known():
	case outageEnded:
		// If the server has shrunk instead, one round trip of rejections will show it.
		c.seats, c.accepted, c.usedAt = max(c.seats+1, c.run.worked), 0, s.Answered
	case s.Sent.After(c.cutAt):
		c.probe(s, cheap)
	}
	return outageEnded
}

// probe raises the limit once enough requests have been served under it.
func (c *Capacity) probe(s Sample, cheap bool) {
	if c.served++; s.InFlight < c.Seats() {
		return
	}
	c.usedAt = s.Answered
	trips := c.trips(s.Latency())
	patience := min(max(2*c.accepted, 16)/trips*math.Pow(4, c.hits), max(maxPatience, 8*c.accepted))
	switch since := s.Answered.Sub(c.cutAt); {
	case c.accepted == 0:
		c.seats += maxGain / 2 // An outage has ended.
	case c.score >= 0.5 && c.stray == 0: // A probe has just been rejected.
	case c.served >= patience && (cheap || c.hits == 0 || since > memory/6) || since > memory/2:
		// The steps grow by half with each round trip past what was accepted.
		c.seats += min(trips*max(1, c.accepted/16, (c.seats-c.accepted)/2)/c.seats, 1)
	case c.seats < c.accepted+2:
		c.seats = c.safe() // The probe has shown nothing yet, and a rejection would now end the job late.
	}
}

// trips returns how many of a rejection's round trips a request lasts.
func (c *Capacity) trips(latency time.Duration) float64 {
	return min(max(float64(latency)/float64(max(c.trip, nearPace)), 1), maxGain)
}

func (c *Capacity) near(load int) bool { return float64(load) <= 1.25*c.accepted+2 }

// Rejected learns from a request that the server turned away.
func (c *Capacity) Rejected(s Sample) {
	now, load := s.Answered, float64(s.InFlight)
	alone := s.Sent.Sub(c.rejectedAt) > s.Latency() // A full server rejects one after another.
	if c.inARow > 0 && !s.Sent.Before(c.rejectedAt) {
		c.run.repeats++
	}
	if now.Sub(c.rejectedAt) > memory {
		c.stray, c.doubts, c.run = 0, 0, run{}
	}
	c.inARow++
	if c.rejectedAt, c.trip = now, s.Latency(); c.Outage() {
		// The others in flight are older than the outage, so they show no capacity.
		// One more seat is for the request that finds its end.
		c.Cut(now, 0)
		c.seats = load
		return
	}
	if c.Known() && !s.Sent.After(c.cutAt) {
		c.accepted = max(c.accepted-1, 0) // It was counted as accepted when the cut was made.
		c.seats = c.safe()
		return
	}
	if c.run.rejected++; alone && c.inARow == 1 {
		c.run.lone++
	}
	if c.score++; c.retest(s, alone) || c.score <= c.enough(s) {
		return
	}

	hits := c.hits
	switch {
	case c.Known() && c.sinking():
	case !c.Known() && (now.Sub(c.cutAt) > 2*memory || !c.near(s.InFlight)):
		hits, c.run = 0, run{since: now, from: load, worked: c.worked}
	case !c.Known() || c.probing() && load >= c.accepted:
		hits, c.run = hits+1, run{since: now, from: load, worked: c.worked}
	case load < c.run.from/2:
		hits = 0
	}
	c.doubt(now)
	c.Cut(now, s.InFlight-1)
	if c.hits = hits; c.seats <= max(c.run.from/2, 1) {
		c.tolerate(now)
	}
}

// Cut takes accepted for the capacity. At 0, sending less is not the cure, and the
// limit lifts as soon as requests are served.
func (c *Capacity) Cut(now time.Time, accepted int) {
	c.accepted, c.cutAt, c.usedAt, c.served, c.hits, c.score = float64(accepted), now, now, 0, 0, 0
	c.seats = c.safe()
}

// Widen adds a seat for a server that has long been silent. The requests in flight
// may be waiting for one that the limit holds back.
func (c *Capacity) Widen(inFlight int) (known bool) {
	if c.Known() {
		c.seats = max(c.seats, float64(inFlight)) + 1
	}
	return c.Known()
}
