package main

import (
	"fmt"
	"math"
)

// burstTargets judges the burst rows together, since one row moves by a third between
// runs. A row counts in a mean only if its peer ran.
func burstTargets(results []rowResult) (l targetList) {
	var fixed, adaptive []float64
	worst, worstRow := 0.0, ""
	for _, row := range results {
		if row.Burst == nil {
			continue
		}
		ours, ok := row.Burst.peer(headwayPeer)
		if !ok {
			continue
		}
		if best, ok := row.Burst.bestFixed(); ok {
			fixed = append(fixed, ours.time().median/best.time().median)
		}
		if _, ratio, ok := row.Burst.againstAdaptive(ours); ok {
			adaptive = append(adaptive, ratio)
		}
		if rejected := ours.total().rejectedPercent(); worstRow == "" || rejected > worst {
			worst, worstRow = rejected, row.Name
		}
	}
	if len(fixed) > 0 {
		l.atMost(fmt.Sprintf("time against the best fixed concurrency, geometric mean of %d rows", len(fixed)), geometricMean(fixed), 1)
	}
	if len(adaptive) > 0 {
		l.atMost(fmt.Sprintf("time against the faster adaptive peer, geometric mean of %d rows", len(adaptive)), geometricMean(adaptive), 1)
	}
	if worstRow != "" {
		l.add("429s in the row with the most, "+worstRow, fmt.Sprintf("%.2f%%", worst), "under 2%", worst < 2)
	}
	return l
}

// againstAdaptive returns the faster adaptive peer, and our time against its own.
func (r *burstFigures) againstAdaptive(ours peerResult) (name string, ratio float64, found bool) {
	rounds := 0
	for _, p := range r.Peers {
		// A peer that dropped out was slower than the one that went on.
		if !isAdaptive(p.Name) || len(p.Runs) < rounds || len(p.Runs) > len(ours.Runs) {
			continue
		}
		// The machine's speed drifts, so only the rounds that both ran count.
		against := peerResult{Runs: ours.Runs[:len(p.Runs)]}.time().median / p.time().median
		if len(p.Runs) > rounds || against > ratio {
			name, ratio, rounds = p.Name, against, len(p.Runs)
		}
	}
	return name, ratio, rounds > 0
}

func geometricMean(values []float64) float64 {
	var logs float64
	for _, v := range values {
		logs += math.Log(v)
	}
	return math.Exp(logs / float64(len(values)))
}
