package engine

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/english"
	"github.com/headway/headway/internal/observe"
	"github.com/headway/headway/internal/policy"
	"github.com/headway/headway/internal/retry"
)

// defaultQPS is client-go's. A lifted ceiling allows at least that, and an object in a
// hot loop gets that many writes a second.
const defaultQPS = 5

// A flowKey holds all that makes two requests of one operation wait differently.
type flowKey struct {
	class          admit.Class
	limit          Limit
	leader, shadow bool
	ceiling        *Ceiling
	loop           uint64
	caps           policy.RuleSet
}

// A flow is the queue for one flowKey, with the gates that its requests must pass.
type flow struct {
	admit.Flow[*call]
	// The tightest known rate and cap.
	rate float64
	cap  int
	// causes has the kind of each gate. heldBy is the gate that last held a request, or nil for a seat.
	causes []observe.CauseKind
	heldBy admit.Gate
}

// A gateKey names a gate among those of its server.
type gateKey struct {
	rule            string
	ceiling         *Ceiling
	stock           bool
	group, resource string
	loop            uint64
}

func (h *host) newFlow(now time.Time, op *operation, key flowKey, req *Request) *flow {
	f := &flow{rate: math.Inf(1), cap: math.MaxInt}
	f.Class, f.Reserved, f.Unlimited = key.class, key.leader, key.limit.counted()
	if key.limit != Unlimited {
		f.Lane, f.Share = &op.lane.seats, &op.share
		if key.class != admit.Critical {
			f.add(observe.Rejections, streakGate{&op.streak})
		}
		f.add(observe.Quota, meterGate{op, f})
	}
	h.addRules(now, f, key.caps)
	if key.loop != 0 {
		name := "the limit of " + english.PerSecond(defaultQPS) + " for an object in a hot loop"
		f.addRate(observe.HotLoop, h.server.gates.Rate(now, gateKey{loop: key.loop}, name, defaultQPS, 1))
	}
	// Feeds come last, so that no token is fetched for a request that can't use it.
	if key.ceiling != nil {
		h.addCeiling(now, f, key, req)
	}
	if !key.shadow {
		h.addSharedQuota(f)
	}
	return f
}

func (h *host) addRules(now time.Time, f *flow, caps policy.RuleSet) {
	rules, gates := policy.Rules(h.engine.policy.Rules), &h.server.gates
	for i, r := range rules {
		if !caps.Has(i) {
			continue
		}
		id, name := gateKey{rule: rules.ID(i)}, rules.Name(i)
		if most := int(r.MaxInFlight); most > 0 {
			f.cap = min(f.cap, most)
			f.add(observe.Rule, gates.Cap(id, fmt.Sprintf("the cap of %d in flight in %s", most, name), most))
		}
		if rate := float64(r.Rate); rate > 0 {
			f.addRate(observe.Rule, gates.Rate(now, id, fmt.Sprintf("the ceiling of %s in %s", english.PerSecond(rate), name), rate, int(r.Burst)))
		}
	}
}

// addCeiling applies the client's own limiter twice: as a ceiling if the user set it, and
// as the rate that may be sent without evidence that the server has room for more.
func (h *host) addCeiling(now time.Time, f *flow, key flowKey, req *Request) {
	ceiling, mode, gates := key.ceiling, h.engine.policy.ConfigQPS, &h.server.gates
	binds := ceiling.Kind == Taken && mode != policy.QPSIgnore
	if binds && ceiling.Wait != nil {
		if ceiling.QPS > 0 {
			f.rate = min(f.rate, ceiling.QPS)
		}
		if !key.shadow {
			h.addFeed(f, observe.Ceiling, ceiling, "the config's own ceiling")
		}
		return
	}
	if ceiling.QPS <= 0 {
		return
	}
	if binds {
		id := gateKey{ceiling: ceiling}
		if mode == policy.QPSPerResource {
			id.group, id.resource = req.Group, req.Resource
		}
		f.addRate(observe.Ceiling, gates.Rate(now, id, "the config's ceiling of "+english.PerSecond(ceiling.QPS), ceiling.QPS, ceiling.Burst))
	}
	if binds && (mode == policy.QPSTotal || ceiling.PerResource) {
		return // The ceiling is no looser than the stock limiter.
	}
	id := gateKey{ceiling: ceiling, stock: true, group: req.Group}
	if ceiling.PerResource {
		id.resource = req.Resource
	}
	rate := ceiling.QPS
	if !binds {
		rate = max(rate, defaultQPS)
	}
	f.Stock = gates.Rate(now, id, "answers that show room for more than "+english.PerSecond(rate), rate, ceiling.Burst)
}

func (f *flow) add(kind observe.CauseKind, gate admit.Gate) {
	f.causes, f.Gates = append(f.causes, kind), append(f.Gates, gate)
}

func (f *flow) addRate(kind observe.CauseKind, rate *admit.Rate) {
	f.add(kind, rate)
	f.rate = min(f.rate, rate.PerSecond())
}

// causeOfGate returns "" for a gate that isn't one of Gates.
func (f *flow) causeOfGate(gate admit.Gate) observe.CauseKind {
	if i := slices.Index(f.Gates, gate); i >= 0 {
		return f.causes[i]
	}
	return ""
}

// owe charges the client's limiter for a request that goes without waiting for it.
func (f *flow) owe(now time.Time) {
	for i, gate := range f.Gates {
		if f.causes[i] != observe.Ceiling {
			continue
		}
		switch gate := gate.(type) {
		case *admit.Rate:
			gate.Owe(now)
		case *admit.Outlet[*call]:
			gate.Feed().Owe()
		}
	}
}

// held reports whether the flow's next request must wait, and remembers for what.
func (f *flow) held(now time.Time) bool {
	at, gate := f.Blocked(now)
	if !at.After(now) {
		return false
	}
	f.heldBy = gate
	return true
}

// noteObstacle remembers what holds the flow's waiters, if it has any.
func (f *flow) noteObstacle(now time.Time) {
	if f.Len() > 0 {
		f.held(now)
	}
}

// obstacle says what the flow's next request is waiting for.
func (f *flow) obstacle(now time.Time) string {
	if _, gate := f.Blocked(now); gate != nil {
		return gate.String()
	}
	if f.Lane == nil {
		return "its turn"
	}
	return fmt.Sprintf("a seat (%d in flight)", f.Lane.InFlight())
}

// streakGate holds an operation back while nothing gets through.
type streakGate struct{ streak *retry.Streak }

func (g streakGate) Opens(time.Time) time.Time { return g.streak.PausedUntil() }
func (streakGate) Pass(time.Time)              {}
func (streakGate) String() string              { return "the end of a pause" }
