package limit

import (
	"math"
	"time"
)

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
	// doubling is the shortest time in which a limit doubles. A near server
	// answers often, and small steps find its wall with few rejections.
	doubling = 30 * time.Millisecond
	// maxGain lets a small limit grow fivefold in a round trip. Ramping up is most
	// of what a short job loses on a distant server.
	maxGain = 4
	// A large limit grows by maxStep seats or largeGain in a round trip, whichever
	// is more. The step that overshoots is only seen a round trip later.
	maxStep, largeGain = 64, 0.5
	// Past calmDelay, as a part of the unloaded latency, a limit grows by no more
	// than steadyGain. Latency that rises with the first steps means that the
	// server was already full, and what looked like distance is its queue.
	calmDelay, steadyGain = 0.15, 0.3
	// A round has half of what is in flight, within these bounds.
	minRound, maxRound = 4, 32
	// slowRounds is how many rounds in a row must be late to shrink. One may be
	// a garbage collection, or a debugger.
	slowRounds = 2
	// minShrink and maxShrink bound one step down.
	minShrink, maxShrink = 0.9, 0.5
	// tiny stands in for a latency of zero, which a fake clock can give.
	tiny = 1e-9
)

// Delay watches one operation's latency, and steers its Limit by the queueing
// delay in it. The zero value is ready.
type Delay struct {
	base   float64 // unloaded latency in seconds; 0 until the first round ends
	latest float64 // mean latency of the last round
	spread float64 // its standard deviation
	rate   float64 // its requests a second, by Little's law

	round     mean
	beside    int // sum over the round
	roundFrom time.Time
	late      int
	dip       dip
}

// A Sample is one answered request.
type Sample struct {
	Sent, Answered time.Time
	// InFlight counts the operation's requests in flight at the answer, and Load
	// the lane's. Beside counts the operation's at the send. All include this one.
	InFlight, Load, Beside int
}

// Observe learns from s, and shrinks l if the server is queueing. It returns the
// seats by which this answer may grow a limit that is in use.
func (d *Delay) Observe(s Sample, target time.Duration, l *Limit) (gain float64) {
	latency := s.Answered.Sub(s.Sent).Seconds()
	allowed := max(target.Seconds(), slowTolerance*d.base) + target.Seconds()*smallBonus/float64(max(s.Load, Floor))

	if d.dip.observe(s, latency) {
		d.base = d.dip.revise(d.base, d.spread, nearTargets*target.Seconds())
		d.round, d.beside, d.roundFrom = mean{}, 0, s.Answered
	}
	if d.dip.active() {
		return 0
	}
	// Only requests sent since the last verdict show what it changed.
	if !s.Sent.Before(d.roundFrom) {
		d.beside += s.Beside
		if d.round.add(latency); d.round.n >= min(max(s.InFlight/2, minRound), maxRound) {
			d.endRound(s, allowed, l)
		}
	}
	if d.base == 0 {
		return min(latency/doubling.Seconds()/2, 1) // The first answers include the handshake.
	}
	due := d.dip.due(s.Answered, seconds(max(latency, d.latest)))
	if due && s.InFlight >= min(l.Seats(), int(l.floor)) && (d.dip.doubt || max(latency, d.latest)-d.base > allowed/4) {
		d.dip.start(s.Answered, max(latency, d.latest), d.rate*d.base, s.InFlight)
		return 0
	}

	return d.gain(latency, allowed, float64(l.Seats()))
}

func (d *Delay) gain(latency, allowed, seats float64) float64 {
	delay := max(latency, d.latest, d.base) - d.base
	if delay >= allowed {
		return 0
	}
	pace := min(min(latency, d.base)/doubling.Seconds(), maxGain, max(maxStep/seats, largeGain))
	room, calm := 1-delay/allowed, max(1-delay/(calmDelay*d.base), 0)
	return max(pace*calm*calm, min(pace, steadyGain)*room*room, 1/seats)
}

func (d *Delay) endRound(s Sample, allowed float64, l *Limit) {
	low, high := d.round.bounds()
	d.latest = max(d.round.value(), tiny)
	d.spread = d.round.spread()
	d.rate = float64(d.beside) / float64(d.round.n) / d.latest
	d.round, d.beside, d.roundFrom = mean{}, 0, s.Answered
	switch {
	case d.base == 0:
		d.base = d.latest
	case high < d.base:
		d.base = max(high, tiny)
	case s.Load <= 2:
		// We are no load, so this is what unloaded looks like now.
		d.base += (min(d.latest, 4*d.base+allowed) - d.base) / 4
	}
	if low-d.base <= allowed {
		d.late = 0
	} else if d.late++; d.late >= slowRounds {
		fits := d.rate * (d.base + allowed)
		l.shrink(min(max(fits/float64(l.Seats()), maxShrink), minShrink))
	}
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

// mean accumulates latencies.
type mean struct {
	n            int
	sum, squares float64
}

func (m *mean) add(x float64) {
	m.n++
	m.sum += x
	m.squares += x * x
}

func (m *mean) value() float64 { return m.sum / float64(m.n) }

func (m *mean) spread() float64 {
	return math.Sqrt(max(m.squares/float64(m.n)-m.value()*m.value(), 0))
}

// bounds returns the mean less and plus two standard errors, so that an
// operation whose latency varies by nature isn't taken for one that queues.
func (m *mean) bounds() (low, high float64) {
	v := m.value()
	margin := 2 * m.spread() / math.Sqrt(float64(max(m.n-1, 1)))
	return v - margin, v + margin
}
