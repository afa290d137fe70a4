package meter

import (
	"math"
	"time"
)

// Starting to limit.
const (
	// suspicious is the score at which rejections are taken for a quota. Each adds
	// one and each success takes off forgiven, so that a lone one limits nothing.
	suspicious = 3
	forgiven   = 0.2
	// firstRate is the least that a first probe starts from, a second. A quota that
	// was empty when we came has shown nothing about its refill.
	firstRate = 10
	// minRate keeps a long run of rejections from delaying the way back.
	minRate = 0.25
	// longestTrip bounds the round trip, which is timed by rejections since they do no work.
	longestTrip = time.Second
	// timerSlack is how much lateness is made up for, since timers are coarse.
	timerSlack = 10 * time.Millisecond
)

// Probing and competing.
const (
	// A probe sends probeFactor requests for each that is served. Beside a neighbour
	// that sends N of a quota's R a second, a factor of k gets R - N/k through.
	probeFactor = 2
	// competeFactor is about what the SDKs' own retries send when they have many workers.
	competeFactor = 6
	// step is how much a served request raises the rate. A rejection lowers it by as
	// much as balances that at the factor.
	step = 1.1
	// A probe ends after probeServed successes or probeRejected rejections. Each
	// contest in a row lasts longer times as long as the last, up to maxContests of them.
	probeServed, probeRejected = 8, 16
	longer, maxContests        = 5, 3
	// A probe lasts for this many round trips, since each blurs its measurement.
	probeTrips = 6
	// A short probe may miss a neighbour by chance, so it is repeated after this many
	// successes, and then ever more rarely.
	reprobeServed = 500
	// outageAfter is how many rejections in a row show that nothing gets through.
	outageAfter = 16
)

// Pacing.
const (
	// underRate is the part of the measured rate that a cycle starts at.
	underRate = 0.9
	// deepestCut bounds one step down. An idle spell also makes a measurement low.
	deepestCut = 0.6
	// risen is how far a measurement must exceed the last to count as rising.
	risen = 1.03
	// A cycle is back at the measured rate after as many requests as the
	// measurement rests on, within these bounds: a rough one is soon tried again,
	// and a good one costs about one rejection in a hundred.
	minCycle, maxCycle = 2, 120
	// A cycle of a fast quota lasts for shortestCycle, or the answers to its
	// overshoot would come too late. That of a slow or idle one lasts for longestCycle.
	shortestCycle, longestCycle = 5 * time.Second, 25 * time.Second
	// A cycle that isn't back at the measured rate yet ends only for this many rejections,
	// and this many for each success. Fewer may be chance, since its bucket starts empty.
	earlyRejections, earlyShare = 3, 0.05
	// pacingTrips is the fewest round trips in a cycle. Its first requests overtake the last cycle's.
	pacingTrips = 3
	// futileCuts in a row, each followed by early rejections, show that sending less doesn't help.
	futileCuts = 3
	// fairSample is the fewest requests that a measurement needs to count as rising.
	fairSample = 4
	// outgrown is how far past its measurement a Rate goes before it is dropped.
	outgrown = 30
	// A neighbour is taking what we leave if a measurement falls to this part of the
	// best. A Rate that yields waits until it has lost half.
	lostShare, yieldedShare = 0.95, 0.5
)

// A phase is what a Rate is doing.
type phase int

const (
	// unlimited: too few rejections have come to suggest a quota.
	unlimited phase = iota
	// probing: it sends more than gets through, to measure how much that is.
	probing
	// pacing: it sends about what was measured, and is rarely rejected.
	pacing
	// competing: it sends far more than gets through, since a neighbour takes the rest.
	competing
)

// A Rate learns how many requests a second a server takes, from rejections alone.
//
// At two rejections the server's bucket was empty, so what it served between them
// is its refill, less what neighbours took. A short probe makes the first such
// measurement. Each cycle of pacing then starts a little under the last one, and
// rises along a cubic until the next rejection. The bucket keeps what the slow
// start of a cycle leaves, so next to nothing goes unused.
//
// Alone, sending less costs nothing until it is less than the refill. Beside a
// neighbour that never backs off, the quota goes to each in proportion to what it
// sends, so every cut lowers the next measurement. When that shows, the Rate competes
// for a while as a stock client's retries would, and then tries pacing again.
//
// The zero value limits nothing.
type Rate struct {
	// Yields leaves a neighbour up to half of what we could get by competing.
	Yields bool

	phase phase
	// base is what was measured while pacing, and what is sent in the other phases.
	base float64
	// measured is the last measurement. best is the surest high one since pacing began.
	measured, best float64
	cycle          float64 // in requests
	// rising says that the last cycle measured more than the one before. A small
	// bucket overflows while we send too slowly, so the refill may be higher still,
	// and this cycle starts at the measured rate and not under it.
	rising         bool
	contests, cuts int     // in a row
	paced          float64 // requests served while pacing, since the last of the reprobes
	reprobes       int

	since            time.Time     // the start of the phase or cycle
	served, rejected float64       // of the requests sent since then
	paused           time.Duration // since then, in short pauses
	last             time.Time     // the slot of the last request

	trip       time.Duration // about the longest recent round trip
	score      float64
	inARow     int // rejections
	rejectedAt time.Time
}

