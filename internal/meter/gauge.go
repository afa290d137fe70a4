package meter

import "time"

const (
	// reserveShare is the part of a quota that is left to Critical requests.
	reserveShare = 0.1
	// Nothing is slowed while more than this part of a quota is left. A fixed
	// window is slowed sooner than a bucket, because emptying it costs minutes.
	freeBucket, freeWindow = 1.0 / 4, 1.0 / 2
	// horizon is the time over which a bucket's headroom is spread. It must be
	// well under the time in which the bucket fills, or refill is lost.
	horizon = time.Second
	// maxProbe is the longest wait between two requests. Only a request shows
	// that a quota has returned.
	maxProbe = 30 * time.Second
	// refilledFor is how long a refill that was seen within the reserve is believed.
	refilledFor = 2 * maxProbe
	// newWindow is the rise, as a part of the quota, that shows a new window.
	newWindow = 0.25
	// A quota that stays within its reserve for this long, on top of its window,
	// has become smaller.
	shrunkAfter = 2 * time.Minute
)

// A Gauge paces requests by what the server says is left of a quota, when it
// doesn't say when the quota returns.
//
// It spreads what is left above a reserve over the next second, or over the rest
// of the window. The level then settles where we send just what is refilled and
// neighbours leave, so the refill need not be known, and processes that read the
// same level take equal shares.
//
// The zero value limits nothing.
type Gauge struct {
	// Yields is that of the [Meter]. Such a Gauge waits ever longer while the count is low.
	Yields bool

	known          bool
	size, charge   float64
	reported       float64
	level          float64 // reported, less what has been sent since
	readAt, sentAt time.Time
	probe          time.Duration // between requests while there is no headroom
	window         time.Duration
	ends, returns  time.Time

	// Since lowSince every count has been within the reserve, and at most lowPeak.
	lowSince time.Time
	lowPeak  float64

	// When the count was last seen to be refilled, and to be spent by others, within the reserve.
	refilledAt, takenAt time.Time
	// refill is the least that the count gains in a second, if it rose within the reserve.
	refill float64
}

// Read learns from an answer.
func (g *Gauge) Read(r Reading) {
	remaining := float64(r.Remaining)
	g.charge, g.window = float64(max(r.Charge, 1)), r.Window
	g.resize(r)
	if g.known && r.Sent.Before(g.readAt) {
		// Answers overtake each other, and this one may be the older.
		remaining = min(remaining, g.reported)
	} else {
		g.watchReserve(r)
		g.follow(r.Answered, remaining)
	}
	if r.Sent.After(g.sentAt) { // The request that made the quota known was not recorded.
		g.sentAt = r.Sent
	}
	g.known, g.reported = true, remaining
	g.level = remaining - float64(r.InFlight)*g.charge
}

// resize sets the quota's size: what the server states, or else the highest count
// seen. A quota can also shrink, and its old reserve would then cover all of it.
// To mistake a neighbour's burst for that only makes the reserve smaller.
func (g *Gauge) resize(r Reading) {
	remaining := float64(r.Remaining)
	if g.size = max(g.size, remaining+1); r.Limit > 0 && r.Limit >= r.Remaining {
		g.size = float64(r.Limit)
		return
	}
	if g.headroom(remaining) >= 1 {
		g.lowSince = time.Time{}
		return
	}
	if g.lowSince.IsZero() {
		g.lowSince, g.lowPeak = r.Answered, 0
	}
	g.lowPeak = max(g.lowPeak, remaining)
	fellAtOnce := g.known && g.level > g.size/2 && !r.Rejected
	if fellAtOnce || r.Answered.Sub(g.lowSince) > shrunkAfter+g.window {
		g.size, g.lowSince = g.lowPeak+1, time.Time{}
	}
}

