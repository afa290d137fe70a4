package hotloop

import "time"

const (
	// loopRate is the futile writes a second that an object may have for ever. It is
	// client-go's default QPS, and the rate that the engine holds a loop to.
	loopRate = 5
	// timerRate takes its place for writes of timestamps alone, until a loop is found.
	// It leaves alone a heartbeat on a timer of 100 ms. Any higher, and a loop on a slow
	// server would write three times what a stock client does before it is found.
	timerRate = 11
	// burst is the debt at which an object is in a hot loop.
	burst = 50
	// suspicion is the debt from which others' writes to an object are looked for.
	suspicion = 3

	// spreadStreak is how many futile writes in a row an object needs, for the next
	// ones to count against their call site. The others are the site's rate and limit.
	spreadStreak = 5
	spreadRate   = 20
	spreadBurst  = 4 * burst
)

// A debt is a leaky bucket of futile writes.
type debt struct {
	level float64
	at    time.Time
}

func (d *debt) drain(now time.Time, perSecond float64) {
	if now.After(d.at) {
		d.level, d.at = max(d.level-now.Sub(d.at).Seconds()*perSecond, 0), now
	}
}

func (d *debt) add(n, limit float64) { d.level = min(d.level+n, limit) }

// reached reports whether the debt is at its limit, or was and hasn't halved since.
func (d *debt) reached(limit float64, was bool) bool {
	return d.level >= limit || was && d.level > limit/2
}
