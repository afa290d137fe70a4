// Package retry decides when to try again: back-off, its memory across
// requests, the retry budget, and the pause when nothing gets through.
//
// The package is a state machine. Time and chance are arguments, and there is
// no goroutine, lock or I/O.
package retry

import "time"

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
	const widest = jitter / (1 + jitter)
	return max(asked+time.Duration(float64(asked)*askedJitter*chance), backoff-time.Duration(float64(backoff)*widest*(1-chance)))
}

// Early returns a wait that leaves at least half of the spare time for the request.
func Early(asked, left time.Duration, chance float64) time.Duration {
	return asked + time.Duration(float64(left-asked)*(1+chance)/4)
}

// A Span is the time that a request with a deadline has for its retries.
type Span struct {
	// Spent has passed since a stock client would have made its first attempt, and Left remains.
	Spent, Left time.Duration
	// Latency is how long an attempt takes, or 0 if unknown.
	Latency time.Duration
}

// usable returns the time left in which an attempt can start and still finish.
func (s Span) usable() time.Duration { return max(s.Left-s.Latency-1, 0) }

// LastAttempt returns in how long a stock client, which retries every period, would make
// its last attempt. It is negative if that is past.
func (s Span) LastAttempt(period time.Duration) time.Duration {
	return s.usable() - (s.Spent%period+s.usable()%period)%period
}

// Fit is Wait for a request that has a deadline, which asked must not outlast. It never
// fails one that a stock client would have saved: no back-off skips the time of that
// client's last attempt. last says that this is that attempt.
func Fit(asked, backoff time.Duration, s Span, chance float64) (wait time.Duration, last bool) {
	wait, usable := Wait(asked, backoff, chance), s.usable()
	if asked == 0 {
		// The server named no time, so a stock client wouldn't have retried at all.
		if wait >= usable-min(s.Latency, usable) {
			return Early(0, s.Left, chance), true
		}
		return wait, false
	}
	if usable <= asked {
		return asked, true
	}
	latest := max(s.LastAttempt(asked), asked)
	switch {
	case backoff > asked && latest-wait < asked, backoff <= asked && usable-asked < asked:
		return latest, true
	case backoff > asked:
		return wait, false
	default:
		// Jitter may use a quarter of the time that the last attempt has to spare.
		return min(wait, asked+time.Duration(float64(usable%asked)*chance/4)), false
	}
}
