package main

import "fmt"

type verdict string

const (
	met      verdict = "met"
	missed   verdict = "missed"
	reported verdict = "reported" // measured, with no goal on this row
)

// A target is a measure of Headway, its goal and how it fared. Some measures
// have a goal and a looser minimum, which are separate targets.
type target struct {
	measure, measured, goal string
	verdict                 verdict
}

type targetList []target

func (l *targetList) add(measure, measured, goal string, ok bool) {
	v := missed
	if ok {
		v = met
	}
	*l = append(*l, target{measure, measured, goal, v})
}

func (l *targetList) report(measure, measured string) {
	*l = append(*l, target{measure, measured, "no goal", reported})
}

func (l *targetList) atMost(measure string, ratio float64, bounds ...float64) {
	for _, bound := range bounds {
		l.add(measure, fmt.Sprintf("%.3f×", ratio), fmt.Sprintf("at most %g×", bound), ratio <= bound)
	}
}

// targets judges what was measured, and leaves out what lacks its peer.
func (r rowResult) targets() targetList {
	var l targetList
	if len(r.Gets) > 0 {
		l.atMost("time against a bare client", spreadOf(r.Gets, func(g getRun) float64 { return g.WrappedSeconds / g.BareSeconds }).median, 1.03, 1.05)
		extra := spreadOf(r.Gets, func(g getRun) float64 { return g.WrappedAllocations - g.BareAllocations }).median
		l.add("more allocations", fmt.Sprintf("%g", extra), "at most 6", extra <= 6)
	}
	if ours, ok := r.peer(headwayPeer); ok {
		r.judgeTime(&l, ours)
		r.judgeHarm(&l, ours)
		r.judgeLease(&l, ours)
		if r.Clients > 1 {
			index := ours.fairness().median
			l.add("Jain's index", fmt.Sprintf("%.3f", index), "at least 0.9", index >= 0.9)
		}
	}
	return l
}

func (r rowResult) judgeTime(l *targetList, ours peerResult) {
	time := ours.time()
	if best, ok := r.bestFixed(); ok {
		measure, ratio := "time against the best fixed concurrency, "+best.Name, time.median/best.time().median
		switch r.Name {
		case neighbourRow:
			l.report(measure, fmt.Sprintf("%.3f×", ratio))
		case defaultRow:
			l.atMost(measure, ratio, 1.1, 1.15)
		case smallRow:
			l.atMost(measure, ratio, 1.1, 1.5)
		default:
			l.atMost(measure, ratio, 1.1)
		}
	}
	for _, name := range []string{failsafePeer, vegasPeer} {
		if p, ok := r.peer(name); ok {
			// Slower beyond the spread: our best run is slower than its worst. Only the
			// rounds that it ran in count, or the final would widen our spread.
			beside := peerResult{Runs: ours.Runs[:len(p.Runs)]}.time()
			l.add("time against "+name, fmt.Sprintf("%.3f×", beside.median/p.time().median), "no slower, beyond the spread", beside.low <= p.time().high)
		}
	}
	if p, ok := r.peer(qps20Peer); ok && (r.Name == defaultRow || r.Name == smallRow) {
		speedUp := r.projectedTime(p) / time.median
		l.add("speed against qps-20, projected", fmt.Sprintf("%.1f×", speedUp), "at least 20×", speedUp >= 20)
	}
}

func (r rowResult) judgeHarm(l *targetList, ours peerResult) {
	total := ours.total()
	percent := total.rejectedPercent()
	measured := fmt.Sprintf("%.2f%%", percent)
	if r.Name == neighbourRow {
		l.report("429s", measured)
	} else {
		l.add("429s", measured, "under 0.5%", percent < 0.5)
	}
	if r.Name == defaultRow || r.Name == smallRow {
		l.add("429s", measured, "under 1%", percent < 1)
	}
	failed := total.Failed + total.LeaseFailed
	l.add("leases lost, requests failed", fmt.Sprintf("%d, %d", total.LeasesLost, failed), "none", total.LeasesLost+failed == 0)
}

func (r rowResult) judgeLease(l *targetList, ours peerResult) {
	flood, ok := r.peer(floodPeer)
	if !ok {
		return
	}
	const measure = "lease p99 against no limiter"
	factor := flood.leaseP99().median / ours.leaseP99().median
	measured := fmt.Sprintf("1/%.1f", factor)
	if factor < 1 {
		measured = fmt.Sprintf("%.2f×", 1/factor)
	}
	if r.Name == defaultRow {
		l.add(measure, measured, "at most 1/50", factor >= 50)
		l.add(measure, measured, "at most 1/20", factor >= 20)
	} else {
		l.add(measure, measured, "lower", factor > 1)
	}
}
