package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
)

const (
	warmUpCalls = 1000
	// The sweep runs a third of the job, and ends at a setting that has this
	// share of its requests rejected, since a higher one can only do worse.
	sweepDivisor     = 3
	sweepEndsPercent = 10
	// A peer that takes this many times as long as its rival is not run again.
	outclassed = 1.5
	// An adaptive peer is cut off at this many times Headway's first run.
	adaptiveCutOff = 2
)

// A burst is one server, and a job whose calls all start at once.
type burst struct {
	small   bool
	crowded bool          // by a neighbour, so the stock client's lease is worth several runs
	calls   int           // in a job, over all clients
	flood   int           // if set, a shorter job for the peer with no limiter
	clients int           // if set, that many clients share the job
	sweep   []int         // fixed concurrencies, for each client
	stock   []string      // the stock peers that run by default
	warmFor time.Duration // if set, the warm-up repeats for that long
	timeout time.Duration // of a run, if not jobTimeout

	prepare func(context.Context, *server) error                      // once, before the warm-up
	reset   func(context.Context, *server) error                      // before each run
	work    func(kubernetes.Interface, string) scenario.Op            // patches, if nil
	disturb func(context.Context, *server, progress) (stopper, error) // during each run
}

// progress returns the finished fraction of the job.
type progress func() float64

// A stopper ends a disturbance and undoes it.
type stopper func() error

func (r burst) measure(ctx context.Context, opts options, result *rowResult) error {
	r.clients = max(r.clients, 1)
	r.calls = max(cmp.Or(opts.calls, r.calls), r.clients)
	if r.work == nil {
		r.work = scenario.Patches
	}
	own := append([]string{headwayPeer, "fixed", failsafePeer, vegasPeer}, r.stock...)
	peers, sweep, err := selectPeers(cmp.Or(opts.peers, strings.Join(own, ",")))
	if err != nil {
		return err
	}
	s, err := startServer(ctx, cluster.Options{Small: r.small}, r.calls, result)
	if err != nil {
		return err
	}
	defer s.stop()
	if err := r.warmUp(ctx, s); err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	f := &burstFigures{Calls: r.calls, Clients: r.clients, Crowded: r.crowded}
	result.Burst = f
	if sweep {
		if f.Sweep, err = r.runSweep(ctx, s, result.Name); err != nil {
			return err
		}
		best, _, err := selectPeers(strings.Join(bestOfSweep(f.Sweep), ","))
		if err != nil {
			return fmt.Errorf("every fixed concurrency failed calls: %w", err)
		}
		peers = slices.Insert(peers, min(1, len(peers)), best...)
	}

	var order []int
	for i, p := range peers {
		order = append(order, i)
		f.Peers = append(f.Peers, peerResult{Name: p.name, Calls: p.callsFor(r), QPS: p.qps})
	}
	for round := range opts.runs {
		for _, i := range order {
			bounded := r
			if ours, _ := f.peer(headwayPeer); isAdaptive(peers[i].name) && len(ours.Runs) > 0 && opts.peers == "" {
				bounded.timeout = time.Duration(adaptiveCutOff * ours.Runs[0].Seconds * float64(time.Second))
			}
			measured, err := measureRun(ctx, s, bounded, peers[i], opts.trace)
			if err != nil {
				return fmt.Errorf("%s: %w", peers[i].name, err)
			}
			fmt.Printf("%-9s %-9s run %d  %4d calls  %v\n", result.Name, peers[i].name, round+1, f.Peers[i].Calls, measured)
			f.Peers[i].Runs = append(f.Peers[i].Runs, measured)
		}
		if round == 0 && opts.peers == "" {
			order = slices.DeleteFunc(order, func(i int) bool { return !f.goesOn(f.Peers[i]) })
		}
		slices.Reverse(order)
	}
	return nil
}

func (r burst) warmUp(ctx context.Context, s *server) error {
	if r.prepare != nil {
		if err := r.prepare(ctx, s); err != nil {
			return err
		}
	}
	r.calls, r.disturb = min(r.calls, warmUpCalls), nil
	for start, warm := time.Now(), false; !warm; warm = time.Since(start) >= r.warmFor {
		if _, err := measureRun(ctx, s, r, fixed(r.sweep[1]), 0); err != nil {
			return err
		}
	}
	return nil
}

func (r burst) runSweep(ctx context.Context, s *server, name string) (swept []peerResult, err error) {
	r.calls = max(r.calls/sweepDivisor, r.clients)
	for _, n := range r.sweep {
		p := fixed(n)
		measured, err := measureRun(ctx, s, r, p, 0)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.name, err)
		}
		fmt.Printf("%-9s %-9s sweep  %4d calls  %v\n", name, p.name, r.calls, measured)
		swept = append(swept, peerResult{Name: p.name, Calls: r.calls, Runs: []run{measured}})
		if measured.rejectedPercent() >= sweepEndsPercent {
			break
		}
	}
	return swept, nil
}

// bestOfSweep names the fastest setting, and the next unless it is outclassed. One
// stray 429 adds a second to a short job, so that much is forgiven.
func bestOfSweep(swept []peerResult) (names []string) {
	ranked := fixedBySpeed(swept)
	for _, p := range ranked[:min(2, len(ranked))] {
		if p.time().median-1 < outclassed*ranked[0].time().median {
			names = append(names, p.Name)
		}
	}
	return names
}

// goesOn says, after the first round, whether further runs of p could change a verdict.
func (r *burstFigures) goesOn(p peerResult) bool {
	switch {
	case isAdaptive(p.Name):
		ours, _ := r.peer(headwayPeer)
		beaten := slices.ContainsFunc(r.Peers, func(other peerResult) bool {
			return isAdaptive(other.Name) && other.time().median < p.time().median
		})
		return !beaten && p.time().median < outclassed*ours.time().median
	case p.Name == floodPeer:
		return r.Crowded
	}
	return p.QPS == 0
}

func isAdaptive(peer string) bool { return peer == failsafePeer || peer == vegasPeer }
