package nodeguard

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
)

type guard struct {
	Options
	refused [reasons]atomic.Uint64
	calls   calls

	// mu is never held across a call to the provider or to a check.
	mu     sync.Mutex
	ledger ledger
}

func newGuard(opts Options) *guard {
	return &guard{
		Options: opts,
		calls:   calls{timeout: opts.Timeout},
		ledger:  ledger{opts: opts, entries: map[key]*entry{}},
	}
}

// An answer is the result of any of the provider's methods that the guard wraps.
type answer struct {
	yes bool   // the instance exists, or is shut down
	id  string // for InstanceID
	err error

	byCheck bool  // the direct check says yes, and the provider doesn't
	visit   visit // the one that asked, by which a late answer is judged too
}

func (a answer) missing() bool {
	return !a.yes && a.err == nil || errors.Is(a.err, cloudprovider.InstanceNotFound)
}

// exists returns the provider's answer, unless that is "doesn't exist" and either
// lacks evidence or is contradicted by the direct check.
func (g *guard) exists(ctx context.Context, method string, node *v1.Node, ask func() answer) answer {
	g.mu.Lock()
	v, refusal := g.ledger.open(node, time.Now())
	g.mu.Unlock()
	switch {
	case refusal != nil:
		return answer{err: g.report(ctx, node, refusal)}
	case v.step == reuse:
		return answer{yes: true, byCheck: true}
	case v.step == recheck:
		return g.confirm(ctx, node, answer{visit: v})
	}

	a, slow := g.calls.await(ctx, questionOf(method, node), func() answer {
		a := ask()
		a.visit = v
		return a
	})
	switch {
	case slow != nil:
		err := g.report(ctx, node, slow)
		if g.checkWhileBusy(ctx, node).exists {
			return answer{yes: true, byCheck: true}
		}
		return answer{err: err}
	case a.missing():
		return g.confirm(ctx, node, a)
	default:
		g.answered(ctx, &v, a.err)
		return a
	}
}

// confirm returns the provider's "doesn't exist" if the direct check agrees.
func (g *guard) confirm(ctx context.Context, node *v1.Node, a answer) answer {
	seen, checkErr := g.check(ctx, node)

	var refusal *refusal
	g.mu.Lock()
	if seen.exists {
		refusal = g.ledger.found(&a.visit, time.Now(), seen.stopped)
	} else {
		refusal = g.ledger.missed(&a.visit, time.Now(), checkErr)
	}
	g.mu.Unlock()

	if refusal == nil {
		return a
	}
	err := g.report(ctx, node, refusal)
	if !seen.exists {
		return answer{err: err}
	}
	return answer{yes: true, byCheck: true}
}

// answered records any answer of the provider but "doesn't exist".
func (g *guard) answered(ctx context.Context, v *visit, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case err == nil || errors.Is(err, cloudprovider.NotImplemented):
		g.ledger.forget(v.key)
	case ctx.Err() == nil:
		g.ledger.failed(v, time.Now(), err)
	}
}

// shutdown says whether an instance is shut down. For one that only the direct
// check can see, the provider would refresh its cache on every pass, and say no.
func (g *guard) shutdown(ctx context.Context, method string, node *v1.Node, ask func() answer) answer {
	g.mu.Lock()
	e := g.ledger.foundEntry(node)
	known, stopped := e != nil && e.stoppedKnown, e != nil && e.stopped
	g.mu.Unlock()
	if known {
		return answer{yes: stopped}
	}

	a, slow := g.calls.await(ctx, questionOf(method, node), ask)
	if slow != nil {
		if seen := g.checkWhileBusy(ctx, node); seen.exists {
			return answer{yes: seen.stopped}
		}
		return answer{err: g.report(ctx, node, slow)}
	}
	if e != nil {
		g.mu.Lock()
		e.stopped, e.stoppedKnown = a.yes && a.err == nil, true
		g.mu.Unlock()
	}
	return a
}
