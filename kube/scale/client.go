package scale

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/klog/v2"
)

// sweepInterval bounds the memory held for objects outside the informer's scope.
const sweepInterval = time.Minute

// A Client reads and resizes the objects of one resource. It is safe for
// concurrent use. Share one in a process: it knows only its own writes.
type Client struct {
	resource schema.GroupResource
	api      dynamic.NamespaceableResourceInterface
	attempts int
	view     *view
	source   source
	stopped  <-chan struct{}
}

// A source feeds the view and knows how far it can be trusted.
type source interface {
	// ready reports whether the first sync is done, and if not, what last went
	// wrong.
	ready() (bool, error)
	trust(now time.Time) trust
}

// New returns a Client for resource, without waiting for the server. The Client
// follows changes until ctx ends, and reads from the server after that. It logs
// to the logger of ctx.
func New(ctx context.Context, cfg *rest.Config, resource schema.GroupVersionResource, opts Options) (*Client, error) {
	c, err := newClient(ctx, cfg, resource, opts)
	if err != nil {
		return nil, fmt.Errorf("scale: %w", err)
	}
	return c, nil
}

func newClient(ctx context.Context, cfg *rest.Config, resource schema.GroupVersionResource, opts Options) (*Client, error) {
	if cfg == nil {
		return nil, errors.New("the config is nil")
	}
	if resource.Version == "" || resource.Resource == "" {
		return nil, fmt.Errorf("the resource needs a version and a plural name, got %q", resource)
	}
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	path, err := parsePath(opts.ReplicasPath)
	if err != nil {
		return nil, err
	}

	audited := rest.CopyConfig(cfg)
	audited.WrapTransport = transport.Wrappers(newAuditor, cfg.WrapTransport)
	api, err := dynamic.NewForConfig(audited)
	if err != nil {
		return nil, err
	}
	c := &Client{
		resource: resource.GroupResource(),
		api:      api.Resource(resource),
		attempts: opts.Attempts,
		view:     newView(path, opts.MaxStale, klog.FromContext(ctx).WithValues("resource", resource.GroupResource().String())),
		stopped:  ctx.Done(),
	}
	if opts.Informer != nil {
		c.source, err = borrow(ctx, opts.Informer, c.view)
	} else {
		c.source, err = startWatcher(ctx, cfg, resource, opts, c.view)
	}
	if err != nil {
		return nil, err
	}
	go every(ctx, sweepInterval, c.view.sweep)
	return c, nil
}

// every calls f at each interval, until ctx ends.
func every(ctx context.Context, interval time.Duration, f func()) {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			f()
		case <-ctx.Done():
			return
		}
	}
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
// out of date by [Options.MaxStale]. Only the server can say that an object
// doesn't exist; apierrors.IsNotFound matches that error.
func (c *Client) Replicas(ctx context.Context, key types.NamespacedName) (int32, error) {
	if !c.isStopped() {
		now := time.Now()
		if replicas, ok := c.view.read(key, now, c.source.trust(now)); ok {
			return replicas, nil
		}
	}
	_, replicas, err := c.get(ctx, key)
	if err != nil {
		return 0, fmt.Errorf("scale: %w", err)
	}
	return replicas, nil
}

// get reads the scale subresource from the server.
func (c *Client) get(ctx context.Context, key types.NamespacedName) (*unstructured.Unstructured, int32, error) {
	req := c.view.begin(key)
	scale, err := c.api.Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{}, "scale")
	var n count
	if err == nil {
		n, err = scaleCount(scale)
	}
	if err != nil {
		if apierrors.IsNotFound(err) {
			c.doubt(key, "")
		}
		return nil, 0, c.requestError("get", key, err)
	}
	c.confirm(req, n)
	return scale, n.replicas, nil
}

// Nothing sweeps the view of a stopped Client, so nothing is added to it.

func (c *Client) confirm(req request, n count) {
	if !c.isStopped() {
		c.view.confirm(req, n)
	}
}

func (c *Client) doubt(key types.NamespacedName, version string) {
	if !c.isStopped() {
		c.view.doubt(key, version)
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
