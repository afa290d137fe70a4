package harm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/headway/headway"
)

// A run is one workload with one kind of client.
type run struct {
	t      *testing.T
	peer   peer
	server *live
	pacer  *headway.Pacer // of the client made last
	client rest.Interface
	cfg    *rest.Config // from which a controller makes further clients
	users  int
	rolls  uint64

	jobs sync.WaitGroup // what is timed
	rest sync.WaitGroup // what runs until the jobs end
	over chan struct{}

	mu        sync.Mutex
	groups    map[string]*figures
	took      time.Duration
	lostLease bool
	limits    []int // of the operation with most waiters, whenever there were any
	remarks   []string
}

type figures struct {
	latencies []time.Duration
	failed    int
	firstErr  error
}

func (f *figures) quantile(q float64) time.Duration {
	slices.Sort(f.latencies)
	return f.latencies[int(q*float64(len(f.latencies)-1))]
}

// dice returns the next independent source. Call it from the workload's own goroutine.
func (r *run) dice() dice {
	r.rolls++
	return dice{rand.New(rand.NewPCG(*seed, r.rolls))}
}

// config is that of a further user, with no limiter.
func (r *run) config(host string) *rest.Config {
	r.users++
	return &rest.Config{Host: host, QPS: -1, Transport: r.server.link(r.users)}
}

const host = "http://apiserver.invalid"

func (r *run) newPacer() {
	r.pacer, _ = headway.New(headway.Policy{}, headway.WithLogger(logr.Discard()), headway.WithJitterSource(r.dice()))
}

// newClient returns the client of another process, with a user and a Pacer of its own.
func (r *run) newClient(p peer) rest.Interface {
	r.newPacer()
	return corev1.NewForConfigOrDie(p.configure(r, r.config(host))).RESTClient()
}

// send makes one call, and records it.
func (r *run) send(client rest.Interface, c *call) error {
	start := time.Now()
	err := r.try(client, c)
	for n := 1; err != nil && n < c.tries; n++ {
		err = r.try(client, c)
	}
	r.record(c.group, time.Since(start), err)
	return err
}

var emptyObject = []byte(`{}`)

func (r *run) try(client rest.Interface, c *call) error {
	ctx := context.WithValue(context.Background(), callKey{}, c)
	if c.deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.deadline)
		defer cancel()
	}
	if c.abandon > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer time.AfterFunc(c.abandon-r.now(), cancel).Stop()
	}
	req := client.Verb(c.method).AbsPath(c.path)
	if c.method != http.MethodGet {
		req = req.Body(emptyObject)
	}
	var code int
	err := req.Do(ctx).StatusCode(&code).Error()
	// Any client's renewal fails while the server is down, and a longer run has one more.
	down := isLease(c) && errors.Is(err, syscall.ECONNREFUSED)
	if down || c.status != 0 && code == c.status || c.abandon > 0 && r.now() >= c.abandon {
		return nil
	}
	return err
}

func (r *run) record(group string, latency time.Duration, err error) {
	if group == "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.groups[group]
	if f == nil {
		f = &figures{}
		r.groups[group] = f
	}
	if f.latencies = append(f.latencies, latency); err != nil {
		if f.failed++; f.failed == 1 {
			f.firstErr = err
		}
	}
}

func (r *run) now() time.Duration { return time.Since(r.server.start) }

// watchLimit samples the limit that holds requests back, to help explain a loss.
func (r *run) watchLimit(p *headway.Pacer) {
	r.every(1370*ms, func() {
		if r.now() > 3*time.Minute {
			return // It is only a diagnosis, and the long runs can't afford it.
		}
		var most headway.OperationStats
		for _, lane := range p.Stats().Lanes {
			for _, op := range lane.Operations {
				if op.Waiting > most.Waiting {
					most = op
					most.Limit = min(op.Limit, lane.Limit)
				}
			}
		}
		if most.Waiting > 0 {
			r.limits = append(r.limits, most.Limit)
		}
	})
}

// play runs a workload with a new client that has no limiter, and renews a lease.
func play(t *testing.T, p peer, s server, workload func(*run)) *run {
	return simulate(t, p, s, func(r *run) {
		r.client = r.newClient(p)
		r.renew(r.client)
	}, workload)
}

// simulate runs start and then the workload in virtual time, and logs the figures.
func simulate(t *testing.T, p peer, s server, start, workload func(*run)) *run {
	r := &run{t: t, peer: p, groups: map[string]*figures{}}
	synctest.Test(t, func(*testing.T) {
		// Nothing may depend on starting at a round time.
		time.Sleep(time.Duration(r.dice().Int64N(int64(time.Minute))))
		r.server, r.over = s.boot(), make(chan struct{})
		start(r)
		pacer := r.pacer
		if p.name == wrapped.name && testing.Verbose() {
			r.watchLimit(pacer)
		}
		workload(r)
		r.jobs.Wait()
		r.took = r.now()
		close(r.over)
		r.rest.Wait()
		time.Sleep(time.Hour) // A manager may still be sending an Event.
		for _, lane := range pacer.Stats().Lanes {
			if lane.InFlight+lane.Waiting > 0 {
				r.remarks = append(r.remarks, fmt.Sprintf("LEAKED %d seats and %d waiters", lane.InFlight, lane.Waiting))
				defer t.Fail()
			}
		}
	})
	t.Log(r)
	return r
}

func (r *run) String() string {
	parts := []string{fmt.Sprintf("%-9s time %v, 429s %d", r.peer.name, brief(r.took), r.server.rejected)}
	for _, name := range slices.Sorted(maps.Keys(r.groups)) {
		f := r.groups[name]
		parts = append(parts, fmt.Sprintf("%s: p50 %v, p99 %v, failed %d/%d", name, brief(f.quantile(0.5)), brief(f.quantile(0.99)), f.failed, len(f.latencies)))
	}
	if r.lostLease {
		parts = append(parts, "LOST THE LEASE")
	}
	if slices.Sort(r.limits); len(r.limits) > 0 {
		parts = append(parts, fmt.Sprint("median limit ", r.limits[len(r.limits)/2]))
	}
	return strings.Join(append(parts, r.remarks...), " | ")
}

func brief(d time.Duration) time.Duration {
	if d >= sec {
		return d.Round(10 * ms)
	}
	return d.Round(ms)
}
