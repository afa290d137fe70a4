package cloud

import (
	"context"
	"sync"
	"time"
)

// shortestTimeout is the least that is taken for a client's timeout.
const shortestTimeout = 250 * time.Millisecond

// patience learns how long a client waits before it times out, for clients whose
// resends we can't recognise. Their calls are then answered with a throttle in good
// time, and aren't sent just as the client gives up and sends them again.
type patience struct {
	mu    sync.Mutex
	known memory[clientName, timeouts]
	held  map[*heldCall]bool
}

type clientName struct{ host, agent string }

// timeouts has the longest wait that a client sat out, and the longest that it ended
// by hanging up.
type timeouts struct{ satOut, hungUp time.Duration }

// limit returns how long the client's calls may be held, given the usual limit. A
// client that hung up well before a wait that it once sat out was interrupted, and
// didn't time out.
func (t timeouts) limit(usual time.Duration) time.Duration {
	if t.hungUp < shortestTimeout || t.hungUp < t.satOut*9/10 {
		return usual
	}
	return min(usual, t.hungUp*3/4)
}

type heldCall struct {
	client  clientName
	arrived time.Time
	timer   *time.Timer // ends the wait; nil until a timeout is learned while it waits
	cancel  context.CancelFunc
}

// watch returns a context that ends when c must wait no longer. stop learns from how it ended.
func (p *patience) watch(c *call, usual time.Duration) (waiting context.Context, stop func()) {
	h := &heldCall{client: clientName{c.req.URL.Host, c.req.UserAgent()}, arrived: c.arrived}
	p.mu.Lock()
	defer p.mu.Unlock()
	known, _ := p.known.get(h.client)
	waiting, h.cancel = context.WithTimeout(c.client, known.limit(usual))
	if p.held == nil {
		p.held = map[*heldCall]bool{}
	}
	p.held[h] = true
	return waiting, func() {
		// A call that was sent at once and timed out at the server says nothing about holding.
		p.learn(h, c.client.Err() != nil, c.wasHeld())
	}
}

func (p *patience) learn(h *heldCall, hungUp, wasHeld bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.held, h)
	if h.cancel(); h.timer != nil {
		h.timer.Stop()
	}
	age := time.Since(h.arrived)
	if !wasHeld || age < shortestTimeout {
		return
	}
	before, _ := p.known.get(h.client)
	after := timeouts{max(before.satOut, age), before.hungUp}
	if hungUp {
		after = timeouts{before.satOut, max(before.hungUp, age)}
	}
	if after == before {
		return
	}
	p.known.put(h.client, after)
	limit := after.limit(longestHold)
	if limit >= before.limit(longestHold) {
		return
	}
	for other := range p.held {
		if other.client == h.client && other.timer == nil {
			other.timer = time.AfterFunc(time.Until(other.arrived.Add(limit)), other.cancel)
		}
	}
}
