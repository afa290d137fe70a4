package nodeguard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
)

// maxWait bounds the options, so that a wrong unit can't keep dead Nodes for ever.
const maxWait = 24 * time.Hour

var errNoCheck = errors.New(`a direct check is required, since only a read of the instance itself shows that it is gone. Add one of these lines to Options:
	CheckID: vmcheck.New(credential, options), // Azure: github.com/headway/headway/azure/vmcheck
	CheckID: ec2check.New(ec2.NewFromConfig(cfg)), // AWS: github.com/headway/headway/awssdk/ec2check
	CheckID: func(ctx context.Context, providerID string) (exists, stopped bool, err error) { /* read that one instance */ },`)

// Options configures [Wrap]. It needs one direct check: CheckID or Check. In every
// other field, zero means the default.
type Options struct {
	// CheckID asks the cloud about one provider ID, past every cache. It must return
	// an error whenever it can't tell. It is called when the provider misses an
	// instance. If it finds one, the Node exists, and stopped decides its shutdown
	// taint. The packages azure/vmcheck and awssdk/ec2check have ready-made ones.
	CheckID func(ctx context.Context, providerID string) (exists, stopped bool, err error)
	// Check is like CheckID, but gets the Node, and leaves the taint to the provider.
	// The older Instances interface shows no Node, so there Check needs Informers
	// or SetInformers. Without them, Nodes that have a provider ID are kept.
	Check func(ctx context.Context, node *v1.Node) (exists bool, err error)

	// Informers is where the guard finds the Nodes of a provider without InstancesV2.
	// Set it if only the node lifecycle controller gets the guard, so that nothing
	// calls SetInformers on it.
	Informers informers.SharedInformerFactory

	// Grace is how long a new Node is kept whatever the cloud says, since a new
	// instance may not be listed yet. The default is 5 minutes.
	Grace time.Duration
	// BrakeAt is how many Nodes must vanish within a minute to set the brake. The
	// default is 3.
	BrakeAt int
	// Hold is how long the brake keeps a Node, from the first evidence that it is
	// gone. The default is 10 minutes.
	Hold time.Duration
	// Backoff is how long the provider isn't asked again about a missing Node. It
	// doubles twice at most. The default is 30 seconds.
	Backoff time.Duration
	// Timeout is how long the controller waits for the provider, or for a check. A
	// slower call to the provider is not cancelled: no other is made until it ends,
	// and a later pass gets its answer. The default is 30 seconds.
	Timeout time.Duration

	// Logger gets each refusal. The default is that of the call's context, or klog's.
	Logger logr.Logger
}

func (o Options) withDefaults() (Options, error) {
	var errs []error
	switch {
	case o.CheckID == nil && o.Check == nil:
		errs = append(errs, errNoCheck)
	case o.CheckID != nil && o.Check != nil:
		errs = append(errs, errors.New("both Check and CheckID are set: keep one"))
	}
	if o.BrakeAt < 0 {
		errs = append(errs, fmt.Errorf("BrakeAt is %d, and can't be negative", o.BrakeAt))
	}
	for _, field := range []struct {
		name  string
		value time.Duration
	}{{"Grace", o.Grace}, {"Hold", o.Hold}, {"Backoff", o.Backoff}, {"Timeout", o.Timeout}} {
		if field.value < 0 || field.value > maxWait {
			errs = append(errs, fmt.Errorf("%s is %v, and must be between 0 and %v", field.name, field.value, maxWait))
		}
	}
	o.Grace = cmp.Or(o.Grace, 5*time.Minute)
	o.BrakeAt = cmp.Or(o.BrakeAt, 3)
	o.Hold = cmp.Or(o.Hold, 10*time.Minute)
	o.Backoff = cmp.Or(o.Backoff, 30*time.Second)
	o.Timeout = cmp.Or(o.Timeout, 30*time.Second)
	return o, errors.Join(errs...)
}
