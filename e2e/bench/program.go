package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const defaultClient = "stock"

// A programRun is one run of a command in e2e/programs.
type programRun interface {
	// Finished returns the time for the whole job, or 0.
	Finished() float64
	KeptLease() bool
}

// A programClient is the runs of a program with one way to configure its client.
type programClient[R programRun] struct {
	Name string `json:"name"`
	Runs []R    `json:"runs"`
}

// A program is a command in e2e/programs.
type program struct {
	name           string
	stock, wrapped []string // its clients
	extra          []string // further clients, which run only if asked for
	args           []string
}

// runProgram builds the program, and runs it once for each client in each round.
func runProgram[R programRun](ctx context.Context, opts options, p program) (clients []programClient[R], err error) {
	usual := slices.Concat(p.wrapped, p.stock)
	known := slices.Concat(usual, p.extra)
	var order []int
	for i, name := range strings.Split(cmp.Or(opts.clients, strings.Join(usual, ",")), ",") {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no client is named %q; the clients are %s", name, strings.Join(known, ", "))
		}
		order, clients = append(order, i), append(clients, programClient[R]{Name: name})
	}
	bin, err := filepath.Abs(filepath.Join(checkout, "bin", p.name))
	if err != nil {
		return nil, err
	}
	if _, err := output(ctx, "go", "-C", filepath.Join(checkout, "e2e", "programs", p.name), "build", "-o", bin, "."); err != nil {
		return nil, err
	}
	for round := range opts.runs {
		for _, i := range order {
			c := &clients[i]
			if slices.Contains(p.stock, c.Name) && c.settled(min(opts.runs, opts.stockRuns)) {
				continue
			}
			fmt.Printf("%-9s %-10s run %d  ", p.name, c.Name, round+1) // The program ends the line.
			printed, err := output(ctx, bin, append(p.args, "-client", c.Name, "-cutoff", opts.cutoff.String(), "-trace", opts.trace.String())...)
			var run R
			if err == nil {
				err = json.Unmarshal(printed, &run)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.Name, err)
			}
			c.Runs = append(c.Runs, run)
		}
		slices.Reverse(order)
	}
	return clients, nil
}

// settled says that no further run is needed: all are made, or so many were
// unfinished that their median is.
func (c programClient[R]) settled(planned int) bool {
	return len(c.Runs) >= planned || 2*(len(c.Runs)-len(c.finished())) > planned
}

func (c programClient[R]) finished() []R {
	return slices.DeleteFunc(slices.Clone(c.Runs), func(r R) bool { return r.Finished() == 0 })
}

// counted returns the runs whose requests count: the finished ones. If there are
// none, all count, and their figures are too low for a whole job.
func (c programClient[R]) counted() []R {
	if finished := c.finished(); len(finished) > 0 {
		return finished
	}
	return c.Runs
}

func (c programClient[R]) leasesLost() int {
	return len(slices.DeleteFunc(slices.Clone(c.Runs), R.KeptLease))
}

// programFigures are what the rows of all programs have.
type programFigures[R programRun] struct {
	Cutoff  float64            `json:"cutoff"`
	Clients []programClient[R] `json:"clients"`
}

func (f programFigures[R]) client(name string) (programClient[R], bool) {
	i := slices.IndexFunc(f.Clients, func(c programClient[R]) bool { return c.Name == name })
	if i < 0 {
		return programClient[R]{}, false
	}
	return f.Clients[i], true
}

// time counts an unfinished run as the cut-off.
func (f programFigures[R]) time(c programClient[R]) spread {
	return spreadOf(c.Runs, func(r R) float64 { return cmp.Or(r.Finished(), f.Cutoff) })
}

func (f programFigures[R]) seconds(seconds float64) string {
	if seconds >= f.Cutoff {
		return "unfinished"
	}
	return fmt.Sprintf("%.1f s", seconds)
}

// judgeTime adds a target for the time of ours against that of stock.
func (f programFigures[R]) judgeTime(l *targetList, ours, stock programClient[R], bound float64) {
	l.atMost(fmt.Sprintf("%s's time, against %s", ours.Name, stock.Name), f.time(ours).median/f.time(stock).median, bound)
	switch t := &(*l)[len(*l)-1]; {
	case f.time(ours).median >= f.Cutoff:
		t.measured, t.met = "unfinished", false
	case f.time(stock).median >= f.Cutoff:
		t.measured = "under " + t.measured
	}
}

func (f programFigures[R]) method() string {
	return fmt.Sprintf("A lease that expires is lost, even if the job ends before the program notices. A run that stops for its lease or is cut off at %g s is unfinished, and counts as that long. Requests are of finished runs, or of all if none finished.\n\n", f.Cutoff)
}
