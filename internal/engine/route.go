package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/policy"
)

// route applies the policy: it gives the call its rules, operation and flow.
func (h *host) route(now time.Time, c *call) {
	req := &c.req
	key := flowKey{limit: req.Limit, shadow: req.Shadow}
	var class string
	c.rules, class, key.caps = policy.Rules(h.engine.policy.Rules).Treat(&policy.Subject{
		Verb: req.Verb, AlsoVerb: req.AlsoVerb, Group: req.Group, Resource: req.Resource, Subresource: req.Subresource,
		Namespace: req.Namespace, Leader: req.Role == Leader,
	})
	key.class = classNamed(cmp.Or(c.choices.Class, class, req.Class))
	key.leader = req.Role == Leader && key.class == admit.Critical
	// A resent request has had its token, and an overdue one owes it.
	paid := req.Turn == Resent && c.attempts == 0 || req.Turn == BeforeTimeout && c.overdue
	if req.Ceiling != nil && req.Ceiling.Kind != Kept && !paid {
		key.ceiling = req.Ceiling
	}
	if !c.rules.AllowLoops && !c.overdue {
		key.loop = req.Loop
	}
	c.op = h.operationOf(req, key.class)
	c.op.usedAt = now
	c.flow = c.op.flows[key]
	if c.flow == nil {
		c.flow = h.newFlow(now, c.op, key, req)
		c.op.flows[key] = c.flow
		h.engine.sweeper.made++
	}
}

// applyPolicy routes every waiting call again, in its order of arrival.
func (h *host) applyPolicy(now time.Time) {
	for _, l := range h.lanes() {
		l.configure()
	}
	var waiting []*call
	for _, op := range h.ops {
		clear(op.flows)
		op.eachWaiting(func(c *call) { waiting = append(waiting, c) })
	}
	slices.SortFunc(waiting, func(a, b *call) int { return cmp.Compare(a.waiter.Arrival, b.waiter.Arrival) })
	for _, c := range waiting {
		h.reroute(now, c, c.attempts > 0)
		c.signal()
	}
	h.dispatch(now)
}

// reroute routes a waiting call again. returns is as for enqueue.
func (h *host) reroute(now time.Time, c *call, returns bool) {
	if c.state == queued {
		h.move(now, c, queued) // The wait so far is put down to the old route.
	}
	h.route(now, c)
	c.op.waiting.PushBack(&c.node)
	if c.state == queued {
		h.enqueue(now, c, returns)
	}
}
