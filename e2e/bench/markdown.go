package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const method = `Each row starts its own etcd and kube-apiserver on loopback. Servers and clients share the cores. After a warm-up, the peers run in turn, in an order that reverses every round. There are three rounds. ` + "`make bench FINAL=4`" + ` adds four for Headway and the two fastest fixed peers, which differ less than the runs do. Every run has new connections and a new limiter, and starts all of its calls at once, as a user outside ` + "`system:masters`" + `. A default server lends idle seats between priority levels every 10 s, by recent demand, which adds to the spread.

During a run, a renewal of a Lease starts every 50 ms, whether or not earlier ones were answered, and client-go's leader election holds another Lease with short timings (lease 4 s, deadline 3 s, retry 0.5 s). A run of a few seconds has about 60 samples, so its p99 is its slowest renewal. Under Headway the leases share the job's clientset. Under every other peer they skip the limiter, which is that peer's best case.

Times are medians, with the lowest and highest run in brackets. 429s are a share of all requests on the wire. Failures and lost leases are totals over all runs. The best fixed concurrency is the fastest that failed no call. Headway is slower than a peer beyond the spread if, in the rounds that both ran, its fastest run is slower than the peer's slowest. Jain's index compares the calls that each client had finished when the first was done.

| peer | what it is |
|---|---|
| headway | ` + "`kube.Wrap`" + ` with the default policy |
| fixed-N | N requests in flight; a call that waits to retry holds no seat |
| failsafe | failsafe-go's adaptive limiter with its defaults |
| gcl | go-concurrency-limits' default limiter (Vegas) behind a FIFO, told of each 429 |
| off | client-go with no limiter |
| qps-20, qps-5 | client-go at QPS 20 with a burst of 30, and at its default of 5 and 10 |

† marks a shortened job. For a QPS limit, the whole job's time is projected at that rate. With no limiter, a shorter job makes a shorter queue, which flatters that peer's lease.
`

// markdown returns the generated part of the page.
func markdown(results []rowResult, plots []plot) string {
	var b strings.Builder
	b.WriteString("\n## Results\n\n")
	var setups []string
	for _, r := range results {
		if !slices.Contains(setups, r.Setup) {
			setups = append(setups, r.Setup)
		}
	}
	fmt.Fprintf(&b, "`make bench` writes this section from [%s](%s); `make bench ROW=%s` measures one row again. Measured on %s.\n\n",
		resultsFile, resultsFile, results[0].Name, strings.Join(setups, "; and on "))
	writeSummary(&b, results)
	for _, p := range plots {
		fmt.Fprintf(&b, "![%s](%s)\n\n", p.title, p.file)
	}
	b.WriteString("## Method\n\n" + method + "\n## Rows\n\n")
	for _, r := range results {
		fmt.Fprintf(&b, "### %s\n\n%s ", r.Name, r.About)
		if len(r.Gets) > 0 {
			writeGets(&b, r)
		} else {
			writePeers(&b, r)
		}
		var lines [][]string
		for _, t := range r.targets() {
			outcome := string(t.verdict)
			if t.verdict == missed {
				outcome = "**missed**"
			}
			lines = append(lines, []string{t.measure, t.measured, t.goal, outcome})
		}
		writeTable(&b, []string{"measure", "Headway", "target", "outcome"}, lines)
	}
	return b.String()
}

func writeSummary(b *strings.Builder, results []rowResult) {
	var lines [][]string
	for _, r := range results {
		counts := map[verdict]int{}
		for _, t := range r.targets() {
			counts[t.verdict]++
		}
		line := []string{fmt.Sprintf("[%s](#%s)", r.Name, r.Name), "", "", "", "", fmt.Sprintf("%d of %d", counts[met], counts[met]+counts[missed])}
		if ours, ok := r.peer(headwayPeer); ok {
			line[1] = duration(ours.time().median)
			if best, ok := r.bestFixed(); ok {
				line[2] = fmt.Sprintf("%.2f× %s", ours.time().median/best.time().median, best.Name)
			}
			line[3] = fmt.Sprintf("%.2f%%", ours.total().rejectedPercent())
			line[4] = duration(ours.leaseP99().median)
		} else if len(r.Gets) > 0 {
			line[1] = duration(spreadOf(r.Gets, func(g getRun) float64 { return g.WrappedSeconds }).median)
		}
		lines = append(lines, line)
	}
	writeTable(b, []string{"row", "Headway's time", "against the best fixed", "429s", "lease p99", "targets met"}, lines)
}

func writePeers(b *strings.Builder, r rowResult) {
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
		line := []string{
			name, strconv.Itoa(len(p.Runs)), time, fmt.Sprintf("%.2f%%", total.rejectedPercent()), strconv.Itoa(total.Failed),
			p.leaseP99().format(duration), strconv.Itoa(total.LeaseFailed), strconv.Itoa(total.LeasesLost),
		}
		if r.Clients > 1 {
			line = append(line, p.fairness().format(func(index float64) string { return fmt.Sprintf("%.2f", index) }))
		}
		lines = append(lines, line)
	}
	fmt.Fprintf(b, "Calls in a job: %d.\n\n", r.Calls)
	writeTable(b, header, lines)
}

func writeGets(b *strings.Builder, r rowResult) {
	fmt.Fprintf(b, "Pairs of calls in a run: %d. Runs: %d. A run's figure is its median call.\n\n", r.Calls, len(r.Gets))
	count := func(n float64) string { return fmt.Sprintf("%g", n) }
	writeTable(b, []string{"client", "time", "allocations"}, [][]string{
		{
			"bare",
			spreadOf(r.Gets, func(g getRun) float64 { return g.BareSeconds }).format(duration),
			spreadOf(r.Gets, func(g getRun) float64 { return g.BareAllocations }).format(count),
		},
		{
			"wrapped",
			spreadOf(r.Gets, func(g getRun) float64 { return g.WrappedSeconds }).format(duration),
			spreadOf(r.Gets, func(g getRun) float64 { return g.WrappedAllocations }).format(count),
		},
	})
}

func writeTable(b *strings.Builder, header []string, lines [][]string) {
	fmt.Fprintf(b, "| %s |\n|%s\n", strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, line := range lines {
		fmt.Fprintf(b, "| %s |\n", strings.Join(line, " | "))
	}
	b.WriteString("\n")
}
