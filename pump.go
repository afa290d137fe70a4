package headway

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headway/headway/internal/admit"
)

// A pump fetches tokens from a limiter that we can only wait on. It takes one at
// a time, so the limiter's own queue never decides who goes next.
type pump struct {
	name string
	wait func(context.Context) error

	token  bool
	cancel context.CancelFunc // of the fetch in progress
	askers []*flow
	busy   *admit.List[*pump]
	node   admit.Node[*pump]
}

// A pumpGate is one flow's view of a pump. Finding it closed asks for a token.
type pumpGate struct {
	*pump
	flow *flow
}

func (g pumpGate) Opens(now time.Time) time.Time {
	if !slices.Contains(g.askers, g.flow) {
		g.askers = append(g.askers, g.flow)
		g.busy.PushBack(&g.node)
	}
	if g.token {
		return now
	}
	return admit.Never
}

func (g pumpGate) Pass(time.Time) { g.token = false }
func (g pumpGate) String() string { return g.name }

// runPumpsLocked starts the fetches that waiters need, and stops the others.
func (g *gates) runPumpsLocked(h *host) {
	for n := g.busy.Front(); n != nil; {
		p := n.Value
		n = n.Next()
		p.askers = slices.DeleteFunc(p.askers, func(f *flow) bool { return f.Len() == 0 })
		switch {
		case len(p.askers) == 0:
			if p.cancel != nil {
				p.cancel()
			}
			// A token kept through an idle spell would add to the limiter's burst.
			p.token, p.cancel = false, nil
			p.node.Unlink()
		case !p.token && p.cancel == nil:
			// The token may go to another waiter, so only the values carry over.
			ctx, cancel := context.WithCancel(context.WithoutCancel(p.askers[0].Next().Value.ctx))
			p.cancel = cancel
			go p.fetch(ctx, h)
		}
	}
}

func (p *pump) fetch(ctx context.Context, h *host) {
	err := p.wait(ctx)

	h.pacer.mu.Lock()
	defer h.pacer.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	p.cancel()
	p.cancel, p.token = nil, err == nil
	now := time.Now()
	if i := slices.IndexFunc(p.askers, func(f *flow) bool { return f.Len() > 0 }); err != nil && i >= 0 {
		p.askers[i].Next().Value.finishLocked(now, fmt.Errorf("headway: %s refused the request: %w", p.name, err))
	}
	h.dispatchLocked(now)
}
