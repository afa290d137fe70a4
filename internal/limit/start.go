package limit

import "time"

const (
	// A latency is steady if the quickest answer takes that part of the usual time,
	// and not at all steady if it takes less than unsteady.
	steady, unsteady = 0.88, 0.75
	// startTrips is how long, in round trips of the first flight, a straggler may
	// revise the estimate. One that hung must not overrule what was learned since.
	startTrips = 4
)

// A start takes an operation's first measure of the unloaded latency, from its
// first two flights. The first alone can't be trusted: it waits for the handshake,
// and for whatever else began in the same moment, here or in other clients.
type start struct {
	// The first flight is what was sent before the first answer, and the second
	// what followed it up to the answer that makes Initial.
	flights [2]mean
	ends    [2]time.Time
	answers int
	remote  float64 // summed over the second flight
	nearest float64 // what the host's earlier requests had shown of its distance
}

// observe returns a new estimate, or 0 if s doesn't change it. The estimate can
// rise too, since the quickest answers of a flight come first.
func (t *start) observe(s Sample) (estimate float64) {
	if t.answers++; t.answers == 1 {
		t.ends[0], t.nearest = s.Answered, s.Nearest.Seconds()
	}
	switch {
	case t.answers > Initial && s.Answered.Sub(t.ends[1]).Seconds() > startTrips*t.flights[0].value():
		return 0
	case t.first(s):
		t.flights[0].add(s.latency())
	case t.answers <= Initial || !s.Sent.After(t.ends[1]):
		t.flights[1].add(s.latency())
		t.remote += s.remote()
	default:
		return 0
	}
	if t.answers == Initial {
		t.ends[1] = s.Answered
	}
	if t.answers < minRound {
		return 0
	}
	estimate = t.flights[0].value()
	if t.flights[1].n >= minRound-1 {
		_, high := t.flights[1].bounds()
		estimate = min(estimate, high)
	}
	return max(estimate, tiny)
}

// first reports whether s was sent before any answer.
func (t *start) first(s Sample) bool { return t.answers == 1 || s.Sent.Before(t.ends[0]) }

// gain grows the limit before there is an estimate, if the host is known to be distant.
func (t *start) gain(s Sample) float64 {
	far := min(t.nearest, s.latency()) / doubling.Seconds()
	return min(far*far, firstGain)
}

// steadiness tells distance, which delays every request alike, from the queue of
// other clients, which some requests get past. It is from 0 to 1.
func (t *start) steadiness() float64 {
	second := t.flights[1]
	if second.n < 2 {
		return 0
	}
	usual := max(t.remote/float64(second.n), tiny)
	return unit((min(t.flights[0].least, second.least)/usual - unsteady) / (steady - unsteady))
}
