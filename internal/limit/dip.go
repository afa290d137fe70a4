package limit

import (
	"math"
	"time"
)

const (
	// dipPeriod is the shortest time between dips. Past nearLatency it doubles, and
	// past slowLatency it is eight times as long, which bounds their cost. The steps
	// are few and wide, so that clients of one server agree on the period.
	dipPeriod   = 2 * time.Second
	nearLatency = 250 * time.Millisecond
	slowLatency = 2 * time.Second
	// periodTrips is the least number of round trips in a period. Clients that are
	// still in one dip when the next is due fall out of step, never see the queue
	// empty, and drive it up.
	periodTrips = 6
	// shallow is the part of the estimated queue-free load that a dip keeps. It is
	// under one so that an estimate that is too high shows.
	shallow = 0.75
	// deep is the part of its load that is kept while the estimate is in doubt.
	// Clients that started on a busy server would otherwise take minutes to drain it.
	deep = 0.1
	// minDipSeats keeps enough answers coming to measure.
	minDipSeats = 2
	// agreement is how near the estimate a measurement confirms it.
	agreement = 0.125
	// nearTargets is the latency, in delay targets, up to which a dip is simply
	// believed. It covers what the dips of many clients still leave in the server.
	nearTargets = 2
	// unmoved is the part of its latency that must outlast two dips in a row for
	// the estimate to rise past that. If sending less helped, the rest may
	// be a queue too, and clients that took it for distance would drive it up.
	unmoved = 0.75
)

// A dip measures the unloaded latency again. It sends less for two round trips,
// and in a third waits for the slower answers. The lowest stretch of it counts,
// since other clients' dips don't begin and end quite with it.
type dip struct {
	next             time.Time
	from, until, end time.Time
	seats            int
	before           float64 // the latency when it began
	stretches        [4]mean

	doubt  bool // the last dip disagreed with the estimate
	higher bool // and found the latency unmoved
}

func (d *dip) active() bool { return !d.end.IsZero() }

// due reports whether one of the instants that all processes share just passed.
func (d *dip) due(now time.Time, latency time.Duration) bool {
	if now.Before(d.next) {
		return false
	}
	tick := now.Truncate(dipPeriod)
	late := now.Round(0).Sub(tick)
	d.next = now.Add(dipPeriod - late) // Added to now, so that it keeps the monotonic clock.
	period := dipPeriod
	switch {
	case latency > slowLatency && !d.doubt:
		period *= 8
	case latency > nearLatency:
		period *= 2
	}
	for period/periodTrips < latency {
		period *= 2
	}
	return late < max(latency, dipPeriod/4) && tick.Truncate(period).Equal(tick)
}

// start begins a dip. unqueued is the load that, by the present estimate, would
// leave no queue.
func (d *dip) start(now time.Time, latency, unqueued float64, inFlight int) {
	seats := shallow * min(unqueued, float64(inFlight))
	if d.doubt {
		seats = min(seats, deep*float64(inFlight))
	}
	trip := seconds(latency)
	d.from, d.until, d.end = now.Add(trip/2), now.Add(2*trip), now.Add(3*trip)
	d.seats, d.before, d.stretches = max(int(seats), minDipSeats), latency, [4]mean{}
}

// observe reports whether the dip has just ended.
func (d *dip) observe(s Sample) bool {
	if !d.active() {
		return false
	}
	if !s.Sent.Before(d.from) && s.Sent.Before(d.until) {
		d.stretches[time.Duration(len(d.stretches))*s.Sent.Sub(d.from)/d.until.Sub(d.from)].add(s.latency())
	}
	if s.Answered.Before(d.end) {
		return false
	}
	d.end = time.Time{}
	return true
}

// result returns the latency that the dip found, or infinity, and its standard
// error. spread is that of single latencies, which a few samples can't tell.
func (d *dip) result(spread float64) (measured, margin float64) {
	measured = math.Inf(1)
	for _, m := range d.stretches {
		if m.n == 0 {
			continue
		}
		if e := spread / math.Sqrt(float64(m.n)); m.value()+e < measured+margin {
			measured, margin = max(m.value(), tiny), e
		}
	}
	return measured, margin
}

// revise returns the unloaded latency in the light of the dip's result.
func (d *dip) revise(estimate, measured, margin, near float64) float64 {
	if math.IsInf(measured, 1) {
		return estimate
	}
	wasHigher := d.higher
	d.doubt = math.Abs(measured-estimate) > agreement*estimate+margin
	d.higher = d.doubt && measured > estimate && measured+margin > unmoved*d.before
	switch {
	case measured <= near:
		return measured // All clients of the server then agree on it.
	case measured < estimate:
		return min(measured+margin, estimate)
	case d.higher && wasHigher:
		d.doubt, d.higher = false, false
		return measured + margin
	default:
		return estimate
	}
}
