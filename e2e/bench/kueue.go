package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/headway/headway/e2e/scenario"
)

const (
	kueueWorkloads = 1500
	patientClient  = "patient" // stock, with a lease that outlasts its backlog
	ignoreClient   = "ignore"  // Headway, with configQPS: ignore
)

type kueueClient = programClient[scenario.Admissions]

type kueueFigures struct {
	Workloads int `json:"workloads"`
	programFigures[scenario.Admissions]
}

func measureKueue(ctx context.Context, opts options, result *rowResult) (err error) {
	f := &kueueFigures{Workloads: cmp.Or(opts.calls, kueueWorkloads)}
	f.Cutoff, result.Kueue = opts.cutoff.Seconds(), f
	f.Clients, err = runProgram[scenario.Admissions](ctx, opts, program{
		name: "kueue", wrapped: []string{headwayPeer, ignoreClient}, stock: []string{patientClient, defaultClient}, extra: []string{"shadow"},
		args: []string{"-workloads", strconv.Itoa(f.Workloads)},
	})
	return err
}

func (f *kueueFigures) headline() (runs int, text string) {
	ours, _ := f.client(headwayPeer)
	text = fmt.Sprintf("%d Workloads: %s, and %d leases lost", f.Workloads, f.seconds(f.time(ours).median), ours.leasesLost())
	if c, ok := f.client(ignoreClient); ok {
		text += "; " + f.seconds(f.time(c).median) + " with `configQPS: ignore`"
	}
	if c, ok := f.client(patientClient); ok {
		text += "; stock needs " + f.seconds(f.time(c).median)
	}
	if c, ok := f.client(defaultClient); ok {
		text += fmt.Sprintf("; stock lost its lease in %d of %d runs", c.leasesLost(), len(c.Runs))
	}
	return len(ours.Runs), text
}

// targets leaves out a target whose clients didn't run.
func (f *kueueFigures) targets() (l targetList) {
	patient, timed := f.client(patientClient)
	for _, want := range []struct {
		name  string
		bound float64
	}{{headwayPeer, 1.05}, {ignoreClient, 0.6}} {
		if ours, ok := f.client(want.name); ok {
			if timed {
				f.judgeTime(&l, ours, patient, want.bound)
			}
			f.judgeLease(&l, ours)
		}
	}
	return l
}

// judgeLease counts a kept lease only if the Workloads came fast enough to cost stock its own.
func (f *kueueFigures) judgeLease(l *targetList, ours kueueClient) {
	stock, _ := f.client(defaultClient)
	measured := fmt.Sprintf("%d of %d, and stock %d of %d", ours.leasesLost(), len(ours.Runs), stock.leasesLost(), len(stock.Runs))
	l.add(ours.Name+"'s leases lost", measured, "none, where stock loses its own", ours.leasesLost() == 0 && stock.leasesLost() > 0)
}

func (f *kueueFigures) tables() string {
	var lines [][]string
	for _, c := range f.Clients {
		arrived := spreadOf(c.Runs, func(r scenario.Admissions) float64 { return cmp.Or(r.Arrived, f.Cutoff) })
		requests := spreadOf(c.counted(), func(r scenario.Admissions) float64 { return float64(r.Requests) })
		unchanged := spreadOf(c.counted(), func(r scenario.Admissions) float64 { return float64(r.Tapped.Unchanged) })
		gap := spreadOf(c.Runs, func(r scenario.Admissions) float64 { return r.LongestGap })
		lines = append(lines, []string{
			c.Name, strconv.Itoa(len(c.Runs)), strconv.Itoa(len(c.finished())), arrived.format(f.seconds), f.time(c).format(f.seconds),
			requests.format(count), unchanged.format(count), strconv.Itoa(c.leasesLost()), fmt.Sprintf("%.1f s", gap.high),
		})
	}
	return fmt.Sprintf("%d Workloads. %s", f.Workloads, f.method()) +
		table([]string{"client", "runs", "finished", "all created", "all admitted", "requests", "writes that changed nothing", "leases lost", "longest gap between renewals"}, lines...)
}
