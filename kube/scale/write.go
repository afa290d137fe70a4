package scale

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// maxUpdates bounds the updates of one write, where the object keeps changing
	// and its count doesn't. Only a client that may not patch needs more than one.
	maxUpdates = 30
	// updatePause, with jitter, keeps those updates out of step with the other writer.
	updatePause = 5 * time.Millisecond
)

// A conflict says that the count changed, or the object was replaced, after it was
// read. It wraps the server's 409.
type conflict struct{ error }

func (c conflict) Unwrap() error { return c.error }

// write sets the count to `to`, provided that the object and its count are still
// those that were read, and returns the count that the server stored. Its error is
// a conflict, or one for Resize's caller.
//
// An update comes first, since every role, server and fake allows one. It fails if
// anything in the object has changed, its status included. A JSON patch then asks
// the server to test only the UID and the count. Where that is refused too, a new
// read shows whether those two have changed, and if not, the update is tried again.
func (c *Client) write(ctx context.Context, read reading, to int32) (int32, error) {
	if read.fake {
		return c.writeFake(ctx, read, to)
	}
	var patchErr error
	for updates := 1; ; updates++ {
		if read.scale.GetResourceVersion() == "" {
			return 0, notApplied(fmt.Errorf("%s/scale has no resourceVersion, so a write can't be made conditional", c.resource))
		}
		stored, err := c.update(ctx, read, to)
		if !errors.Is(err, errRefused) {
			return stored, err
		}
		if !apierrors.IsConflict(err) {
			return 0, notApplied(err)
		}
		if read.scale.GetUID() == "" {
			return 0, conflict{err} // Nothing tells this object from a replacement.
		}
		// A failed test is Invalid. Any other refusal of the patch would come again.
		if patchErr == nil || apierrors.IsInvalid(patchErr) {
			if stored, patchErr = c.patch(ctx, read, to); !errors.Is(patchErr, errRefused) {
				return stored, patchErr
			}
		}

		select {
		case <-time.After(wait.Jitter(updatePause, 2)):
		case <-ctx.Done():
			return 0, notApplied(fmt.Errorf("%w, after %w", contextError(ctx), err))
		}
		again, readErr := c.get(ctx, read.key)
		switch {
		case readErr != nil:
			return 0, notApplied(readErr)
		case !again.sameCount(read):
			return 0, conflict{err}
		case updates == maxUpdates:
			return 0, notApplied(fmt.Errorf("the object changed before each of %d updates (%w), and a patch was refused: %w", updates, err, patchErr))
		}
		read = again
	}
}

// writeFake checks the count itself, since a fake has no preconditions.
func (c *Client) writeFake(ctx context.Context, read reading, to int32) (int32, error) {
	c.fakeWrite.Lock()
	defer c.fakeWrite.Unlock()
	again, err := c.get(ctx, read.key)
	if err != nil {
		return 0, notApplied(err)
	}
	if !again.sameCount(read) {
		return 0, conflict{apierrors.NewConflict(c.resource, read.key.Name, errors.New("its count or its UID has changed"))}
	}
	stored, err := c.update(ctx, again, to)
	switch {
	case !errors.Is(err, errRefused):
		return stored, err
	case apierrors.IsConflict(err):
		return 0, conflict{err}
	default:
		return 0, notApplied(err)
	}
}

func (c *Client) update(ctx context.Context, read reading, to int32) (int32, error) {
	return c.send(ctx, "update", read, func(ctx context.Context) (*unstructured.Unstructured, error) {
		scale := read.scale.DeepCopy()
		path := c.view.path
		if scale.GetKind() == "Scale" {
			scale.Object["spec"], path = map[string]any{}, []string{"spec", "replicas"}
		}
		// It can't fail: the count was read from this path.
		_ = unstructured.SetNestedField(scale.Object, int64(to), path...)
		return c.api.update(ctx, read.key, scale)
	})
}

func (c *Client) patch(ctx context.Context, read reading, to int32) (int32, error) {
	// The whole spec is tested, because a Scale leaves out a count of zero. It came
	// from JSON, so it goes back without fail.
	spec, _ := json.Marshal(read.scale.Object["spec"])
	uid, _ := json.Marshal(read.scale.GetUID())
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%s},{"op":"test","path":"/spec","value":%s},`+
		`{"op":"add","path":"/spec/replicas","value":%d}]`, uid, spec, to)
	return c.send(ctx, "patch", read, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return c.api.patch(ctx, read.key, patch)
	})
}

// errRefused matches the error of a request that certainly changed nothing.
var errRefused = errors.New("refused")

type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, errRefused} }

// send makes one write and tells the view. Its error is a refusal, or one for
// Resize's caller.
func (c *Client) send(ctx context.Context, verb string, read reading, do func(context.Context) (*unstructured.Unstructured, error)) (int32, error) {
	if ctx.Err() != nil {
		return 0, notApplied(contextError(ctx))
	}
	ctx, audit := withAudit(ctx)
	req := c.view.begin(read.key)
	written, err := do(ctx)
	var n count
	if err == nil {
		n, err = c.countOf(written, read.fake)
	}
	if err == nil {
		c.confirm(req, n)
		return n.replicas, nil
	}
	// Whether it was this write or another's, the count just read may be old.
	c.invalidate(read.key, read.scale.GetResourceVersion())
	err = c.requestError(verb, read.key, err)
	if audit.mayHaveWritten(read.seen, err) {
		return 0, fmt.Errorf("scale: %w: %w", ErrOutcomeUnknown, err)
	}
	return 0, refusal{err}
}

// A reading is the scale subresource as the server had it.
type reading struct {
	key      types.NamespacedName
	scale    *unstructured.Unstructured
	replicas int32
	seen     visibility // of the request
	fake     bool
}

func (r reading) sameCount(other reading) bool {
	return r.replicas == other.replicas && r.scale.GetUID() == other.scale.GetUID()
}
