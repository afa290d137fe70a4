package headway

import (
	"errors"
	"time"

	"github.com/headway/headway/internal/engine"
	"github.com/headway/headway/internal/kubeerror"
)

var (
	// ErrSuperseded is returned by a write that a newer one replaced before the
	// server took it. See [Supersede].
	ErrSuperseded = engine.ErrSuperseded
	// ErrQueueFull is in the [ThrottleError] of a request shed under [Policy.MaxQueue].
	ErrQueueFull = engine.ErrQueueFull
	// ErrMaxWait is in the [ThrottleError] of a request that reached [Rule.MaxWait].
	ErrMaxWait = engine.ErrMaxWait
)

// A ThrottleError says that a request was not served because of load, and when
// to come back.
type ThrottleError struct {
	// Until is the earliest time worth trying again, or zero if it is unknown.
	Until time.Time
	// Attempts is how often the request was sent. If 0, Headway refused it.
	Attempts int
	// Err is the server's last answer, or why Headway refused: [ErrQueueFull],
	// [ErrMaxWait], or context.DeadlineExceeded for a wait that outlasts the
	// deadline. It may be nil.
	Err error

	story string
}

// errorOf gives the engine's refusals their exported type.
func errorOf(err error) error {
	if r, ok := err.(*engine.Refusal); ok { //nolint:errorlint // The engine wraps none.
		return &ThrottleError{Until: r.Until, Attempts: r.Attempts, Err: r.Err, story: r.Story}
	}
	return err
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

// Throttled reports whether err means that a request was turned away for load,
// by the server or by Headway, and the earliest time worth trying again. That
// time is zero if nobody said. It understands the errors of every adapter.
//
// A Kubernetes error carries a delay and not a time, so for one of those until
// is counted from now.
func Throttled(err error) (until time.Time, ok bool) {
	var throttle *ThrottleError
	if errors.As(err, &throttle) {
		return throttle.Until, true
	}
	after, ok := kubeerror.Throttled(err)
	if after > 0 {
		until = time.Now().Add(after)
	}
	return until, ok
}
