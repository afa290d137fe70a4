package harm

import (
	"net/http"
	"slices"
	"testing"
	"time"
)

// Some tests have no baseline, and look at what the server saw in a window of time.

// A window sums up the answers in a span of time.
type window struct {
	perSecond float64 // served
	rejected  float64 // part of all answers
	latency   float64 // p90 on the wire, in seconds
}

// window looks at one group, or at all but the leases if group is empty.
func (r *run) window(from, to time.Duration, group string) window {
	r.jobs.Wait()
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	var latencies []time.Duration
	rejected := 0
	for _, e := range r.server.log {
		switch {
		case e.at < from || e.at >= to || e.group == "lease" || group != "" && group != e.group:
		case e.rejected:
			rejected++
		default:
			latencies = append(latencies, e.latency)
		}
	}
	w := window{
		perSecond: float64(len(latencies)) / (to - from).Seconds(),
		rejected:  float64(rejected) / float64(max(rejected+len(latencies), 1)),
	}
	if slices.Sort(latencies); len(latencies) > 0 {
		w.latency = latencies[len(latencies)*9/10].Seconds()
	}
	return w
}

func (r *run) atLeast(what string, got, want float64) {
	r.t.Helper()
	if r.t.Logf("%s: %.4g", what, got); got < want {
		r.t.Errorf("%s is %.4g, want at least %.4g", what, got, want)
	}
}

func (r *run) atMost(what string, got, want float64) {
	r.t.Helper()
	if r.t.Logf("%s: %.4g", what, got); got > want {
		r.t.Errorf("%s is %.4g, want at most %.4g", what, got, want)
	}
}

// observe plays a wrapped run, in which no call may fail.
func observe(t *testing.T, s server, workload func(*run)) {
	s.logs = true
	for name, f := range play(t, wrapped, s, workload).groups {
		if f.failed > 0 {
			t.Errorf("LOSS of %s: %d failed; the first: %v", name, f.failed, f.firstErr)
		}
	}
}

// plain has two cores and no bound on seats, and its connections are open already. It
// serves 500 calls of 4 ms a second.
func plain() server { return server{seats: 100_000, cores: 2, connected: true} }

// holding is plain, but rejects past n in flight.
func (s server) holding(n int) server { s.seats, s.queue = n, 0; return s }

// at changes the server at a time of the run.
func (r *run) at(when time.Duration, change func(*server)) {
	r.jobs.Go(func() {
		time.Sleep(when - r.now())
		r.server.mu.Lock()
		defer r.server.mu.Unlock()
		change(&r.server.server)
		r.server.levels[0].resize(r.server.seats)
	})
}

// costing is a patch of a resource, in a group of that name, that takes a core for
// work and then waits.
func costing(resource string, work, wait time.Duration) func(dice) *call {
	return func(d dice) *call {
		c := d.request(http.MethodPatch, "/api/v1/namespaces/apps/"+resource+"/x")
		c.group, c.work, c.wait = resource, work, wait+time.Duration(d.IntN(int(10*us)))
		return c
	}
}

func pods(d dice) *call { return costing("pods", 4*ms, 0)(d) }

// frozen is an extra that holds every answer from one time to another.
func frozen(from, to time.Duration) func(time.Duration, *call) time.Duration {
	return func(at time.Duration, c *call) time.Duration { return between(from, to, to-at)(at, c) }
}
