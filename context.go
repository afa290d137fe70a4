package headway

import (
	"context"

	"github.com/headway/headway/internal/engine"
)

// WithClass gives the requests made with the returned context a class, whatever the
// policy says. An unknown class leaves the choice to the policy.
func WithClass(ctx context.Context, class Class) context.Context {
	choices := engine.ChoicesOf(ctx)
	choices.Class = ""
	if class == Critical || class == Normal || class == Background {
		choices.Class = string(class)
	}
	return choices.In(ctx)
}

// Supersede makes the updates and patches made with the returned context latest-wins.
// While such a write waits, a newer one with the same key, method and URL takes its
// place, and it returns [ErrSuperseded]. They are sent one at a time, so they never
// overtake each other.
//
// Use it only for writes that carry the whole state. Reads, creates and deletes are
// not affected.
func Supersede(ctx context.Context, key string) context.Context {
	choices := engine.ChoicesOf(ctx)
	choices.Supersede, choices.Key = true, key
	return choices.In(ctx)
}

// FailFast makes the requests made with the returned context fail with a
// [ThrottleError] where they would have waited for a pause to end or for a retry. It
// is for loops that will ask again, and must not stall.
func FailFast(ctx context.Context) context.Context {
	choices := engine.ChoicesOf(ctx)
	choices.FailFast = true
	return choices.In(ctx)
}
