package nodeguard

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/headway/headway"
)

type guard struct {
	Options
	refused [reasons]atomic.Uint64

	mu     sync.Mutex
	ledger ledger
}

func newGuard(opts Options) *guard {
	return &guard{Options: opts, ledger: ledger{opts: opts, entries: map[key]*entry{}}}
}

// exists returns the provider's answer, unless that is "doesn't exist" and lacks
// evidence. The lock is never held across a call to the provider or to Check.
func (g *guard) exists(ctx context.Context, node *v1.Node, ask func(context.Context) (bool, error)) (bool, error) {
	g.mu.Lock()
	v, refusal := g.ledger.open(node, time.Now())
	g.mu.Unlock()
	if refusal != nil {
		return false, g.report(ctx, node, refusal)
	}

	// Evidence that came after the answer says nothing about that answer.
	var earlier error
	if g.Check == nil && v.entry != nil {
		earlier = g.Pacer.ReadSince(v.since)
	}
	ctx = headway.FailFast(ctx)
	exists, err := ask(ctx)
	missing := !exists && err == nil || errors.Is(err, cloudprovider.InstanceNotFound)

	g.mu.Lock()
	switch {
	case missing:
		refusal = g.ledger.missed(&v, time.Now())
	case err == nil || errors.Is(err, cloudprovider.NotImplemented):
		g.ledger.forget(v.key)
	case ctx.Err() == nil:
		g.ledger.failed(&v, time.Now(), err)
	}
	g.mu.Unlock()

	if missing && refusal == nil {
		doubt := g.doubt(ctx, node, v.since, earlier)
		g.mu.Lock()
		refusal = g.ledger.decide(&v, time.Now(), doubt)
		g.mu.Unlock()
	}
	if refusal != nil {
		return false, g.report(ctx, node, refusal)
	}
	return exists, err
}

// doubt returns what is wrong with the evidence that a Node's instance is gone, or nil.
func (g *guard) doubt(ctx context.Context, node *v1.Node, since time.Time, earlier error) *refusal {
	if g.Check == nil {
		// The provider's own call may have failed a read.
		if err := g.Pacer.ReadSince(since); err != nil {
			earlier = err
		}
		if earlier != nil {
			return refuse(unconfirmed, "the provider misses its instance, but %w", earlier)
		}
		return nil
	}
	switch exists, err := g.Check(ctx, node); {
	case errors.Is(err, cloudprovider.InstanceNotFound):
		return nil
	case err != nil:
		return refuse(unconfirmed, "the provider misses its instance, but the direct check failed: %w", err)
	case exists:
		return refuse(contradicted, "the provider misses its instance, but the direct check finds it")
	default:
		return nil
	}
}
