package limit

import "time"

const (
	// Floor is the least that delay alone shrinks a limit to. Delay can be a
	// neighbour's doing, and one request at a time is no fair share.
	Floor = 4
	// slowTolerance is the queueing delay allowed to a slow operation, as a part
	// of its unloaded latency. A fixed target would be lost in its jitter.
	slowTolerance = 0.5
	// smallBonus raises the target for a client with little in flight. Clients
	// that share a queue then settle at equal shares, and not at all for the one
	// whose estimate of the unloaded latency is highest.
	smallBonus = 20
	// A round has half of what is in flight, within these bounds.
	minRound, maxRound = 4, 32
	// slowRounds is how many rounds in a row must be late to shrink. One may be
	// a garbage collection, or a debugger.
	slowRounds = 2
	// minShrink and maxShrink bound one step down.
	minShrink, maxShrink = 0.9, 0.5
	// A dip that takes provenQueue times the allowed delay off the latency shrinks
	// the limit at once, down to provenShrink. A long queue makes rounds so slow
	// that the next dip would come before two had ended.
	provenQueue, provenShrink = 1.5, 0.25
	// arrivalCost is about what a program spends on starting a request. One that
	// starts thousands is late to read its answers, and a near server looks distant.
	arrivalCost = 35 * time.Microsecond
	// tiny stands in for a latency of zero, which a fake clock can give.
	tiny = 1e-9
)

// Delay watches one operation's latency, and steers its Limit by the queueing
// delay in it. The zero value is ready. Latencies are kept in seconds.
type Delay struct {
	base   float64 // unloaded latency; 0 until the first few answers
	proven float64 // what it last was when sending less didn't cut it

	// Of the last round: its mean latency, standard deviation and quickest
	// answer, and its requests a second by Little's law.
	latest, spread, quickest, rate float64

	round     mean
	beside    int // sum over the round
	roundFrom time.Time
	late      int
	start     start
	dip       dip
}

// A Sample is one answered request.
type Sample struct {
	Sent, Answered time.Time
	// InFlight counts the operation's requests in flight at the answer, and Load
	// the lane's. Beside counts the operation's at the send. All include this one.
	InFlight, Load, Beside int
	// Waiting counts the operation's requests that wait, and Arrivals all that
	// the program started while this one was in flight.
	Waiting, Arrivals int
	// Nearest is the lowest latency of any earlier request to the host, or 0.
	Nearest time.Duration
}

func (s Sample) latency() float64 { return s.Answered.Sub(s.Sent).Seconds() }

// remote returns the latency that the program's own work doesn't explain.
func (s Sample) remote() float64 {
	return max(s.latency()-float64(s.Arrivals)*arrivalCost.Seconds(), 0)
}

// Observe learns from s, and shrinks l if the server is queueing. It returns the
// seats by which this answer may grow a limit that is in use.
func (d *Delay) Observe(s Sample, target time.Duration, l *Limit) (gain float64) {
	if d.dip.observe(s) {
		d.endDip(s, target, l)
	}
	if d.dip.active() {
		return 0
	}
	allowed := d.allowed(s, target)
	// Only requests sent since the last verdict show what it changed.
	if !s.Sent.Before(d.roundFrom) {
		d.beside += s.Beside
		if d.round.add(s.latency()); d.round.n >= min(max(s.InFlight/2, minRound), maxRound) {
			d.endRound(s, allowed, l)
		}
	}
	if estimate := d.start.observe(s); estimate > 0 {
		d.base, d.latest, d.quickest = estimate, estimate, estimate
		if s.Load == s.InFlight {
			d.dip.next = s.Answered.Add(dipPeriod) // Until then a dip would find no more.
		}
	}
	if d.base == 0 || d.start.first(s) {
		return min(d.start.gain(s), wanted(s, l.Seats()))
	}
	if d.wantsDip(s, allowed, l) {
		d.dip.start(s.Answered, max(s.latency(), d.latest), d.rate*d.base, s.InFlight)
		return 0
	}
	return min(d.gain(s, allowed, l.Seats()), wanted(s, l.Seats()))
}

// allowed returns the queueing delay to steer for.
func (d *Delay) allowed(s Sample, target time.Duration) float64 {
	return max(target.Seconds(), slowTolerance*d.base) + target.Seconds()*smallBonus/float64(max(s.Load, Floor))
}

func (d *Delay) endRound(s Sample, allowed float64, l *Limit) {
	low, high := d.round.bounds()
	d.latest, d.spread, d.quickest = max(d.round.value(), tiny), d.round.spread(), d.round.least
	d.rate = float64(d.beside) / float64(d.round.n) / d.latest
	d.newRound(s.Answered)
	switch {
	case d.base == 0:
		d.base = d.latest
	case high < d.base:
		d.base = max(high, tiny)
	case s.Load <= 2:
		// We are no load, so this is what unloaded looks like now.
		d.base += (min(d.latest, 4*d.base+allowed) - d.base) / 4
		d.proven = d.base
	}
	if low-d.base <= allowed {
		d.late = 0
	} else if d.late++; d.late >= slowRounds {
		d.shrink(l, allowed, maxShrink)
	}
}

func (d *Delay) newRound(now time.Time) { d.round, d.beside, d.roundFrom = mean{}, 0, now }

func (d *Delay) wantsDip(s Sample, allowed float64, l *Limit) bool {
	latency := max(s.latency(), d.latest)
	if !d.dip.due(s.Answered, seconds(latency)) || s.InFlight < min(l.Seats(), int(l.floor)) {
		return false
	}
	// A burst that is nearly over would pay for the dip, and never use it.
	if s.Arrivals < s.InFlight/4 && float64(s.Waiting)/float64(s.InFlight)*d.latest < dipPeriod.Seconds() {
		return false
	}
	return d.dip.doubt || latency-d.base > allowed/4
}

func (d *Delay) endDip(s Sample, target time.Duration, l *Limit) {
	measured, margin := d.dip.result(d.spread)
	before := d.base
	if d.base = d.dip.revise(d.base, measured, margin, nearTargets*target.Seconds()); d.base > before+target.Seconds() {
		d.proven = d.base
	}
	d.newRound(s.Answered)
	if allowed := d.allowed(s, target); d.latest-max(measured, d.base) > provenQueue*allowed {
		d.shrink(l, allowed, provenShrink)
	}
}

// shrink takes l toward the load that would leave the allowed delay.
func (d *Delay) shrink(l *Limit, allowed, most float64) {
	fits := d.rate * (d.base + allowed)
	l.shrink(min(max(fits/float64(l.Seats()), most), minShrink))
}

// Seats returns how much of l the operation may use now.
func (d *Delay) Seats(now time.Time, l *Limit) int {
	if now.Before(d.dip.until) {
		return min(d.dip.seats, l.Seats())
	}
	return l.Seats()
}

// Unloaded returns the latency without queueing, or 0 if it isn't known yet.
func (d *Delay) Unloaded() time.Duration { return seconds(d.base) }

// Latency returns the recent latency, or 0 if it isn't known yet.
func (d *Delay) Latency() time.Duration { return seconds(d.latest) }

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
