package headway

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

var (
	// ErrSuperseded is returned by a write that a newer one replaced before the
	// server took it. See [Supersede].
	ErrSuperseded = errors.New("headway: a newer write replaced this one while it waited")
	// ErrQueueFull is in the [ThrottleError] of a request shed under [Policy.MaxQueue].
	ErrQueueFull = errors.New("the queue is full")
	// ErrMaxWait is in the [ThrottleError] of a request that reached [Rule.MaxWait].
	ErrMaxWait = errors.New("the policy's maxWait has passed")
)

// A ThrottleError says that a request was not served because of load, and when
// to come back.
type ThrottleError struct {
	// Until is the earliest time worth trying again, or zero if it is unknown.
	Until time.Time
	// Attempts is how often the request was sent. If 0, Headway refused it.
	Attempts int
	// Err is the server's last answer, or why Headway refused: [ErrQueueFull],
	// [ErrMaxWait], or context.DeadlineExceeded for a pause that outlasts the
	// deadline. It may be nil.
	Err error

	story string
}

func (e *ThrottleError) Error() string {
	text := "headway: " + e.story
	if e.story == "" {
		text = "headway: throttled"
		if !e.Until.IsZero() {
			text += " until " + e.Until.UTC().Format(time.RFC3339)
		}
	}
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

func (e *ThrottleError) Unwrap() error { return e.Err }

// A contextError says that the caller's context stopped a request, and what the
// request was waiting for.
type contextError struct {
	story      string
	err, cause error
	early      bool // the deadline hasn't passed yet, but can't be met
}

func (e *contextError) Error() string {
	text := "headway: " + e.story + ": " + e.err.Error()
	if e.cause != nil && !errors.Is(e.err, e.cause) {
		text += ": " + e.cause.Error()
	}
	return text
}

func (e *contextError) Unwrap() []error {
	if e.cause == nil {
		return []error{e.err}
	}
	return []error{e.err, e.cause}
}

// Timeout is false for an early refusal, or client-go would repeat a watch ten
// times and then swallow the error.
func (e *contextError) Timeout() bool { return !e.early && errors.Is(e.err, context.DeadlineExceeded) }

// stoppedLocked is the error for a waiting call whose context has ended.
func (c *call) stoppedLocked(now time.Time) error {
	who := "the caller cancelled the request"
	if errors.Is(c.ctx.Err(), context.DeadlineExceeded) {
		who = "the caller's deadline passed"
	}
	return &contextError{story: who + " " + c.situationLocked(now), err: c.ctx.Err(), cause: context.Cause(c.ctx)}
}

// situationLocked says how long a call has waited, and for what.
func (c *call) situationLocked(now time.Time) string {
	var b strings.Builder
	fmt.Fprintf(&b, "after %v", brief(c.waitedAt(now)))
	switch c.state {
	case resting:
		fmt.Fprintf(&b, " waiting to retry, %s made", count(c.attempts, "attempt"))
	case parked:
		b.WriteString(" waiting for an earlier write to the same object")
	default:
		fmt.Fprintf(&b, " in the queue with %s to %s, waiting for %s",
			count(max(c.flow.Len()-1, 0), "other request"), c.op.name, c.flow.obstacle(now))
	}
	if now.Sub(c.host.rejectedAt) < 10*time.Second {
		b.WriteString("; the server was rejecting requests")
	}
	return b.String()
}

// gaveUp is the error for a call whose last answer stands.
func (c *call) gaveUp(now time.Time, why string) error {
	if c.last.Outcome != Rejected {
		return c.last.Err
	}
	story := fmt.Sprintf("the server rejected %s to %s in %v", count(c.attempts, "attempt"), c.op.name, brief(now.Sub(c.arrived)-c.firstSent))
	if why != "" {
		story += ", and " + why
	}
	if left := c.notBefore.Sub(now); left > 0 {
		story += fmt.Sprintf("; come back in %v", brief(left))
	}
	return &ThrottleError{Until: c.notBefore, Attempts: c.attempts, Err: c.last.Err, story: story}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// brief rounds a duration for people.
func brief(d time.Duration) time.Duration {
	if d >= time.Second {
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Millisecond)
}
