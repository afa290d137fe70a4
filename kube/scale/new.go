package scale

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	scaleclient "k8s.io/client-go/scale"
	"k8s.io/client-go/transport"
	"k8s.io/klog/v2"

	"github.com/headway/headway/kube/internal/restconfig"
)

// sweepInterval bounds the memory held for objects outside the informer's scope.
const sweepInterval = time.Minute

// New returns a Client for resource, without waiting for the server. The Client
// follows changes until ctx ends, and reads from the server after that. It logs
// to the logger of ctx, and leaves cfg unchanged.
func New(ctx context.Context, cfg *rest.Config, resource schema.GroupVersionResource, opts Options) (*Client, error) {
	if cfg == nil {
		return nil, errors.New("scale: the config is nil")
	}
	forScale, forWatch := restconfig.Copy(cfg), restconfig.Copy(cfg)
	forScale.WrapTransport = transport.Wrappers(newAuditor, cfg.WrapTransport)
	forWatch.Timeout = 0 // it would cut every watch short
	scales, err := dynamic.NewForConfig(forScale)
	if err != nil {
		return nil, fmt.Errorf("scale: %w", err)
	}
	objects, err := dynamic.NewForConfig(forWatch)
	if err != nil {
		return nil, fmt.Errorf("scale: %w", err)
	}
	return start(ctx, &Client{api: viaDynamic{scales.Resource(resource)}}, objects, resource, opts)
}

// Clients are clients that the program already has, real or fake. Set one or both.
type Clients struct {
	// Dynamic feeds the Client's own informer, unless [Options.Informer] is set.
	// With neither, every read goes to the server.
	Dynamic dynamic.Interface
	// Scales reads and writes the scale subresource. The default is to use Dynamic.
	Scales scaleclient.ScalesGetter
}

// NewForClients is [New] for clients that the program already has.
//
// Such clients don't show why they sent a write twice. So a write that was sent
// twice and then failed is [ErrOutcomeUnknown], even if both were refused.
func NewForClients(ctx context.Context, clients Clients, resource schema.GroupVersionResource, opts Options) (*Client, error) {
	c := &Client{mayBeFake: true}
	switch {
	case clients.Scales != nil:
		c.api = viaScales{clients.Scales, resource}
	case clients.Dynamic != nil:
		c.api = viaDynamic{clients.Dynamic.Resource(resource)}
	default:
		return nil, errors.New("scale: Clients needs Dynamic, Scales or both")
	}
	return start(ctx, c, clients.Dynamic, resource, opts)
}

// start completes c, and starts its informer. objects may be nil.
func start(ctx context.Context, c *Client, objects dynamic.Interface, resource schema.GroupVersionResource, opts Options) (*Client, error) {
	if resource.Version == "" || resource.Resource == "" {
		return nil, fmt.Errorf("scale: the resource needs a version and a plural name, got %q", resource)
	}
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, fmt.Errorf("scale: %w", err)
	}
	path, err := parsePath(opts.ReplicasPath)
	if err != nil {
		return nil, fmt.Errorf("scale: %w", err)
	}
	c.resource, c.attempts, c.stopped = resource.GroupResource(), opts.Attempts, ctx.Done()
	c.view = newView(c.resource, path, opts.MaxStale, klog.FromContext(ctx).WithValues("resource", c.resource.String()))
	switch {
	case opts.Informer != nil:
		if c.source, err = borrow(ctx, opts.Informer, c.view); err != nil {
			return nil, fmt.Errorf("scale: %w", err)
		}
	case objects != nil:
		c.source = startWatcher(ctx, objects, resource, opts, c.view)
	default:
		c.source = noInformer{}
	}
	go every(ctx, sweepInterval, c.view.sweep)
	return c, nil
}

// noInformer sends every read to the server.
type noInformer struct{}

func (noInformer) ready() (bool, error)  { return true, nil }
func (noInformer) trust(time.Time) trust { return broken }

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
