package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A rowResult holds a row's raw measurements, as in performance.json. All
// times are in seconds.
type rowResult struct {
	Name    string       `json:"name"`
	About   string       `json:"about"`
	Setup   string       `json:"setup"`
	Calls   int          `json:"calls"`
	Clients int          `json:"clients"`
	Peers   []peerResult `json:"peers,omitempty"`
	Gets    []getRun     `json:"gets,omitempty"`
}

type peerResult struct {
	Name  string `json:"name"`
	Calls int    `json:"calls"` // fewer than the row's if the job was shortened
	QPS   int    `json:"qps,omitempty"`
	Runs  []run  `json:"runs"`
}

type run struct {
	Seconds      float64 `json:"seconds"`
	Requests     int     `json:"requests"` // on the wire: retries and leases too
	Rejected     int     `json:"rejected"`
	Failed       int     `json:"failed"`
	LeaseSamples int     `json:"leaseSamples"`
	LeaseFailed  int     `json:"leaseFailed"`
	LeaseP50     float64 `json:"leaseP50"`
	LeaseP99     float64 `json:"leaseP99"`
	LeasesLost   int     `json:"leasesLost"`
	Shares       []int   `json:"shares,omitempty"` // each client's calls when the first was done

	firstErr error
}

// A getRun holds medians for one call.
type getRun struct {
	BareSeconds        float64 `json:"bareSeconds"`
	WrappedSeconds     float64 `json:"wrappedSeconds"`
	BareAllocations    float64 `json:"bareAllocations"`
	WrappedAllocations float64 `json:"wrappedAllocations"`
}

func (r run) String() string {
	s := fmt.Sprintf("%6.2f s  429s %5d of %5d  failed %d  lease p50 %s p99 %s failed %d lost %d",
		r.Seconds, r.Rejected, r.Requests, r.Failed, duration(r.LeaseP50), duration(r.LeaseP99), r.LeaseFailed, r.LeasesLost)
	if len(r.Shares) > 0 {
		s += fmt.Sprintf("  Jain %.3f %v", jain(r.Shares), r.Shares)
	}
	if r.firstErr != nil {
		s += fmt.Sprintf("  (%.200q)", r.firstErr)
	}
	return s
}

func (r rowResult) peer(name string) (peerResult, bool) {
	i := slices.IndexFunc(r.Peers, func(p peerResult) bool { return p.Name == name })
	if i < 0 {
		return peerResult{}, false
	}
	return r.Peers[i], true
}

// fixedBySpeed ranks the fixed concurrencies that did the whole job: giving up
// on calls is quick.
func (r rowResult) fixedBySpeed() []peerResult {
	ranked := slices.DeleteFunc(slices.Clone(r.Peers), func(p peerResult) bool {
		return !strings.HasPrefix(p.Name, fixedPrefix) || p.total().Failed > 0
	})
	slices.SortStableFunc(ranked, func(a, b peerResult) int { return cmp.Compare(a.time().median, b.time().median) })
	return ranked
}

func (r rowResult) bestFixed() (best peerResult, found bool) {
	ranked := r.fixedBySpeed()
	if len(ranked) == 0 {
		return peerResult{}, false
	}
	return ranked[0], true
}

// finalists names the peers that get further runs. Their times are closer to each
// other than one run is to the next.
func (r rowResult) finalists() []string {
	names, ranked := []string{headwayPeer}, r.fixedBySpeed()
	for _, p := range ranked[:min(2, len(ranked))] {
		names = append(names, p.Name)
	}
	return names
}

// projectedTime extends a QPS-limited peer's shortened job to the whole, at
// the rate that its limiter enforces.
func (r rowResult) projectedTime(p peerResult) float64 {
	return p.time().median + float64(r.Calls-p.Calls)/float64(p.QPS*r.Clients)
}

func (p peerResult) time() spread {
	return spreadOf(p.Runs, func(r run) float64 { return r.Seconds })
}

func (p peerResult) leaseP99() spread {
	return spreadOf(p.Runs, func(r run) float64 { return r.LeaseP99 })
}

func (p peerResult) fairness() spread {
	return spreadOf(p.Runs, func(r run) float64 { return jain(r.Shares) })
}

// total sums the counts of all runs: a median would hide a rare failure.
func (p peerResult) total() (sum run) {
	for _, r := range p.Runs {
		sum.Requests += r.Requests
		sum.Rejected += r.Rejected
		sum.Failed += r.Failed
		sum.LeaseFailed += r.LeaseFailed
		sum.LeasesLost += r.LeasesLost
	}
	return sum
}

func (r run) rejectedPercent() float64 {
	return 100 * float64(r.Rejected) / float64(max(1, r.Requests))
}

// A spread summarises one measure over the runs.
type spread struct{ low, median, high float64 }

func spreadOf[R run | getRun](runs []R, measure func(R) float64) spread {
	if len(runs) == 0 {
		return spread{}
	}
	values := make([]float64, len(runs))
	for i, r := range runs {
		values[i] = measure(r)
	}
	return spread{low: slices.Min(values), median: median(values), high: slices.Max(values)}
}

func (s spread) format(one func(float64) string) string {
	return fmt.Sprintf("%s (%s to %s)", one(s.median), one(s.low), one(s.high))
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// jain is Jain's fairness index: 1 for equal shares, 1/n if one takes all.
func jain(shares []int) float64 {
	var sum, squares float64
	for _, share := range shares {
		sum += float64(share)
		squares += float64(share * share)
	}
	if squares == 0 {
		return 0
	}
	return sum * sum / (float64(len(shares)) * squares)
}

func duration(seconds float64) string {
	switch {
	case seconds < 0.002:
		return fmt.Sprintf("%.0f µs", seconds*1e6)
	case seconds < 1:
		return fmt.Sprintf("%.0f ms", seconds*1e3)
	case seconds < 100:
		return fmt.Sprintf("%.2f s", seconds)
	}
	return fmt.Sprintf("%.0f s", seconds)
}