// watchReserve compares a count within the reserve with what the refill and our own
// requests would leave.
func (g *Gauge) watchReserve(r Reading) {
	remaining := float64(r.Remaining)
	if !g.known || g.window > 0 || g.headroom(remaining) >= 1 {
		return
	}
	if r.Answered.Sub(g.refilledAt) >= refilledFor {
		g.refill = 0
	}
	if !r.Rejected && remaining >= g.reported {
		g.refilledAt = r.Answered
	}
	expected := g.level
	if rest := r.Sent.Sub(g.readAt); rest >= horizon/2 && r.InFlight == 0 && !r.Rejected && !g.Yields {
		// Counts are rounded, so either figure may be off by one request.
		expected += max(g.refill*rest.Seconds()-g.charge, 0)
		g.refill = max(g.refill, (remaining-g.level-g.charge)/r.Answered.Sub(g.readAt).Seconds())
	}
	// A rejection after a rest shows the same as a fall, when there is nothing left to fall.
	if remaining < min(expected, g.reserve()) || r.Rejected && r.Sent.Sub(g.readAt) >= horizon {
		g.takenAt = r.Answered
	}
}

// Drained reports whether a neighbour takes the whole refill, and the reserve too. To
// hold back would then leave us nothing, and save nothing for Critical requests.
func (g *Gauge) Drained() bool {
	return g.known && !g.Yields && g.takenAt.Equal(g.readAt) && g.reported <= g.reserve()/2 && g.readAt.Sub(g.refilledAt) < refilledFor
}

// follow compares a reading with the one before.
func (g *Gauge) follow(now time.Time, remaining float64) {
	if g.window > 0 {
		if !g.known || remaining-g.reported > newWindow*g.size {
			g.ends = now.Add(g.window)
		} else if !now.Before(g.ends) {
			g.ends = now.Add(g.window - now.Sub(g.ends)%g.window)
		}
	}
	switch reserve := g.reserve(); {
	case !g.known || g.headroom(remaining) >= 1:
		g.probe = horizon
	case remaining < reserve/2 && remaining >= g.reported:
		// A neighbour takes the refill, reserve and all. Holding back would only
		// give it our share too.
		g.probe = max(g.probe/2, time.Duration(float64(horizon)/reserve))
	case remaining < g.reported || g.Yields:
		g.probe = min(2*g.probe, g.longestProbe())
	}
	g.readAt = now
}

// longestProbe is the time in which the reserve is refilled, as far as we know. A count
// that stays low for longer is kept there by a neighbour, who would gain by a longer wait.
func (g *Gauge) longestProbe() time.Duration {
	if g.refill*maxProbe.Seconds() <= g.reserve()+g.charge {
		return maxProbe
	}
	return max(seconds((g.reserve()+g.charge)/g.refill), horizon)
}

// Ignored says that requests aren't following the Gauge. Their readings then say nothing
// about how long to wait, or about a quota that has become smaller.
func (g *Gauge) Ignored() { g.probe, g.lowSince = horizon, time.Time{} }

// Returns records when the server says that a spent quota is back.
func (g *Gauge) Returns(at time.Time) { g.returns = at }

// Forget stops the pacing until the next reading.
func (g *Gauge) Forget() { g.known = false }

// Sent records a request.
func (g *Gauge) Sent(now time.Time) { g.level, g.sentAt = g.level-g.charge, now }

// Opens returns when the next request may be sent, which may be past.
func (g *Gauge) Opens() time.Time {
	free, spread, probe := freeBucket, horizon, g.probe
	if left := g.ends.Sub(g.sentAt); g.window > 0 {
		free = freeWindow
		if left > 0 {
			spread, probe = min(left, g.window), left
		}
	}
	wait := probe
	switch headroom := g.headroom(g.level); {
	case !g.known || headroom >= 1 && g.level > free*g.size:
		return time.Time{}
	case headroom >= 1:
		wait = time.Duration(float64(spread) / (headroom + 1))
	}
	at := g.sentAt.Add(min(wait, maxProbe))
	if g.returns.After(g.sentAt) && g.returns.Before(at) {
		return g.returns
	}
	return at
}

func (g *Gauge) reserve() float64 { return float64(int(reserveShare * g.size)) }

// headroom is how many requests fit above the reserve. One that costs more than
// the whole quota must still be sent some time, which the probes see to.
func (g *Gauge) headroom(level float64) float64 { return (level - g.reserve()) / g.charge }
