package limit

import (
	"math"
	"time"
)

// A round measures roundSize requests that were sent one after another. It ends
// when three quarters have been answered, so that a few hung ones can't stall it.
const roundSize = 32

// An Average is a running geometric mean of about the last eight latencies, which
// one very slow answer moves little. The zero value has seen none.
type Average struct{ log, n float64 }

// Add takes in one latency.
func (a *Average) Add(latency time.Duration) {
	a.n = min(a.n+1, 8)
	a.log += (math.Log(seconds(latency)) - a.log) / a.n
}

// Value returns the mean, or 0.
func (a *Average) Value() time.Duration { return duration(a.seconds()) }

func (a *Average) seconds() float64 {
	if a.n == 0 {
		return 0
	}
	return math.Exp(a.log)
}

func (a *Average) set(seconds float64) { a.log, a.n = math.Log(seconds), max(a.n, 1) }

// A Ticket is what a Controller needs to know about a request's send.
type Ticket struct{ round, load uint32 }

// Light reports whether so little was in flight that the latency counts as unloaded.
func (t Ticket) Light() bool { return t.load <= Initial }

// A Sample is one answer.
type Sample struct {
	Ticket         Ticket
	Sent, Answered time.Time
	// InFlight includes this request. Waiting counts those that lack a seat.
	InFlight, Waiting int
}

// Latency returns how long the answer took.
func (s Sample) Latency() time.Duration { return s.Answered.Sub(s.Sent) }

// A measure is the result of a round. Times are in seconds.
type measure struct {
	load              float64 // the mean number in flight
	latency, quickest float64 // the geometric mean, and the minimum
	variance          float64 // the squared standard error of log(latency)
	inFlight, demand  int     // at the end; demand includes the waiters
}

type round struct {
	id                         uint32
	sent, answered             int
	load, log, squares, lowest float64
}

// join returns the id of the round that a request is part of, or 0.
func (r *round) join() uint32 {
	if r.sent == roundSize {
		return 0
	}
	r.sent++
	return r.id
}

// leave frees the place of a request that gave no measurement.
func (r *round) leave(id uint32) {
	if id == r.id {
		r.sent--
	}
}

func (r *round) restart() { *r = round{id: max(r.id+1, 1)} }

// add takes in an answer, and returns the measure if that ends the round.
func (r *round) add(s Sample) (measure, bool) {
	if s.Ticket.round != r.id {
		return measure{}, false
	}
	latency := seconds(s.Latency())
	if r.answered++; r.answered == 1 || latency < r.lowest {
		r.lowest = latency
	}
	log := math.Log(latency)
	r.load, r.log, r.squares = r.load+float64(s.Ticket.load), r.log+log, r.squares+log*log
	if r.answered < roundSize*3/4 {
		return measure{}, false
	}
	n := float64(r.answered)
	m := measure{
		load: r.load / n, latency: math.Exp(r.log / n), quickest: r.lowest,
		variance: max(r.squares/n-r.log*r.log/(n*n), 0) / n, inFlight: s.InFlight, demand: s.InFlight + s.Waiting,
	}
	r.restart()
	return m, true
}

// A budget is the time that recent requests were given. It is a harmonic mean, so
// requests with no deadline count, and a few in a hurry move it little.
type budget struct{ inverse, n float64 }

func (b *budget) add(now, due time.Time) {
	var inverse float64
	if !due.IsZero() {
		inverse = 1 / max(due.Sub(now), time.Second).Seconds()
	}
	b.n = min(b.n+1, roundSize)
	b.inverse += (inverse - b.inverse) / b.n
}

// seconds is infinite if none had a deadline.
func (b *budget) seconds() float64 { return 1 / b.inverse }

// seconds is never 0, which a fake clock can give, so it has a logarithm.
func seconds(d time.Duration) float64 { return max(d, time.Microsecond).Seconds() }

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
