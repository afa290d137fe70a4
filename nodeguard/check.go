package nodeguard

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/headway/headway"
)

// A checkResult is what the direct check saw.
type checkResult struct{ exists, stopped bool }

// check runs the direct check. Unlike the provider, a check has no
// cache that a refused request could leave half filled, so it may be cut short.
func (g *guard) check(ctx context.Context, node *v1.Node) (seen checkResult, err error) {
	ctx, cancel := context.WithTimeout(headway.FailFast(ctx), g.Timeout)
	defer cancel()
	// Asked about an empty name, a cloud may well say "not found".
	switch {
	case g.CheckID != nil && node.Spec.ProviderID == "":
		err = errors.New("the provider ID is empty")
	case g.CheckID != nil:
		seen.exists, seen.stopped, err = g.CheckID(ctx, node.Spec.ProviderID)
	case isUnknown(node):
		err = errors.New("no Node with this provider ID is known to give to Check: set Options.Informers, or use CheckID")
	default:
		seen.exists, err = g.Check(ctx, node)
	}
	switch {
	case err != nil && !errors.Is(err, cloudprovider.InstanceNotFound):
		return checkResult{}, err
	case err == nil && seen.exists:
		return seen, nil
	default:
		// A check that was cut short may have taken its own failure for "not found".
		return checkResult{}, ctx.Err()
	}
}

// checkWhileBusy returns what CheckID has lately seen, so that stopped instances get their
// taint while the provider is busy. It can't have a Node deleted: the provider may
// have reasons of its own to keep one, such as that it is not managed by the cloud.
func (g *guard) checkWhileBusy(ctx context.Context, node *v1.Node) checkResult {
	if g.CheckID == nil {
		return checkResult{}
	}
	now := time.Now()
	g.mu.Lock()
	e := g.ledger.entryFor(&visit{key: keyOf(node), changed: readinessChanged(node)}, now)
	seen, fresh := e.whileBusy, now.Sub(e.whileBusyAt) < g.Backoff/recheckDivisor
	g.mu.Unlock()
	if !fresh {
		seen, _ = g.check(ctx, node) // The refusal is about the provider.
		g.mu.Lock()
		e.whileBusy, e.whileBusyAt = seen, time.Now()
		if seen.exists {
			e.stopped = seen.stopped
		}
		g.mu.Unlock()
	}
	return seen
}
