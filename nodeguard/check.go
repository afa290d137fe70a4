package nodeguard

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/headway/headway"
)

// A sighting is what the direct check saw.
type sighting struct{ exists, stopped bool }

// check runs the direct check. Unlike the provider, a check has no
// cache that a refused request could leave half filled, so it may be cut short.
func (g *guard) check(ctx context.Context, node *v1.Node) (seen sighting, err error) {
	ctx, cancel := context.WithTimeout(headway.FailFast(ctx), g.Timeout)
	defer cancel()
	if g.CheckID != nil {
		seen.exists, seen.stopped, err = g.CheckID(ctx, node.Spec.ProviderID)
	} else {
		seen.exists, err = g.Check(ctx, node)
	}
	switch {
	case errors.Is(err, cloudprovider.InstanceNotFound):
		return sighting{}, nil
	case err != nil:
		return sighting{}, err
	default:
		return seen, nil
	}
}

// standIn returns what CheckID has lately seen, so that stopped instances get their
// taint while the provider is busy. It can't have a Node deleted: the provider may
// have reasons of its own to keep one, such as that it is not managed by the cloud.
func (g *guard) standIn(ctx context.Context, node *v1.Node) sighting {
	if g.CheckID == nil {
		return sighting{}
	}
	now := time.Now()
	g.mu.Lock()
	e := g.ledger.entryFor(&visit{key: keyOf(node), changed: readinessChanged(node)}, now)
	seen, fresh := e.standIn, now.Sub(e.standInAt) < g.Backoff/recheckDivisor
	g.mu.Unlock()
	if !fresh {
		seen, _ = g.check(ctx, node) // The refusal is about the provider.
		g.mu.Lock()
		if e.standIn, e.standInAt = seen, time.Now(); seen.exists {
			e.stopped = seen.stopped
		}
		g.mu.Unlock()
	}
	return seen
}
