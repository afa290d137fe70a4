package limit

import (
	"math"
	"time"
)

// A gain is the seats that one answer adds, so a gain of 1 doubles a limit in a
// round trip. Ramping up is most of what a short job loses on a slow server, and
// overshooting is what it loses on a small one.
const (
	// doubling is the distance at which the gain is 1. A near server answers
	// often, and small steps find its wall with few rejections.
	doubling = 30 * time.Millisecond
	// steadyGain is the most that latency earns while it may be a queue. Clients
	// that start together would each take the others' load for distance.
	steadyGain = 0.3
	// Past dear, round trips cost too much to wait for proof, and a steady latency
	// is believed: it is likelier a webhook than a queue. Past nearLatency any is.
	dear = 60 * time.Millisecond
	// maxGain bounds the overshoot of a small limit, and firstGain that of the
	// first flight.
	maxGain, firstGain = 8, 3
	// A limit grows by maxStep seats or largeGain in a round trip, whichever is
	// more: the step that overshoots is only seen a round trip later. Past
	// nearLatency it is slowStep, or latecomers to a long queue would double it.
	maxStep, slowStep, largeGain = 96, 24, 0.5
	// calmDelay is the part of the unloaded latency by which a round's quickest
	// answer is late when the fast growth ends. The mean would end it too soon, since
	// requests that are sent in one wave delay each other on an idle server too.
	calmDelay = 0.15
)

func (d *Delay) gain(s Sample, allowed float64, seats int) float64 {
	delay := max(s.latency(), d.latest, d.base) - d.base
	if delay >= allowed {
		return 0
	}
	pace := d.pace(s)
	room, calm := 1-delay/allowed, unit(1-(d.quickest-d.base)/(calmDelay*d.base))
	return max(pace*calm*calm*room, min(pace, steadyGain)*room*room, 1/float64(seats))
}

// pace returns the gain on a server that isn't queueing. Latency is proven to be
// distance if no request to the host was quicker, or if sending less didn't cut it.
func (d *Delay) pace(s Sample) float64 {
	far := min(s.remote(), d.base)
	proven := min(far, max(s.Nearest.Seconds(), d.proven)) / doubling.Seconds()
	belief, step := d.start.steadiness(), float64(maxStep)
	if d.base > nearLatency.Seconds() {
		belief, step = 1, slowStep
	}
	pace := max(min(far/doubling.Seconds(), steadyGain), proven, proven*proven, belief*math.Pow(far/dear.Seconds(), 4))
	return min(pace, maxGain, max(step/float64(max(s.Beside, Initial)), largeGain))
}

// wanted returns the gain that would seat half of those who lack a seat. A short
// queue has a round trip to win from a big step, and a Retry-After to lose.
func wanted(s Sample, seats int) float64 {
	lacking := s.Waiting + max(s.InFlight-seats, 0)
	return max(float64(lacking)/float64(2*seats), steadyGain)
}

// unit bounds x to between 0 and 1.
func unit(x float64) float64 { return min(max(x, 0), 1) }
