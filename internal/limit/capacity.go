package limit

import (
	"cmp"
	"math"
	"time"
)

const (
	// margin is the part of the capacity that is used. With all of it, bulk work would
	// take the server's last seat from the lease.
	margin = 0.9
	// unconfirmed is how long a capacity that was seen only once outlives its use.
	unconfirmed = 2 * time.Second

	// The first probe comes after firstProbe requests, or two rounds of them if that is
	// more. Each probe that is rejected makes the next probeBackoff times rarer, up to
	// one in rarestProbe requests or rarestProbeRounds rounds. That keeps rejections to
	// a few in a thousand.
	firstProbe, probeBackoff       = 16, 4
	rarestProbe, rarestProbeRounds = 600, 8
	// A probe that would make a short job late waits for probeAnyway. A slow trickle of
	// requests gets one after probeAtLast.
	probeAnyway, probeAtLast = 5 * time.Second, 15 * time.Second
	// probeStep is the least part of the capacity that a probe adds in a round trip.
	probeStep = 1.0 / 16
	// recoveryGain is the seats that each answer adds after an outage.
	recoveryGain = 4
	// workedDecay makes the load that worked that of the last few hundred requests.
	workedDecay = 0.995
	// quickestDecay lets the quickest latency rise by a tenth with each answer.
	quickestDecay = 1.1
)

// An answer is what a capacity needs to know about one.
type answer struct {
	sent, at time.Time
	// sentLoad was in flight at the send. inFlight includes this request.
	sentLoad, inFlight, waiting int
	longBacklog                 bool // it would outlast the retry of a probe
	leaseQueues                 bool // more requests would only make the lease late again
}

func (a *answer) latency() time.Duration { return a.at.Sub(a.sent) }

// A capacity is how many requests in flight the server accepted when it rejected
// more. The zero value is Unknown.
type capacity struct {
	state    State
	seats    float64 // at least 1, or 0 while Unknown
	accepted float64 // the load at the last cut
	worked   float64 // the highest load of late at which nothing was rejected

	cutAt, usedAt, rejectedAt time.Time
	servedSinceCut            float64
	hits                      float64 // probes in a row that found the capacity again
	inARow                    int     // rejections since a request was served
	// rejection is how long the last one took, and quickest how long served requests do.
	rejection, quickest time.Duration

	episode episode
	noise   noise
}

// become is the one place where the state and the limit change.
func (c *capacity) become(state State, seats float64) { c.state, c.seats = state, seats }

func (c *capacity) known() bool { return c.state != Unknown }

func (c *capacity) limit() int {
	if !c.known() {
		return math.MaxInt32
	}
	return int(c.seats)
}

func (c *capacity) reason() Reason {
	switch c.state {
	case Probing:
		return probed
	case Recovering:
		return recovered
	default:
		return rejected
	}
}

// hold limits the load to a little under what was accepted.
func (c *capacity) hold() {
	state := Holding
	if c.episode.servedNothing(c.accepted, c.inARow) {
		state = Outage
	}
	c.become(state, max(math.Floor(c.accepted*margin), 1))
}

func (c *capacity) cut(now time.Time, accepted float64) {
	c.accepted, c.cutAt, c.usedAt, c.servedSinceCut, c.noise.score = accepted, now, now, 0, 0
	c.hold()
}

// widen adds a seat for a request that the others in flight can't stand in for.
func (c *capacity) widen() {
	state := c.state
	if state == Holding {
		state = Probing
	}
	c.become(state, c.seats+1)
}

// expire forgets a limit that is not in use: soon, if it was seen only once.
func (c *capacity) expire(now time.Time, inFlight int) {
	keep := unconfirmed
	if c.hits > 0 {
		keep = 2 * memory
	}
	switch {
	case !c.known():
	case inFlight >= c.limit():
		c.usedAt = now
	case now.Sub(c.usedAt) > keep:
		c.become(Unknown, 0)
	}
}

func (c *capacity) served(a answer) {
	c.quickest = min(cmp.Or(time.Duration(float64(c.quickest)*quickestDecay), a.latency()), a.latency())
	fresh := a.sent.After(c.episode.since)
	if fresh {
		c.episode.served++
	}
	if c.noise.score == 0 && a.sent.After(c.cutAt) {
		c.worked = max(float64(min(a.inFlight, a.sentLoad)), c.worked*workedDecay)
	}
	if c.inARow > 0 && c.inARow < Initial {
		// A success between rejections shows that the server is full, and not down.
		c.accepted = max(c.accepted, 1)
	}
	c.inARow = 0
	c.noise.excuse(c.known(), c.episode)

	switch {
	case c.state == Outage && fresh:
		// If the server has shrunk instead, one round trip of rejections will show it.
		c.accepted, c.usedAt = 0, a.at
		c.become(Recovering, max(c.seats+1, c.episode.worked))
	case c.known() && a.sent.After(c.cutAt):
		c.probe(a)
	}
}

