// Package retry decides when to try again: back-off, its memory across
// requests, the retry budget, and the pause when nothing gets through.
//
// The package is a state machine. Time and chance are arguments, and there is
// no goroutine, lock or I/O.
package retry

import "time"

// jitter is how far above its floor a wait may be drawn. Clients that were
// rejected together must not come back together.
const jitter = 0.5

// Backoff returns initial doubled level times, and at most limit.
func Backoff(initial, limit time.Duration, level int) time.Duration {
	d := initial
	for ; level > 0 && d < limit; level-- {
		if d > limit/2 {
			return limit
		}
		d *= 2
	}
	return min(d, limit)
}

// Wait draws the wait before a retry, given chance in [0, 1). It is never under
// what the server asked, and over backoff only by jitter on what the server asked.
func Wait(asked, backoff time.Duration, chance float64) time.Duration {
	floor := max(asked, time.Duration(float64(backoff)/(1+jitter)))
	return floor + time.Duration(float64(floor)*jitter*chance)
}

// Fit shortens a wait that would outlast the time left, so that back-off never
// fails a request that a punctual retry would have saved. It leaves at least half
// of the spare time for the retry itself. asked must be under left.
func Fit(wait, asked, left time.Duration, chance float64) time.Duration {
	if wait < left {
		return wait
	}
	return asked + time.Duration(float64(left-asked)*(1+chance)/4)
}
