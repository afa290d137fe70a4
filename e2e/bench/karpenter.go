package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/headway/headway/e2e/scenario"
)

const karpenterNodes = 500

type karpenterClient = programClient[scenario.ScaleUp]

type karpenterFigures struct {
	Nodes int `json:"nodes"`
	programFigures[scenario.ScaleUp]
}

func measureKarpenter(ctx context.Context, opts options, result *rowResult) (err error) {
	f := &karpenterFigures{Nodes: cmp.Or(opts.calls, karpenterNodes)}
	f.Cutoff, result.Karpenter = opts.cutoff.Seconds(), f
	f.Clients, err = runProgram[scenario.ScaleUp](ctx, opts, program{
		name: "karpenter", wrapped: []string{headwayPeer}, stock: []string{defaultClient, "flowschema", floodPeer},
		args: []string{"-nodes", strconv.Itoa(f.Nodes)},
	})
	return err
}

func (f *karpenterFigures) fastestStock() (fastest karpenterClient, found bool) {
	for _, c := range f.Clients {
		if c.Name != headwayPeer && (!found || f.time(c).median < f.time(fastest).median) {
			fastest, found = c, true
		}
	}
	return fastest, found
}

func (f *karpenterFigures) headline() (runs int, text string) {
	ours, _ := f.client(headwayPeer)
	text = fmt.Sprintf("%d nodes: %s", f.Nodes, f.seconds(f.time(ours).median))
	if fastest, ok := f.fastestStock(); ok {
		text += ", against " + f.seconds(f.time(fastest).median) + " for the fastest stock setting"
	}
	return len(ours.Runs), fmt.Sprintf("%s; %d leases lost", text, ours.leasesLost())
}

func (f *karpenterFigures) targets() (l targetList) {
	ours, ok := f.client(headwayPeer)
	if !ok {
		return nil
	}
	if fastest, ok := f.fastestStock(); ok {
		f.judgeTime(&l, ours, fastest, 0.8)
	}
	l.none("leases lost", ours.leasesLost())
	return l
}

func (f *karpenterFigures) tables() string {
	var lines [][]string
	for _, c := range f.Clients {
		launched := spreadOf(c.Runs, func(r scenario.ScaleUp) float64 { return cmp.Or(r.Launched, f.Cutoff) })
		requests := spreadOf(c.counted(), func(r scenario.ScaleUp) float64 { return float64(r.Requests) })
		conflicts := spreadOf(c.counted(), func(r scenario.ScaleUp) float64 { return float64(r.Conflicts) })
		gap := spreadOf(c.Runs, func(r scenario.ScaleUp) float64 { return r.LongestGap })
		lines = append(lines, []string{
			c.Name, strconv.Itoa(len(c.Runs)), strconv.Itoa(len(c.finished())), launched.format(f.seconds), f.time(c).format(f.seconds),
			requests.format(count), conflicts.format(count), strconv.Itoa(c.leasesLost()), fmt.Sprintf("%.1f s", gap.high),
		})
	}
	return fmt.Sprintf("%d nodes. %s", f.Nodes, f.method()) +
		table([]string{"client", "runs", "finished", "all launched", "all initialized", "requests", "409s", "leases lost", "longest gap between renewals"}, lines...)
}
