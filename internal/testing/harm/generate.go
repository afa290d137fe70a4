package harm

import (
	"context"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Generate draws n workloads from the seed and the test's name, and judges the wrapped
// program against the stock one on each. Fixed workloads invite tuning, and these can't
// be tuned to. Each has a config, a server, a kind of call, a fault, callers and a load.
func Generate(t *testing.T, n int, wiring Wiring) {
	for i := range n {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			g := &generator{dice: dice{rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(t.Name())))))}}
			s := g.server()
			next := g.calls(s)
			prepare := g.fault(&s)
			c := g.controller(wiring)
			load := g.load(s, c, g.callers(next))
			t.Log(strings.Join(g.story, "; "))
			base, got := c.compare(t, s, func(r *run) { prepare(r); load(r) })
			// With QPS unset, a wrapped program may have far more in flight when a fault starts.
			if g.insists && c.qps != 0 && got.server.rejected > base.server.rejected*3/2+len(got.group("calls").latencies)/50+10 {
				t.Errorf("callers that retry at once met %d rejections, against %d", got.server.rejected, base.server.rejected)
			}
		})
	}
}

type generator struct {
	dice
	story []string

	mean      time.Duration // how long a call holds a seat, at worst
	longest   time.Duration // how long a call takes, at worst
	perSecond float64       // how many calls the server can take
	insists   bool          // the callers retry at once
}

// The fault starts at faultAt, and each load lasts about loadFor.
const faultAt, loadFor = 5 * sec, 20 * sec

func (g *generator) say(format string, args ...any) {
	g.story = append(g.story, fmt.Sprintf(format, args...))
}

// span draws evenly on a logarithmic scale.
func (g *generator) span(low, high float64) float64 { return low * math.Pow(high/low, g.Float64()) }

func (g *generator) length(low, high time.Duration) time.Duration {
	return time.Duration(g.span(float64(low), float64(high))).Round(ms)
}

func (g *generator) server() server {
	s := server{seats: int(g.span(200, 2000)), queue: 50, cores: int(g.span(1, 9)), rtt: g.length(ms, 80*ms)}
	if g.oneIn(4) {
		s.seats = modest().seats
	}
	g.say("%d seats, %d cores, %v away", s.seats, s.cores, s.rtt)
	if s.leaseLevel = g.oneIn(3); s.leaseLevel {
		g.say("a level for leases")
	}
	return s
}

func (g *generator) calls(s server) func(dice) *call {
	hook, n := g.length(20*ms, 1500*ms), 2+g.IntN(9)
	g.mean, g.longest, g.perSecond = 6*ms, 100*ms, float64(s.cores)*670
	switch g.IntN(8) {
	case 0:
		g.say("a webhook of %v", hook)
		g.mean, g.longest = g.mean+hook, 4*hook
		return hooked(hook)
	case 1:
		g.say("a webhook of %v on one call in %d", hook, n)
		g.mean, g.longest = g.mean+hook/time.Duration(n), 3*hook
		return partlyHooked(n, hook)
	case 2:
		g.say("a heavy tail")
		g.mean, g.longest = 65*ms, 10*sec
		return heavyTailed
	case 3:
		g.say("200 kinds")
		return anyKind
	case 4:
		each := g.length(10*ms, 150*ms)
		g.say("a webhook that takes one call at a time, for %v", each)
		g.mean, g.longest, g.perSecond = g.mean+each, webhookTimeout, 1/each.Seconds()
		return verified(each)
	case 5:
		work := g.length(20*ms, 150*ms)
		g.say("lists that take a core for %v", work)
		g.mean, g.longest, g.perSecond = 10*work, 20*work, float64(s.cores)/work.Seconds()
		return heavyList(work)
	default:
		return dice.patch
	}
}

