package nodeguard

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	cloudprovider "k8s.io/cloud-provider"
)

// A Guard is a cloud provider that says "doesn't exist" only on evidence. The
// provider must be safe for concurrent use, as the controller manager requires
// anyway. Only [Wrap] makes one.
type Guard interface {
	cloudprovider.Interface
	// SetInformers reaches the provider if that is an InformerUser. For a provider
	// without InstancesV2, the guard also reads Nodes from the factory.
	cloudprovider.InformerUser

	// Refusals returns how often the guard has kept a Node, by reason: "grace",
	// "brake", "unconfirmed", "contradicted", "backoff", "slow" and "stuck". All are
	// present. "stuck" needs a person: a check has failed, or the provider has hung, for 15 minutes.
	Refusals() map[string]uint64
	// Unwrap returns the provider, for interfaces of its own.
	Unwrap() cloudprovider.Interface

	sealed()
}

// Wrap guards both Instances and InstancesV2 of a provider, and forwards all else.
// The result is a PVLabeler if the provider is one.
//
// Some providers assert their own type on a cloudprovider.Interface, which fails
// on a Guard. So give the Guard only to the node lifecycle controller, which is the
// one that deletes Nodes.
//
// Wrap returns an error if opts has no direct check. HEADWAY=off doesn't affect the guard.
func Wrap(provider cloudprovider.Interface, opts Options) (Guard, error) {
	if provider == nil {
		return nil, errors.New("nodeguard: the provider is nil")
	}
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, fmt.Errorf("nodeguard: %w", err)
	}
	c := &cloud{Interface: provider, guard: newGuard(opts)}
	if opts.Informers != nil {
		c.nodes.watch(opts.Informers)
	}
	if labeler, ok := provider.(cloudprovider.PVLabeler); ok {
		return &labelingCloud{c, labeler}, nil
	}
	return c, nil
}

type cloud struct {
	cloudprovider.Interface
	guard *guard
	nodes nodes
}

type labelingCloud struct {
	*cloud
	cloudprovider.PVLabeler
}

func (c *cloud) sealed()                         {}
func (c *cloud) Unwrap() cloudprovider.Interface { return c.Interface }
func (c *cloud) Refusals() map[string]uint64     { return c.guard.refusals() }

func (c *cloud) SetInformers(factory informers.SharedInformerFactory) {
	if user, ok := c.Interface.(cloudprovider.InformerUser); ok {
		user.SetInformers(factory)
	}
	if _, v2 := c.Interface.InstancesV2(); !v2 && factory != nil {
		c.nodes.watch(factory)
	}
}

// Instances asks each time, since a provider may have none until Initialize.
func (c *cloud) Instances() (cloudprovider.Instances, bool) {
	inner, ok := c.Interface.Instances()
	if inner == nil {
		return nil, ok
	}
	return instances{inner, c.guard, &c.nodes}, ok
}

func (c *cloud) InstancesV2() (cloudprovider.InstancesV2, bool) {
	inner, ok := c.Interface.InstancesV2()
	if inner == nil {
		return nil, ok
	}
	return instancesV2{inner, c.guard}, ok
}

type instancesV2 struct {
	cloudprovider.InstancesV2
	guard *guard
}

func (i instancesV2) InstanceExists(ctx context.Context, node *v1.Node) (bool, error) {
	if node == nil {
		return false, errors.New("nodeguard: the Node is nil")
	}
	node = node.DeepCopy() // The call may outlive this one.
	a := i.guard.exists(ctx, "InstanceExists", node, func() answer {
		return yesOrNo(i.InstancesV2.InstanceExists(ctx, node))
	})
	return a.yes, a.err
}

func (i instancesV2) InstanceShutdown(ctx context.Context, node *v1.Node) (bool, error) {
	if node == nil {
		return i.InstancesV2.InstanceShutdown(ctx, nil)
	}
	node = node.DeepCopy()
	a := i.guard.shutdown(ctx, "InstanceShutdown", node, func() answer {
		return yesOrNo(i.InstancesV2.InstanceShutdown(ctx, node))
	})
	return a.yes, a.err
}

type instances struct {
	cloudprovider.Instances
	guard *guard
	nodes *nodes
}

func (i instances) InstanceExistsByProviderID(ctx context.Context, providerID string) (bool, error) {
	node := i.nodes.withProviderID(providerID)
	a := i.guard.exists(ctx, "InstanceExistsByProviderID", node, func() answer {
		return yesOrNo(i.Instances.InstanceExistsByProviderID(ctx, providerID))
	})
	return a.yes, a.err
}

const instanceID = "InstanceID"

// InstanceID is guarded because its InstanceNotFound deletes a Node that has no
// provider ID.
func (i instances) InstanceID(ctx context.Context, name types.NodeName) (string, error) {
	node := i.nodes.named(string(name))
	a := i.guard.exists(ctx, instanceID, node, func() answer {
		id, err := i.Instances.InstanceID(ctx, name)
		return answer{yes: err == nil, id: id, err: err}
	})
	if a.byCheck {
		return "", refuse(contradicted, "the direct check finds its instance, but the provider has no ID for it").about(node)
	}
	if a.err == nil {
		i.nodes.identified(node, a.id)
	}
	return a.id, a.err
}

func (i instances) InstanceShutdownByProviderID(ctx context.Context, providerID string) (bool, error) {
	node := i.nodes.withProviderID(providerID)
	a := i.guard.shutdown(ctx, "InstanceShutdownByProviderID", node, func() answer {
		return yesOrNo(i.Instances.InstanceShutdownByProviderID(ctx, providerID))
	})
	return a.yes, a.err
}

func yesOrNo(yes bool, err error) answer { return answer{yes: yes, err: err} }
