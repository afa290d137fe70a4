package scale

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// A Client reads and resizes the objects of one resource. It is safe for
// concurrent use. Share one in a process: it knows only its own writes.
type Client struct {
	resource schema.GroupResource
	api      subresource
	attempts int
	view     *view
	source   source
	stopped  <-chan struct{}

	mayBeFake bool // the program gave us its clients
	fakeWrite sync.Mutex
}

// A source feeds the view and knows how far it can be trusted.
type source interface {
	// ready reports whether the first sync is done, and if not, what last went
	// wrong.
	ready() (bool, error)
	trust(now time.Time) trust
}

// WaitForSync waits until reads can come from the informer. Calling it is
// optional, but it is where a missing list or watch permission or an unknown
// resource is reported, at once. Reads would just go to the server.
func (c *Client) WaitForSync(ctx context.Context) error {
	poll := time.NewTicker(10 * time.Millisecond)
	defer poll.Stop()
	for {
		ok, err := c.source.ready()
		switch {
		case c.isStopped():
			return fmt.Errorf("scale: %s can't sync: the context given to New has ended", c.resource)
		case ok:
			return nil
		case errors.Is(err, errInformerStopped), apierrors.IsForbidden(err), apierrors.IsUnauthorized(err), apierrors.IsNotFound(err):
			return fmt.Errorf("scale: %w", err)
		case ctx.Err() != nil:
			return fmt.Errorf("scale: %s did not sync: %w", c.resource, errors.Join(contextError(ctx), err))
		}
		select {
		case <-poll.C:
		case <-ctx.Done():
		}
	}
}

// Replicas returns an object's desired count. It is never older than a resize
// that this Client has finished, but can trail other writers.
//
// It sends no request unless the informer lacks the object or its count, or is
// out of date by [Options.MaxStale], or its version can't be ordered against the
// last answer's, as on some aggregated APIs. A custom resource also costs requests
// until [Options.ReplicasPath] is confirmed, usually one. Only the server can say
// that an object doesn't exist; apierrors.IsNotFound matches that error.
func (c *Client) Replicas(ctx context.Context, key types.NamespacedName) (int32, error) {
	if !c.isStopped() {
		now := time.Now()
		if replicas, ok := c.view.read(key, now, c.source.trust(now)); ok {
			return replicas, nil
		}
	}
	return c.LiveReplicas(ctx, key)
}

// LiveReplicas returns an object's desired count from the server, with one request.
// Later calls of [Client.Replicas] return nothing older.
func (c *Client) LiveReplicas(ctx context.Context, key types.NamespacedName) (int32, error) {
	read, err := c.get(ctx, key)
	if err != nil {
		return 0, fmt.Errorf("scale: %w", err)
	}
	return read.replicas, nil
}

// get reads the scale subresource from the server.
func (c *Client) get(ctx context.Context, key types.NamespacedName) (reading, error) {
	ctx, audit := withAudit(ctx)
	req := c.view.begin(key)
	scale, err := c.api.get(ctx, key)
	seen := audit.visibility()
	fake := c.mayBeFake && seen == nothing
	var n count
	if err == nil {
		n, err = c.countOf(scale, fake)
	}
	if err != nil {
		if apierrors.IsNotFound(err) {
			c.invalidate(key, "")
		}
		return reading{}, c.requestError("get", key, err)
	}
	c.confirm(req, n)
	return reading{key: key, scale: scale, replicas: n.replicas, seen: seen, fake: fake}, nil
}

// countOf reads an answer from the scale subresource. client-go's fake dynamic
// client has no subresources, and answers with the object itself.
func (c *Client) countOf(answer *unstructured.Unstructured, fake bool) (count, error) {
	if answer == nil {
		return count{}, errors.New("the client returned no object")
	}
	if !fake || answer.GetKind() == "Scale" {
		return scaleCount(answer)
	}
	n := objectCount(answer, c.view.path)
	if !n.known {
		return n, fmt.Errorf("the %s has no count at ReplicasPath", answer.GetKind())
	}
	return n, nil
}

// Nothing sweeps the view of a stopped Client, so nothing is added to it.

func (c *Client) confirm(req request, n count) {
	if !c.isStopped() {
		c.view.confirm(req, n)
	}
}

func (c *Client) invalidate(key types.NamespacedName, version string) {
	if !c.isStopped() {
		c.view.invalidate(key, version)
	}
}

func (c *Client) isStopped() bool {
	select {
	case <-c.stopped:
		return true
	default:
		return false
	}
}

func (c *Client) requestError(verb string, key types.NamespacedName, err error) error {
	return fmt.Errorf("%s %s/scale %q: %w", verb, c.resource, key, err)
}

func contextError(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(ctx.Err(), cause) {
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
	return ctx.Err()
}
