package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/headway/headway/internal/english"
)

// A stopped is the error of a request that the caller's context stopped. It says
// what the request was waiting for.
type stopped struct {
	story      string
	err, cause error
	early      bool // the deadline hasn't passed yet, but can't be met
}

// endedBefore is the error for a request whose context had ended when it was made.
func endedBefore(ctx context.Context) error {
	return &stopped{story: "the caller's context had ended before the request", err: ctx.Err(), cause: context.Cause(ctx)}
}

// endedDuring is the error for a waiting request whose context has ended.
func endedDuring(ctx context.Context, s situation) error {
	who := "the caller cancelled the request "
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		who = "the caller's deadline passed "
	}
	return &stopped{story: who + s.String(), err: ctx.Err(), cause: context.Cause(ctx)}
}

// willEnd is the error for a request that is certain to wait past its deadline.
func willEnd(why string) error {
	return &stopped{story: why, err: context.DeadlineExceeded, early: true}
}

func (e *stopped) Error() string {
	text := "headway: " + e.story + ": " + e.err.Error()
	if e.cause != nil && !errors.Is(e.err, e.cause) {
		text += ": " + e.cause.Error()
	}
	return text
}

func (e *stopped) Unwrap() []error {
	if e.cause == nil {
		return []error{e.err}
	}
	return []error{e.err, e.cause}
}

// Timeout is false for an early refusal, or client-go would repeat a watch ten
// times and then swallow the error.
func (e *stopped) Timeout() bool { return !e.early && errors.Is(e.err, context.DeadlineExceeded) }

// A situation is how long one request has waited, and for what.
type situation struct {
	Operation string
	Waited    time.Duration
	// A request is Resting before a retry, Parked behind an earlier write, or else queued.
	Resting, Parked bool
	Attempts        int
	// Queued counts the requests in its queue, itself included, and Obstacle is what they wait for.
	Queued   int
	Obstacle string
	// SinceRejection is the time since the host last rejected a request.
	SinceRejection time.Duration
}

func (s situation) String() string {
	text := fmt.Sprintf("after %v ", english.Brief(s.Waited))
	switch {
	case s.Resting:
		text += fmt.Sprintf("waiting to retry, %s made", english.Count(s.Attempts, "attempt"))
	case s.Parked:
		text += "waiting for an earlier write to the same object"
	default:
		text += fmt.Sprintf("in the queue with %s to %s, waiting for %s", english.Count(max(s.Queued-1, 0), "other request"), s.Operation, s.Obstacle)
	}
	if s.SinceRejection < 10*time.Second {
		text += "; the server was rejecting requests"
	}
	return text
}

// gaveUpStory tells of a request whose attempts were rejected over the time took. why is
// the reason for making no more, or empty, and left is what remains of the server's Retry-After.
func gaveUpStory(operation string, attempts int, took time.Duration, why string, left time.Duration) string {
	story := fmt.Sprintf("the server rejected %s to %s in %v", english.Count(attempts, "attempt"), operation, english.Brief(took))
	if why != "" {
		story += ", and " + why
	}
	if left > 0 {
		story += fmt.Sprintf("; come back in %v", english.Brief(left))
	}
	return story
}
