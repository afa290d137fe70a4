package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// burstFigures are the measurements of a [burst].
type burstFigures struct {
	Calls   int `json:"calls"`
	Clients int `json:"clients"`
	// Crowded says that a neighbour floods the server.
	Crowded bool         `json:"crowded,omitempty"`
	Sweep   []peerResult `json:"sweep,omitempty"`
	Peers   []peerResult `json:"peers"`
}

type peerResult struct {
	Name  string `json:"name"`
	Calls int    `json:"calls"` // fewer than the row's if the job was shortened
	QPS   int    `json:"qps,omitempty"`
	Runs  []run  `json:"runs"`
}

type run struct {
	Seconds      float64 `json:"seconds"`
	CutOff       bool    `json:"cutOff,omitempty"`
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

func (r *burstFigures) peer(name string) (peerResult, bool) {
	i := slices.IndexFunc(r.Peers, func(p peerResult) bool { return p.Name == name })
	if i < 0 {
		return peerResult{}, false
	}
	return r.Peers[i], true
}

// fixedBySpeed ranks the fixed concurrencies that did the whole job: giving up
// on calls is quick.
func fixedBySpeed(peers []peerResult) []peerResult {
	ranked := slices.DeleteFunc(slices.Clone(peers), func(p peerResult) bool {
		return !strings.HasPrefix(p.Name, fixedPrefix) || p.total().Failed > 0
	})
	slices.SortStableFunc(ranked, func(a, b peerResult) int { return cmp.Compare(a.time().median, b.time().median) })
	return ranked
}

func (r *burstFigures) bestFixed() (best peerResult, found bool) {
	ranked := fixedBySpeed(r.Peers)
	if len(ranked) == 0 {
		return peerResult{}, false
	}
	return ranked[0], true
}

// projectedTime extends a QPS-limited peer's shortened job to the whole, at
// the rate that its limiter enforces.
func (r *burstFigures) projectedTime(p peerResult) float64 {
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
		sum.CutOff = sum.CutOff || r.CutOff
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

func (r *burstFigures) headline() (runs int, text string) {
	ours, _ := r.peer(headwayPeer)
	text = duration(ours.time().median)
	if best, ok := r.bestFixed(); ok {
		text += fmt.Sprintf(", %s %s", times(ours.time().median/best.time().median), best.Name)
	}
	if name, ratio, ok := r.againstAdaptive(ours); ok {
		text += fmt.Sprintf(", %s %s", times(ratio), name)
	}
	return len(ours.Runs), fmt.Sprintf("%s; %.1f%% 429s; lease %s", text, ours.total().rejectedPercent(), duration(ours.leaseP99().median))
}

// targets has only losses. [burstTargets] judges the speed of all bursts together.
func (r *burstFigures) targets() (l targetList) {
	if ours, ok := r.peer(headwayPeer); ok {
		l.none("leases lost", ours.total().LeasesLost)
		l.none("calls failed", ours.total().Failed)
	}
	return l
}

func (r *burstFigures) tables() string {
	header := []string{"peer", "runs", "time", "429s", "calls failed", "lease p99", "renewals failed", "leases lost"}
	if r.Clients > 1 {
		header = append(header, "Jain's index")
	}
	var lines [][]string
	for _, p := range r.Peers {
		name, time, total := p.Name, p.time().format(duration), p.total()
		if p.Calls < r.Calls {
			name += fmt.Sprintf(" † %d calls", p.Calls)
			if p.QPS > 0 {
				time += "; projected " + duration(r.projectedTime(p))
			}
		}
		if total.CutOff {
			time += "; cut off"
		}
		line := []string{
			name, strconv.Itoa(len(p.Runs)), time, fmt.Sprintf("%.2f%%", total.rejectedPercent()), strconv.Itoa(total.Failed),
			p.leaseP99().format(duration), strconv.Itoa(total.LeaseFailed), strconv.Itoa(total.LeasesLost),
		}
		if r.Clients > 1 {
			line = append(line, p.fairness().format(func(index float64) string { return fmt.Sprintf("%.2f", index) }))
		}
		lines = append(lines, line)
	}
	text := fmt.Sprintf("A job has %d calls.", r.Calls)
	if len(r.Sweep) > 0 {
		var swept []string
		for _, p := range r.Sweep {
			swept = append(swept, p.Name+" "+duration(p.time().median))
		}
		text += fmt.Sprintf(" The sweep, one run of %d calls each: %s.", r.Sweep[0].Calls, strings.Join(swept, ", "))
	}
	return text + "\n\n" + table(header, lines...)
}