// Measured returns how many requests a second were last found to get through, or 0.
func (r *Rate) Measured() float64 { return r.measured }

// PerSecond returns the rate, or 0 if nothing is limited.
func (r *Rate) PerSecond(now time.Time) float64 {
	switch {
	case r.phase == unlimited:
		return 0
	case r.phase != pacing && now.Sub(r.rejectedAt) > longestCycle:
		return 0
	case r.phase != pacing:
		return max(r.base*math.Pow(deepestCut, float64(max(r.inARow-outageAfter, 0))/earlyRejections), minRate)
	}
	x := r.progress(now)
	growth := underRate + (1-underRate)*x*x*x
	if r.rising {
		growth += 1 - underRate
	}
	if growth < outgrown {
		return r.base * growth
	}
	return 0
}

// pushes reports whether it is finding out what gets through, and some does.
func (r *Rate) pushes() bool {
	if r.phase == competing {
		return r.inARow < outageAfter
	}
	return (r.phase == probing || r.phase == pacing && r.contests > 0) && r.inARow < outageAfter/2
}

// progress is 1 when a cycle is back at the measured rate.
func (r *Rate) progress(now time.Time) float64 {
	return max(r.served/r.cycle, float64(now.Sub(r.since))/float64(longestCycle))
}

// Opens returns when the next request may be sent, which may be past.
func (r *Rate) Opens() time.Time {
	if perSecond := r.PerSecond(r.last); perSecond > 0 {
		return r.last.Add(seconds(1 / perSecond))
	}
	return time.Time{}
}

// Sent records a request.
func (r *Rate) Sent(now time.Time) {
	if r.phase == unlimited {
		return
	}
	if slot := r.Opens(); !slot.After(now) && now.Sub(slot) < timerSlack {
		now = slot
	}
	r.last = now
}

// Served learns from a request, sent at sent, that the server took.
func (r *Rate) Served(now, sent time.Time) {
	r.score = max(r.score-forgiven, 0)
	r.expire(now)
	// Late answers to the burst that emptied the bucket are no part of its refill.
	if r.phase != unlimited && !sent.After(r.since) {
		return
	}
	r.served, r.inARow = r.served+1, 0
	if r.phase == probing || r.phase == competing {
		r.adjust(now, sent, 1)
	}
}

// Rejected learns from a request, sent at sent, that the server turned away.
func (r *Rate) Rejected(now, sent time.Time) {
	r.expire(now)
	r.trip = max(min(now.Sub(sent), longestTrip), r.trip*9/10)
	r.score, r.rejectedAt = min(r.score+1, suspicious), later(r.rejectedAt, now)
	if r.phase == unlimited {
		if r.score >= suspicious {
			r.contests, r.cuts, r.inARow, r.paced, r.reprobes, r.last = 0, 0, 0, 0, 0, now
			r.become(now, probing, max(r.served/max(now.Sub(r.since), time.Second).Seconds(), firstRate))
		}
		return
	}
	if !sent.After(r.since) {
		return
	}
	r.rejected, r.inARow = r.rejected+1, r.inARow+1
	switch length := math.Pow(longer, float64(max(r.contests-1, 0))); {
	case r.phase == pacing:
		if now.Sub(r.since) >= pacingTrips*r.trip && (r.endsEarly() || r.progress(now) >= 1) {
			r.endCycle(now)
		}
	case now.Sub(r.since) >= probeTrips*r.trip && (r.served >= probeServed*length || r.rejected >= probeRejected*length*length):
		r.endProbe(now)
	case r.phase == probing:
		r.adjust(now, sent, -1.0/(probeFactor-1))
	default:
		r.adjust(now, sent, -1.0/(competeFactor-1))
	}
}

// Paused tells of a pause that the server asked for. The bucket fills meanwhile, and
// the requests that this pays for would otherwise look like a rate that was outgrown.
func (r *Rate) Paused(now, until time.Time) {
	r.cycle = max(r.cycle, min(r.base*until.Sub(now).Seconds(), maxCycle))
	if from := later(now, r.rejectedAt); until.After(from) && until.Sub(now) <= shortPause {
		r.paused += until.Sub(from)
	}
	r.rejectedAt = later(r.rejectedAt, until)
}