func (g *generator) fault(s *server) (prepare func(*run)) {
	by, length := g.length(100*ms, 2*sec), g.length(200*ms, 8*sec)
	switch g.IntN(12) {
	case 0:
		g.say("slows by %v, but for the lease", by)
		s.extra, g.mean, g.longest = slowsDown(faultAt, by).extra, g.mean+by, g.longest+2*by
	case 1:
		g.say("slows by %v, the lease too", by)
		s.extra, g.mean, g.longest = between(faultAt, time.Hour, by), g.mean+by, g.longest+by
	case 2:
		g.say("stalls for %v every 4 s", by/4)
		s.extra, g.mean, g.longest = pauses(4*sec, by/4), g.mean+by/4, g.longest+by/4
	case 3:
		g.say("rejects everything for %v", length)
		s.fault, g.longest = outage(length, rejectAll).fault, g.longest+length+sec
	case 4:
		g.say("refuses connections for %v", length)
		s.fault = outage(length, func(context.Context, *call) (*http.Response, error) { return nil, syscall.ECONNREFUSED }).fault
	case 5:
		part := g.span(0.002, 0.1)
		g.say("rejects %.1f%% at random", 100*part)
		g.longest += 7 * sec
		return func(r *run) { r.flaky(part) }
	case 6, 7:
		length = g.length(2*sec, 90*sec)
		g.say("drops everything for %v, with a Retry-After that doubles", length)
		g.longest += length + min(length, 32*sec)
		return func(r *run) { r.overload(length) }
	case 8:
		g.say("three replicas restart in turn")
		s.replicas, s.stopping, g.longest = 3, rollingRestart(faultAt, 4*sec), g.longest+11*sec
	case 9:
		g.say("slows by %v over %v, the lease too", by, 2*length)
		s.extra, g.mean, g.longest = gradually(faultAt, 2*length, by), g.mean+by, g.longest+by
	}
	return func(*run) {}
}

func (g *generator) controller(wiring Wiring) controller {
	c := controller{wiring: wiring, qps: -1, clientsets: 1}
	switch kind := g.IntN(6); kind {
	case 0, 1:
	case 2:
		c.qps = 0
	default:
		c.qps, c.rateLimiter = float32(math.Round(g.span(5, 300))), kind == 3
		c.burst = int(float64(c.qps) * g.span(1, 3))
	}
	g.say("%v, burst %d", c, c.burst)
	if g.oneIn(3) {
		c.timeout = (g.longest + g.length(2*sec, 30*sec)).Round(sec)
		g.say("a Timeout of %v", c.timeout)
	}
	if g.oneIn(3) {
		c.clientsets = 2 + g.IntN(3)
		g.say("%d clientsets", c.clientsets)
	}
	return c
}

func (g *generator) callers(next func(dice) *call) func(dice) *call {
	if g.oneIn(2) {
		deadline := g.longest + g.length(2*sec, 10*sec)
		g.say("each call has %v", deadline)
		next = within(deadline, next)
	}
	if g.insists = g.oneIn(3); g.insists {
		g.say("callers retry at once")
		next = insisting(next)
	}
	return next
}

// stockRate is how many calls a second the controller's limiters let through.
func (c controller) stockRate() float64 {
	const unset = 5
	switch {
	case c.qps < 0:
		return math.Inf(1)
	case c.rateLimiter:
		return float64(c.qps)
	case c.qps == 0:
		return unset * float64(c.clientsets)
	default:
		return float64(c.qps) * float64(c.clientsets)
	}
}

// load draws one that the server has room for, though the limiter may not.
func (g *generator) load(s server, c controller, next func(dice) *call) func(*run) {
	most := min(g.perSecond, float64(s.seats)/g.mean.Seconds(), 3*c.stockRate(), 1200)
	switch n := int(g.span(10, float64(min(max(s.seats, 300), 500)))); g.IntN(3) {
	case 0:
		perSecond := g.span(0.05, 0.7) * most
		g.say("%.1f calls a second", perSecond)
		return steady(perSecond, loadFor, next)
	case 1:
		calls := max(n, int(min(most, float64(n)/(g.mean+s.rtt).Seconds())*loadFor.Seconds()))
		g.say("%d workers, %d calls", n, calls)
		return workers(n, calls, next)
	default:
		g.say("%d calls at once, every 4 s", n)
		return bursts(n, next)
	}
}
