package engine

import (
	"maps"
	"time"

	"github.com/headway/headway/internal/admit"
)

const (
	// forgetAfter is how long what was learned about an idle host or operation is kept. A
	// program with a cluster for each tenant must not grow for ever.
	forgetAfter = 10 * time.Minute
	sweepEvery  = time.Minute
	// sweepAfterFlows brings a sweep forward, for a program that makes a client for each request.
	sweepAfterFlows = 256
)

// A sweeper says when to forget what is idle.
type sweeper struct {
	at time.Time
	// made counts the flows since the last sweep, and kept all that it left.
	made, kept int
}

// sweep forgets what has been idle. Requests call it, so that an idle Pacer needs no timer.
func (e *Engine) sweep(now time.Time) {
	if s := e.sweeper; now.Sub(s.at) < sweepEvery && s.made < sweepAfterFlows+s.kept {
		return
	}
	e.sweeper = sweeper{at: now}
	used, servers := map[admit.Gate]bool{}, map[*server]bool{}
	for key, h := range e.hosts {
		e.sweeper.kept += h.sweep(now, used)
		if h.calls+len(h.ops)+len(h.feeds) == 0 && now.Sub(h.usedAt) > forgetAfter {
			delete(e.hosts, key)
		} else {
			servers[h.server] = true
		}
	}
	for name, s := range e.servers {
		s.gates.Sweep(now, used)
		e.sweeper.kept += s.gates.Len()
		if !servers[s] && s.gates.Len() == 0 {
			delete(e.servers, name)
		}
	}
}

// sweep adds the gates that are still in use to used, and returns how many operations
// and flows are left.
func (h *host) sweep(now time.Time, used map[admit.Gate]bool) (kept int) {
	feeding := map[*admit.Feed[*call]]bool{}
	for key, op := range h.ops {
		if paused, _ := op.meter.Spent(); op.idle() && now.Sub(op.usedAt) > forgetAfter && !paused.After(now) {
			h.ledger.Remove(&op.meter)
			delete(h.ops, key)
			continue
		}
		awaited := map[*flow]bool{}
		for n := op.waiting.Front(); n != nil; n = n.Next() {
			awaited[n.Value.flow] = true
		}
		maps.DeleteFunc(op.flows, func(_ flowKey, f *flow) bool { return f.InFlight() == 0 && !awaited[f] })
		kept += 1 + len(op.flows) + op.waiting.Len()
		for _, f := range op.flows {
			used[f.Stock] = true
			for _, gate := range f.Gates {
				used[gate] = true
				if outlet, ok := gate.(*admit.Outlet[*call]); ok {
					feeding[outlet.Feed()] = true
				}
			}
		}
	}
	maps.DeleteFunc(h.feeds, func(_ *Ceiling, f *feed) bool { return !feeding[&f.Feed] && f.cancel == nil })
	return kept
}