// adjust moves the rate of a probe or contest by some steps. The answers of one
// round trip all describe the same rate, so together they count as about one.
func (r *Rate) adjust(now, sent time.Time, steps float64) {
	inFlight := min(r.base, (r.served+r.rejected)/now.Sub(r.since).Seconds()) * now.Sub(sent).Seconds()
	if steps > 0 && r.score < 1 {
		steps *= suspicious // Nothing has been rejected for a while.
	}
	through, _, _ := r.measure(now)
	floor := minRate
	if r.phase == competing {
		floor = r.leastInContest()
	}
	r.base = min(max(r.base*math.Pow(step, steps/max(inFlight/4, 1)), floor), max(r.base, outgrown*through))
}

// leastInContest is the rate under which a contest doesn't go, since that would only get less.
func (r *Rate) leastInContest() float64 { return max(competeFactor*r.best, firstRate) / 2 }

// measure returns the requests served a second since the bucket was last empty. A
// part of a token at each end, and the round trip, leave the truth between least and most.
func (r *Rate) measure(now time.Time) (measured, least, most float64) {
	elapsed := now.Sub(r.since).Seconds()
	blur := min(r.trip.Seconds(), elapsed) / 2
	return r.served / elapsed, max(r.served-0.5, 0) / (elapsed + blur), (r.served + 1) / (elapsed - blur)
}

// endProbe ends a probe or a contest, and starts pacing at what it measured.
func (r *Rate) endProbe(now time.Time) {
	measured, least, most := r.measure(now)
	best := least
	if r.phase == competing && r.served >= probeServed {
		best = max(least, min(r.best, most)) // A short contest doesn't overrule what it agrees with.
	}
	r.best, r.rising = best, false
	r.pace(now, measured, max(measured, 1/now.Sub(r.since).Seconds()))
}

func (r *Rate) endsEarly() bool { return r.rejected >= max(earlyRejections, r.served*earlyShare) }

func (r *Rate) endCycle(now time.Time) {
	measured, least, most := r.measure(now)
	share := lostShare
	if r.Yields {
		share = yieldedShare
	}
	// If we had little to send, a low measurement says nothing about neighbours.
	busy := r.endsEarly() || r.served+r.rejected >= underRate*underRate*r.base*(now.Sub(r.since)-r.paused).Seconds()
	if r.cuts++; !r.endsEarly() {
		r.cuts = 0
	}
	if r.served > 0 && (busy && most < share*r.best || r.cuts >= futileCuts && r.served < r.rejected*futileCuts) {
		r.contests, r.cuts, r.best = min(r.contests+1, maxContests), 0, min(r.best, 2*most)
		r.become(now, competing, r.leastInContest())
		return
	}
	if r.paced += r.served; !r.Yields && r.paced > max(reprobeServed, r.base*longestCycle.Seconds())*float64(1+r.reprobes*r.reprobes) {
		r.reprobes++
		r.reprobe(now)
		return
	}
	if !r.endsEarly() && r.served >= probeServed && measured >= r.best {
		r.contests = max(r.contests-1, 0)
	}
	measured = min(measured, r.PerSecond(now))
	if r.rising = r.served >= fairSample && measured > r.base*risen; r.served >= probeServed {
		r.best = max(r.best, min(least, measured))
	}
	r.pace(now, measured, max(measured, deepestCut*r.base))
}

// reprobe measures afresh, starting above the present rate.
func (r *Rate) reprobe(now time.Time) {
	r.paced, r.contests, r.rejectedAt = 0, 0, later(r.rejectedAt, now)
	r.become(now, probing, probeFactor*r.base)
}

// pace starts a cycle.
func (r *Rate) pace(now time.Time, measured, base float64) {
	if base = max(base, minRate); measured > 0 {
		r.measured = measured
	}
	r.cycle = min(max(r.served, minCycle), max(maxCycle, base*shortestCycle.Seconds()), base*longestCycle.Seconds())
	r.become(now, pacing, base)
}

// expire drops a rate that no longer limits anything. While there is none, it keeps
// the count to the last seconds.
func (r *Rate) expire(now time.Time) {
	switch age := now.Sub(r.since); {
	case r.phase != unlimited:
		if r.PerSecond(now) == 0 {
			r.become(now, unlimited, 0)
		}
	case age > 4*time.Second:
		r.become(now, unlimited, 0)
	case age > 2*time.Second:
		r.since, r.served = now.Add(-age/2), r.served/2
	}
}

func (r *Rate) become(now time.Time, p phase, base float64) {
	r.phase, r.base, r.since, r.served, r.rejected, r.paused = p, base, now, 0, 0, 0
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
