package limit

import (
	"math"
	"time"
)

const (
	// averaged is about how many answers an average remembers.
	averaged = 8
	// jump is how many times slower one answer at low load must be to replace the
	// unloaded latency. A burst through a new webhook has only a few such answers.
	jump = 4
	// nearUnloaded is the latency, as a multiple of the unloaded one, that ordinary
	// jitter explains.
	nearUnloaded = 1.25
)

// An average is a running geometric mean of latencies, which one very slow answer
// moves little. The zero value has seen none.
type average struct {
	log, n float64
	value  time.Duration
}

func (a *average) add(latency time.Duration) {
	a.n = min(a.n+1, averaged)
	a.log += (math.Log(float64(max(latency, 1))) - a.log) / a.n
	a.value = time.Duration(math.Round(math.Exp(a.log)))
}

// A Latency is how long served requests take. The zero value has seen none.
type Latency struct {
	recent, unloaded average
	load             float64 // the mean that the recent answers met
}

// Recent returns the mean of the last few answers, or 0.
func (l *Latency) Recent() time.Duration { return l.recent.value }

// Within returns what Recent would fall to in a queue with at most that many in flight.
func (l *Latency) Within(seats int) time.Duration {
	return time.Duration(float64(l.Recent()) * min(float64(seats)/max(l.load, 1), 1))
}

// Unloaded returns the mean without queueing, or 0.
func (l *Latency) Unloaded() time.Duration { return l.unloaded.value }

// add takes in an answer whose request was one of load in flight, and met no queue if unloaded.
func (l *Latency) add(latency time.Duration, load int, unloaded bool) {
	l.recent.add(latency)
	l.load += (float64(load) - l.load) / l.recent.n
	switch {
	case !unloaded:
		if l.recent.n == averaged && l.recent.value < l.unloaded.value {
			l.unloaded = l.recent // It was measured in a slow spell.
		}
	case latency > jump*l.unloaded.value:
		l.unloaded = average{}
		fallthrough
	default:
		l.unloaded.add(latency)
	}
}

// room returns how many times its load an answer shows room for. Under 1 it queued.
func room(latency, unloaded, target time.Duration) float64 {
	// A slow operation's jitter would hide a fixed target.
	allowed := max(target, unloaded/2)
	return float64(unloaded+allowed) / float64(max(latency, 1))
}
