package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/headway/headway/e2e/storm"
)

type agentFigures struct {
	Runs []storm.Comparison `json:"runs"` // of every Retry-After
}

// measureAgents runs a test, because only a test can have virtual time.
func measureAgents(ctx context.Context, opts options, result *rowResult) error {
	dir, err := os.MkdirTemp("", "headway-storm-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "figures.json")
	result.Agents = &agentFigures{}
	for round := range opts.runs {
		_, err := output(ctx, "go", "-C", filepath.Join(checkout, "e2e"), "test", "./storm", "-vet=off", "-count", "1", "-run", "^TestNodeAgentsDoNotStorm$", "-figures", file)
		if err != nil {
			return err
		}
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		var runs []storm.Comparison
		if err := json.Unmarshal(data, &runs); err != nil {
			return err
		}
		fmt.Printf("%-9s run %d  %+v\n", result.Name, round+1, runs)
		result.Agents.Runs = append(result.Agents.Runs, runs...)
	}
	return nil
}

// An outage is the runs at one Retry-After.
type outage struct {
	retryAfter     int
	stock, wrapped fleet
}

// A fleet is the runs of one kind of agent.
type fleet []storm.Figures

func (f fleet) rejected() spread {
	return spreadOf(f, func(r storm.Figures) float64 { return float64(r.Rejected) })
}

func (f fleet) expired() spread {
	return spreadOf(f, func(r storm.Figures) float64 { return r.Expired })
}

func (o outage) rejections() float64 { return o.wrapped.rejected().median / o.stock.rejected().median }

func (f *agentFigures) outages() (all []outage) {
	for _, run := range f.Runs {
		i := slices.IndexFunc(all, func(o outage) bool { return o.retryAfter == run.RetryAfter })
		if i < 0 {
			i, all = len(all), append(all, outage{retryAfter: run.RetryAfter})
		}
		all[i].stock, all[i].wrapped = append(all[i].stock, run.Stock), append(all[i].wrapped, run.Wrapped)
	}
	return all
}

func (f *agentFigures) headline() (runs int, text string) {
	text = "of stock's rejections"
	for _, o := range f.outages() {
		runs, text = len(o.wrapped), fmt.Sprintf("%s, %s at `Retry-After` %d", text, times(o.rejections()), o.retryAfter)
	}
	return runs, text
}

func (f *agentFigures) targets() (l targetList) {
	for _, o := range f.outages() {
		l.atMost(fmt.Sprintf("rejections at %d s", o.retryAfter), o.rejections(), 0.7)
		ours, stock := o.wrapped.expired().median, o.stock.expired().median
		l.add(fmt.Sprintf("expired leases at %d s", o.retryAfter), percent(ours), "at most stock's "+percent(stock), ours <= stock)
	}
	return l
}

func (f *agentFigures) tables() string {
	var lines [][]string
	line := func(retryAfter int, name string, agents fleet) []string {
		return []string{fmt.Sprint(retryAfter, " s"), name, strconv.Itoa(len(agents)), agents.rejected().format(count), agents.expired().format(percent)}
	}
	for _, o := range f.outages() {
		lines = append(lines, line(o.retryAfter, defaultClient, o.stock), line(o.retryAfter, headwayPeer, o.wrapped))
	}
	return table([]string{"`Retry-After`", "agents", "runs", "rejections", "leases expired, over the outage"}, lines...)
}