// probe raises the limit once enough requests have been served under it.
func (c *capacity) probe(a answer) {
	c.servedSinceCut++
	if a.inFlight < c.limit() {
		return
	}
	c.usedAt = a.at
	trips, since := c.trips(a.latency()), a.at.Sub(c.cutAt)
	due := min(max(2*c.accepted, firstProbe)/trips*math.Pow(probeBackoff, c.hits), max(rarestProbe, rarestProbeRounds*c.accepted))
	switch {
	case c.accepted == 0:
		c.become(Recovering, c.seats+recoveryGain)
	case c.noise.unexplained(): // A probe has just been rejected.
	case a.leaseQueues:
	case c.servedSinceCut >= due && (a.longBacklog || c.hits == 0 || since > probeAnyway) || since > probeAtLast:
		// The steps grow by half with each round trip past what was accepted.
		step := max(1, c.accepted*probeStep, (c.seats-c.accepted)/2)
		c.become(Probing, c.seats+min(trips*step/c.seats, 1))
	case c.seats < c.accepted+2:
		c.hold() // The probe has shown nothing yet, and a rejection would now end the job late.
	}
}

// trips returns how many of a rejection's round trips a request lasts.
func (c *capacity) trips(latency time.Duration) float64 {
	return min(max(float64(latency)/float64(max(c.rejection, nearTrip)), 1), maxGain)
}

// slow reports whether requests last so many round trips that their rejections come long
// before the answers that would excuse them.
func (c *capacity) slow() bool { return c.quickest == 0 || c.trips(c.quickest) > maxGain/2 }

// near reports whether a load is about the one that was accepted before.
func (c *capacity) near(load int) bool {
	const part, seats = 1.25, 2
	return float64(load) <= part*c.accepted+seats
}

func (c *capacity) rejected(a answer) {
	if a.at.Sub(c.rejectedAt) > memory {
		c.noise, c.episode = noise{}, episode{}
	}
	// The rejections of a batch come in a row by chance too, if they overtake its other answers.
	overtakes := c.quickest == 0 || 2*a.latency() < c.quickest
	if c.inARow > 0 && (!overtakes || !a.sent.Before(c.rejectedAt)) {
		c.episode.repeats++
	}
	c.inARow++
	c.episode.seen++
	c.rejectedAt, c.rejection, c.noise.overdue = a.at, a.latency(), 0
	if c.known() && !a.sent.After(c.cutAt) {
		c.accepted = max(c.accepted-1, 0) // It was counted as accepted when the cut was made.
		c.hold()
		return
	}
	c.episode.rejected++
	c.noise.score++
	if c.state != Outage && c.noise.score <= c.proof(a) {
		return
	}

	load := float64(a.inFlight)
	rising := c.state == Probing || c.state == Recovering
	switch begins := (episode{since: a.at, from: load, worked: c.worked}); {
	case c.state == Outage:
	case !c.known() && (a.at.Sub(c.cutAt) > 2*memory || !c.near(a.inFlight)):
		c.hits, c.episode = 0, begins
	case rising && load >= c.accepted && load < c.episode.from && c.episode.rejected > bunch && c.slow():
		// Noise that interrupts the probes would otherwise never fill an episode.
		c.hits, c.episode.rejected = c.hits+1, c.episode.rejected-1
	case !c.known() || rising && load >= c.accepted:
		c.hits, c.episode = c.hits+1, begins
	case load < c.episode.from/2:
		c.hits = 0
	}
	if !rising && (c.known() || a.at.Sub(c.cutAt) < unconfirmed) {
		c.noise.exceeded(c.known() && c.episode.inRuns())
	}
	c.cut(a.at, load-1)
	if c.seats <= max(c.episode.from/2, 1) && c.noise.explains(c.episode) {
		// Sending half as much has cured nothing, so the cuts are undone.
		c.hits, c.noise.rate = 0, c.episode.rate()
		if c.cut(a.at, c.episode.from); c.noise.mistakes == 0 {
			c.become(Unknown, 0)
		}
	}
}

// proof returns the score above which rejections show a capacity.
func (c *capacity) proof(a answer) float64 {
	// shortBacklog is too few waiters for a limit to gain much.
	const shortBacklog = 32
	score := float64(bunch)
	switch {
	case c.noise.rate > 0:
		score += c.noise.expected(a.inFlight)
	case c.known() && c.near(a.inFlight):
		score = max(1-c.hits, 0)
	case !c.known() && c.slow():
		score += float64(max(a.inFlight-Initial, 0)) * excusedInFlight
	}
	// A full server would also reject the request that takes a rejected one's seat.
	if !c.known() && (a.waiting < shortBacklog || c.episode.repeats == 0) {
		score += bunch
	}
	return score
}
