package cache

import (
	"errors"
	"time"
)

// State is what a [Cache] knows about a key.
type State int

const (
	// Unknown means that the key may or may not exist. It always comes with an
	// error, and is never a reason to delete anything.
	Unknown State = iota
	// Found means that the key was listed or written.
	Found
	// Absent means that a fresh, complete listing, begun after the key was
	// first missed, didn't hold it.
	Absent
)

// String returns "unknown", "found" or "absent".
func (s State) String() string {
	switch s {
	case Found:
		return "found"
	case Absent:
		return "absent"
	default:
		return "unknown"
	}
}

// Result is the answer to a lookup.
type Result[V any] struct {
	State State
	// Value is set when State is Found.
	Value V
	// Age is the time since the entry was written, or since the listing behind
	// the answer began.
	Age time.Duration
	// Stale marks an expired entry, which only [AllowStale] returns.
	Stale bool
}

// ErrPending means that nothing has failed, but the listing that would answer
// a read is still running or isn't due yet, or the last one lags behind a write.
// Ask again later.
var ErrPending = errors.New("cache: not known until the next listing")
