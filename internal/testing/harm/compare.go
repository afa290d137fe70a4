package harm

import (
	"maps"
	"slices"
	"testing"
	"time"
)

// slack is a wait that no controller or person notices.
const slack = 100 * ms

// lines are how many times the baseline's time and p99 a wrapped run may take.
type lines struct{ time, p99 float64 }

var usualLines = lines{time: 1.1, p99: 1.5}

func exceeds(times float64, got, base time.Duration) bool {
	return got > time.Duration(times*float64(base))+slack
}

// compare judges a wrapped client against a stock one. Neither has a limiter.
func compare(t *testing.T, s server, workload func(*run)) { compareWith(t, stock, s, workload) }

func compareWith(t *testing.T, baseline peer, s server, workload func(*run)) *run {
	return usualLines.compare(t, baseline, s, workload)
}

func (l lines) compare(t *testing.T, baseline peer, s server, workload func(*run)) *run {
	base, got := play(t, baseline, s, workload), play(t, wrapped, s, workload)
	checkLosses(t, base, got)
	l.check(t, base, got)
	return got
}

// compare judges the controller wrapped against the controller stock.
func (c controller) compare(t *testing.T, s server, workload func(*run)) (base, got *run) {
	base, got = c.play(t, stock, s, workload), c.play(t, wrapped, s, workload)
	checkLosses(t, base, got)
	for name, b := range base.groups {
		// A stock client that fails calls saves their time.
		if b.failed > got.group(name).failed+len(b.latencies)/100 {
			return base, got
		}
	}
	usualLines.check(t, base, got)
	return base, got
}

// comparePooled is compare for a workload in which a handful of calls decide a p99, so that
// two stock runs would often miss each other's. It judges that over the calls of n draws.
func (c controller) comparePooled(t *testing.T, n int, s server, workload func(*run)) {
	base, got := &run{peer: stock, groups: map[string]*figures{}}, &run{groups: map[string]*figures{}}
	for i := range uint64(n) {
		draw := func(r *run) {
			r.rolls += i << 32
			workload(r)
		}
		b, g := c.play(t, stock, s, draw), c.play(t, wrapped, s, draw)
		checkLosses(t, b, g)
		base.absorb(b)
		got.absorb(g)
	}
	usualLines.check(t, base, got)
}

// absorb adds the time and the latencies of another run.
func (r *run) absorb(other *run) {
	r.took += other.took
	for name, f := range other.groups {
		for _, latency := range f.latencies {
			r.record(name, latency, nil)
		}
	}
}

// checkLosses fails the test for a call or a lease that only the wrapped run lost.
// scripts/workloads looks for the word LOSS.
func checkLosses(t *testing.T, base, got *run) {
	if got.lostLease && !base.lostLease {
		t.Errorf("LOSS of the lease, which %s kept", base.peer.name)
	}
	for _, name := range slices.Sorted(maps.Keys(got.groups)) {
		// A fault fails some calls for every peer, and not quite the same number.
		if g, b := got.group(name), base.group(name); g.failed > b.failed+b.failed/10 {
			t.Errorf("LOSS of %s: %d failed, against %d; the first: %v", name, g.failed, b.failed, g.firstErr)
		}
	}
}

func (l lines) check(t *testing.T, base, got *run) {
	if exceeds(l.time, got.took, base.took) {
		t.Errorf("time is %.2fx %s's", float64(got.took)/float64(base.took), base.peer.name)
	}
	for _, name := range slices.Sorted(maps.Keys(got.groups)) {
		// A run has too few renewals for a p99.
		if name == "lease" || len(base.group(name).latencies) == 0 {
			continue
		}
		if p, q := got.group(name).quantile(0.99), base.group(name).quantile(0.99); exceeds(l.p99, p, q) {
			t.Errorf("%s: p99 is %v, against %v", name, brief(p), brief(q))
		}
	}
}

func (r *run) group(name string) *figures {
	if f := r.groups[name]; f != nil {
		return f
	}
	return &figures{}
}
