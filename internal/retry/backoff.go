// Package retry decides when to try again: back-off, its memory across
// requests, the retry budget, and the pause when nothing gets through.
//
// The package is a state machine. Time and chance are arguments, and there is
// no goroutine, lock or I/O.
package retry

import (
	"cmp"
	"time"
)

// Clients that were rejected together must not come back together, so a back-off is
// drawn from up to jitter above its floor. A wait that the server named gets only
// askedJitter, since a stock client adds none, and a late retry makes the whole job late.
const jitter, askedJitter = 0.5, 0.1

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

// Wait draws the wait before a retry, given chance in [0, 1). It is never under what
// the server asked, and over backoff only by jitter on what the server asked.
func Wait(asked, backoff time.Duration, chance float64) time.Duration {
	return time.Duration(max(float64(asked)*(1+askedJitter*chance), float64(backoff)/(1+jitter)*(1+jitter*chance)))
}

// Early returns a wait that leaves at least half of the spare time for the request.
func Early(asked, left time.Duration, chance float64) time.Duration {
	return asked + time.Duration(float64(left-asked)*(1+chance)/4)
}

// Fit is Wait for a request that has a deadline. It never fails one that a stock client,
// which retries each time the server allows, would have saved. Without a back-off it adds
// no jitter. With one, if no further attempt would fit into the time left, the wait is as
// long as can still finish, and last is true. latency is 0 if unknown, and asked must be
// under left.
func Fit(asked, backoff, left, latency time.Duration, chance float64) (wait time.Duration, last bool) {
	if backoff <= asked {
		return asked, false
	}
	wait = Wait(asked, backoff, chance)
	spare := left - asked
	margin := min(max(cmp.Or(2*latency, spare/4), left/25), spare/2)
	latest := left - max(margin, 1) - time.Duration(float64(margin)*jitter*chance)
	switch {
	case wait >= latest && asked == 0:
		// The server named no time, so a stock client wouldn't have retried at all.
		return Early(asked, left, chance), true
	case wait >= latest, asked > 0 && latest-wait <= 2*asked:
		return latest, true
	default:
		return wait, false
	}
}
