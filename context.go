package headway

import "context"

type wishesKey struct{}

// wishes are kept under one key, so that a request walks its context once.
type wishes struct {
	class               Class
	key                 string
	supersede, failFast bool
}

var noWishes wishes

// wishesOf returns the context's wishes, which must not be changed.
func wishesOf(ctx context.Context) *wishes {
	if w, ok := ctx.Value(wishesKey{}).(*wishes); ok {
		return w
	}
	return &noWishes
}

// WithClass gives the requests made with the returned context a class, whatever
// the policy says. An unknown class leaves the choice to the policy.
func WithClass(ctx context.Context, class Class) context.Context {
	w := *wishesOf(ctx)
	if w.class = class; !class.valid() {
		w.class = ""
	}
	return context.WithValue(ctx, wishesKey{}, &w)
}

// Supersede makes the updates and patches made with the returned context
// latest-wins. While such a write waits, a newer one with the same key, method
// and URL takes its place, and it returns [ErrSuperseded]. They are sent one at a
// time, so they never overtake each other.
//
// Use it only for writes that carry the whole state. Reads, creates and deletes
// are not affected.
func Supersede(ctx context.Context, key string) context.Context {
	w := *wishesOf(ctx)
	w.supersede, w.key = true, key
	return context.WithValue(ctx, wishesKey{}, &w)
}

// FailFast makes the requests made with the returned context fail with a
// [ThrottleError] where they would have waited for a pause to end or for a retry.
// It is for loops that will ask again, and must not stall.
func FailFast(ctx context.Context) context.Context {
	w := *wishesOf(ctx)
	w.failFast = true
	return context.WithValue(ctx, wishesKey{}, &w)
}
