// Command bench measures Headway against other ways to pace a client, side by
// side on real apiservers. `make bench` runs it and publishes the results.
//
// While tuning, run part of the matrix and publish nothing:
//
//	go run . -row small -peers headway,fixed-8 -runs 1 -trace 100ms
//
// It is a module of its own because one peer needs a newer Go than Headway.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

type options struct {
	rows, peers, docs, profile string
	runs, final, calls         int
	trace                      time.Duration
	render                     bool
}

func main() {
	var opts options
	flag.StringVar(&opts.rows, "row", "", "rows to run, with commas between (default all): "+rowNames())
	flag.StringVar(&opts.peers, "peers", "", "peers to run, with commas between (default all): "+peerNames)
	flag.IntVar(&opts.runs, "runs", 3, "runs of each peer")
	flag.IntVar(&opts.final, "final", 0, "further runs of Headway and the two fastest fixed peers")
	flag.IntVar(&opts.calls, "calls", 0, "calls in a job (default each row's own)")
	flag.DurationVar(&opts.trace, "trace", 0, "print Headway's limit, seats in use and queue at this interval")
	flag.StringVar(&opts.profile, "cpuprofile", "", "write a CPU profile of the clients to this file")
	flag.StringVar(&opts.docs, "docs", "", "publish the rows that ran to performance.json, .md and the plots in this folder")
	flag.BoolVar(&opts.render, "render", false, "run nothing; rewrite the page and plots in -docs from performance.json")
	flag.Parse()
	// The logs of client-go and Headway would break up the output.
	klog.SetLogger(logr.Discard())
	slog.SetDefault(slog.New(slog.DiscardHandler))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := opts.execute(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (o options) validate() error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; choose a row with -row", flag.Arg(0))
	case o.runs < 1:
		return errors.New("-runs must be at least 1")
	case o.final < 0 || o.calls < 0 || o.trace < 0:
		return errors.New("-final, -calls and -trace must not be negative")
	case o.docs != "" && (o.peers != "" || o.calls != 0):
		return errors.New("-docs publishes whole rows; leave out -peers and -calls")
	case o.render && o.docs == "":
		return errors.New("-render needs -docs")
	}
	return nil
}

func (o options) execute(ctx context.Context) error {
	if err := o.validate(); err != nil {
		return err
	}
	if o.render {
		return publish(o.docs)
	}
	selected, err := selectRows(o.rows)
	if err != nil {
		return err
	}
	if o.docs != "" {
		// Find a damaged page now, not after minutes of measuring.
		if _, _, err := loadDocs(o.docs); err != nil {
			return err
		}
	}
	if o.profile != "" {
		file, err := os.Create(o.profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	for _, r := range selected {
		start := time.Now()
		result, err := measureRow(ctx, r, o)
		if err != nil {
			return fmt.Errorf("row %s: %w", r.name, err)
		}
		for _, t := range result.targets() {
			fmt.Printf("%-9s %-8s %s: %s (%s)\n", r.name, t.verdict, t.measure, t.measured, t.goal)
		}
		fmt.Printf("%-9s took %v\n\n", r.name, time.Since(start).Round(time.Second))
		if o.docs != "" {
			if err := publish(o.docs, result); err != nil {
				return err
			}
		}
	}
	return nil
}
