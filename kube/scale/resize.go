package scale

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Every error of [Client.Resize] matches ErrNotApplied or ErrOutcomeUnknown, and
// also wraps its cause.
var (
	// ErrNotApplied means that the resize changed nothing. It is safe to repeat.
	ErrNotApplied = errors.New("resize not applied")
	// ErrOutcomeUnknown means that the write was sent and may have happened, or
	// may yet. Repeating a relative change could apply it twice.
	ErrOutcomeUnknown = errors.New("resize outcome unknown")
	// ErrOutOfBounds is the cause when [Bounds] forbid the new count.
	ErrOutOfBounds = errors.New("out of bounds")
)

// Bounds limit a resize, both ends included. A count that is already outside
// them may move toward them, even without reaching them, but no further away.
type Bounds struct{ Min, Max int32 }

func (b Bounds) allow(from, to int32) bool {
	return min(b.Min, from) <= to && to <= max(b.Max, from)
}

// A Change is the count that a resize read, and the one that it set.
type Change struct{ From, To int32 }

// Resize sets an object's count to next(current), where current is read from the
// server. If the object changes before the write, Resize reads and calls next
// again, [Options.Attempts] times at most, so next should have no side effects.
//
// Nothing is written if next returns an error, the same count, or one that
// bounds forbid. With [ErrOutcomeUnknown] the Change is the one that was tried;
// with any other error it is zero.
func (c *Client) Resize(ctx context.Context, key types.NamespacedName, bounds Bounds, next func(current int32) (int32, error)) (Change, error) {
	if next == nil {
		return Change{}, notApplied(errors.New("the function is nil"))
	}
	if bounds.Min < 0 || bounds.Min > bounds.Max {
		return Change{}, notApplied(fmt.Errorf("invalid bounds %+v: want 0 <= Min <= Max", bounds))
	}
	// A rollout writes status in bursts, and each write is a conflict.
	backoff := wait.Backoff{Duration: 5 * time.Millisecond, Factor: 2, Jitter: 1, Cap: time.Second, Steps: math.MaxInt32}
	for attempt := 1; ; attempt++ {
		change, conflict, err := c.resizeOnce(ctx, key, bounds, next)
		if !conflict {
			return change, err
		}
		if attempt == c.attempts {
			return Change{}, notApplied(fmt.Errorf("the object changed during each of %d attempts: %w", attempt, err))
		}
		select {
		case <-time.After(backoff.Step()):
		case <-ctx.Done():
			return Change{}, notApplied(fmt.Errorf("%w, after %w", contextError(ctx), err))
		}
	}
}

// resizeOnce returns the error for Resize's caller, or else a bare conflict.
func (c *Client) resizeOnce(ctx context.Context, key types.NamespacedName, bounds Bounds, next func(int32) (int32, error)) (_ Change, conflict bool, _ error) {
	ctx, audit := withAudit(ctx)
	scale, from, err := c.get(ctx, key)
	if err != nil {
		return Change{}, false, notApplied(err)
	}
	to, err := next(from)
	switch {
	case err != nil:
		return Change{}, false, notApplied(err)
	case to == from:
		return Change{from, to}, false, nil
	case !bounds.allow(from, to):
		return Change{}, false, notApplied(fmt.Errorf("%s %q from %d to %d is %w %+v", c.resource, key, from, to, ErrOutOfBounds, bounds))
	case scale.GetResourceVersion() == "":
		return Change{}, false, notApplied(fmt.Errorf("%s/scale has no resourceVersion, so a write can't be made conditional", c.resource))
	case ctx.Err() != nil:
		return Change{}, false, notApplied(contextError(ctx))
	}

	scale.Object["spec"] = map[string]any{"replicas": int64(to)}
	req := c.view.begin(key)
	written, err := c.api.Namespace(key.Namespace).Update(ctx, scale, metav1.UpdateOptions{}, "scale")
	var n count
	if err == nil {
		n, err = scaleCount(written)
	}
	if err == nil {
		c.confirm(req, n)
		return Change{from, n.replicas}, false, nil
	}

	// Whether it was this write or another's, the count just read may be old.
	c.doubt(key, scale.GetResourceVersion())
	err = c.requestError("update", key, err)
	switch {
	case audit.mayHaveWritten(err):
		return Change{from, to}, false, fmt.Errorf("scale: %w: %w", ErrOutcomeUnknown, err)
	case apierrors.IsConflict(err):
		return Change{}, true, err
	default:
		return Change{}, false, notApplied(err)
	}
}

func notApplied(cause error) error { return fmt.Errorf("scale: %w: %w", ErrNotApplied, cause) }
