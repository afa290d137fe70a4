// Command bench measures Headway against other ways to pace a client, side by
// side on real apiservers. `make bench` runs it and publishes the results.
//
// Run it in its own folder. Without -docs it publishes nothing, as while tuning:
//
//	go run . -row small -peers headway,fixed-8 -runs 1 -trace 200ms
//	go run . -row karpenter -clients headway -calls 100 -runs 1 -trace 1s
//
// It is a module of its own because one peer needs a newer Go than Headway.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

// checkout is the repository's root.
const checkout = "../.."

type options struct {
	rows, peers, clients, docs, profile string
	runs, stockRuns, calls              int
	trace, cutoff                       time.Duration
	render                              bool
}

func main() {
	var opts options
	flag.StringVar(&opts.rows, "row", "", "rows to run, with commas between (default all): "+rowNames())
	flag.IntVar(&opts.runs, "runs", 0, "rounds (default each row's own, mostly 3)")
	flag.StringVar(&opts.peers, "peers", "", "for a burst, the peers to run in every round, with commas between (default the row's own): "+peerNames)
	flag.IntVar(&opts.calls, "calls", 0, "the size of a job: calls, Workloads or nodes (default each row's own)")
	flag.StringVar(&opts.clients, "clients", "", "for Kueue or Karpenter, the clients to run, with commas between (default the row's own)")
	flag.IntVar(&opts.stockRuns, "stock-runs", 3, "for Kueue and Karpenter, the most runs of each stock client")
	flag.DurationVar(&opts.cutoff, "cutoff", 2*time.Minute, "for Kueue and Karpenter, when a run counts as unfinished")
	flag.DurationVar(&opts.trace, "trace", 0, "print Headway's limits and queues at this interval; for Kueue and Karpenter, also each operation's counts and waits")
	flag.StringVar(&opts.profile, "cpuprofile", "", "write a CPU profile of this process to this file")
	flag.StringVar(&opts.docs, "docs", "", "store each row in performance.json in this folder as it ends, and rewrite the pages and plots")
	flag.BoolVar(&opts.render, "render", false, "run nothing; rewrite the pages and plots in -docs from performance.json")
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
	case o.runs < 0 || o.calls < 0 || o.trace < 0:
		return errors.New("-runs, -calls and -trace must not be negative")
	case o.stockRuns < 1 || o.cutoff <= 0:
		return errors.New("-stock-runs and -cutoff must be positive")
	case o.docs != "" && o.calls != 0:
		return errors.New("-docs publishes jobs of full size; leave out -calls")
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
	law, err := fingerprint(filepath.Join(checkout, "internal", "limit"))
	if err != nil {
		return fmt.Errorf("reading the control law's source; run bench in e2e/bench: %w", err)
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
	// A row that fails must not cost the others their turn on a quiet machine.
	var failures []error
	var results []rowResult
	for _, r := range selected {
		result := rowResult{Name: r.name, Law: law, Machine: describeMachine()}
		if err := o.runRow(ctx, r, &result); err == nil {
			results = append(results, result)
		} else {
			failures = append(failures, fmt.Errorf("row %s: %w", r.name, err))
			fmt.Printf("%-9s failed: %v\n\n", r.name, err)
		}
		if ctx.Err() != nil {
			break
		}
	}
	burstTargets(results).print("bursts")
	return errors.Join(failures...)
}

func (o options) runRow(ctx context.Context, r row, result *rowResult) error {
	start := time.Now()
	o.runs = cmp.Or(o.runs, r.runs)
	if err := r.measure(ctx, o, result); err != nil {
		return err
	}
	fmt.Printf("\n%s", result.figures().tables())
	result.figures().targets().print(r.name)
	fmt.Printf("%-9s took %v\n\n", r.name, time.Since(start).Round(time.Second))
	if o.docs == "" {
		return nil
	}
	return publish(o.docs, *result)
}

func describeMachine() string {
	cpu := runtime.GOARCH
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if model := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); model != nil {
			cpu = string(model[1])
		}
	}
	return fmt.Sprintf("%d cores (%s), %s, %s", runtime.NumCPU(), cpu, runtime.GOOS, runtime.Version())
}
