package headway

import (
	"maps"
	"time"

	"github.com/headway/headway/internal/admit"
)

type rateKey struct {
	rule            string
	ceiling         *Ceiling
	group, resource string
}

// gates holds the ceilings and caps that a host's flows share. They outlive the
// flows, so that neither a reload nor a sweep hands out a fresh burst.
type gates struct {
	rates map[rateKey]*admit.Rate
	caps  map[string]*admit.Cap
	pumps map[*Ceiling]*pump
	// busy lists the pumps that a flow has asked for a token.
	busy admit.List[*pump]
}

func (g *gates) rate(now time.Time, key rateKey, name string, perSecond float64, burst int) *admit.Rate {
	burst = max(burst, 1)
	r := g.rates[key]
	if r == nil {
		r = admit.NewRate(name, perSecond, burst)
		g.rates = put(g.rates, key, r)
	}
	r.Name = name
	r.Set(now, perSecond, burst)
	return r
}

func (g *gates) cap(rule, name string, most int) *admit.Cap {
	c := g.caps[rule]
	if c == nil {
		c = &admit.Cap{}
		g.caps = put(g.caps, rule, c)
	}
	c.Name, c.Max = name, most
	return c
}

func (g *gates) pump(source *Ceiling, name string) *pump {
	p := g.pumps[source]
	if p == nil {
		p = &pump{name: name, wait: source.Wait, busy: &g.busy}
		p.node.Value = p
		g.pumps = put(g.pumps, source, p)
	}
	return p
}

// sweep forgets the gates that no flow uses and that a new one would equal.
func (g *gates) sweep(now time.Time, h *host) {
	if g.empty() {
		return
	}
	used, pumping := map[admit.Gate]bool{}, map[*pump]bool{}
	for _, op := range h.ops {
		for _, f := range op.flows {
			for _, gate := range f.Gates {
				if p, ok := gate.(pumpGate); ok {
					pumping[p.pump] = true
				}
				used[gate] = true
			}
		}
	}
	maps.DeleteFunc(g.rates, func(_ rateKey, r *admit.Rate) bool { return !used[r] && r.Full(now) })
	maps.DeleteFunc(g.caps, func(_ string, c *admit.Cap) bool { return !used[c] && c.Idle() })
	maps.DeleteFunc(g.pumps, func(_ *Ceiling, p *pump) bool { return !pumping[p] })
}

func (g *gates) empty() bool { return len(g.rates)+len(g.caps)+len(g.pumps) == 0 }

// put sets a key of a map that may be nil. Most hosts need none of these maps.
func put[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}
