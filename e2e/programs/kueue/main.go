// Command kueue has the real Kueue admit a stream of Workloads, on a real apiserver
// that it starts. It prints the outcome as JSON.
//
//	go run . -client headway -workloads 300 -trace 1s
//
// `make bench ROW=kueue` runs it for each client in turn, and compares them.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/headway/headway/e2e/program"
)

// The ways to configure Kueue's client. Each has its shipped RateLimiter.
const (
	stockClient   = "stock"
	patientClient = "patient" // stock, with a lease so long that it outlasts any backlog
	wrappedClient = "headway" // ctrlheadway
	ignoreClient  = "ignore"  // ctrlheadway, and a policy with configQPS: ignore
	shadowClient  = "shadow"  // ctrlheadway, and HEADWAY=shadow
)

// A job describes one run.
type job struct {
	program.Settings
	client            string
	workloads, queues int
	perSecond         float64
	cutoff            time.Duration
}

func main() { program.Main("kueue", measure, operate) }

func measure() error {
	var j job
	// controller-runtime adds flags to the default set.
	flags := flag.NewFlagSet("kueue", flag.ExitOnError)
	flags.StringVar(&j.client, "client", wrappedClient, "stock, patient (stock with a long lease), headway, ignore (headway with configQPS: ignore) or shadow")
	flags.IntVar(&j.workloads, "workloads", 1500, "Workloads to admit")
	flags.IntVar(&j.queues, "queues", 15, "ClusterQueues, each with a LocalQueue")
	flags.Float64Var(&j.perSecond, "rate", 200, "Workloads that arrive in a second, at most")
	flags.DurationVar(&j.cutoff, "cutoff", 2*time.Minute, "end the run as unfinished after this long")
	j.AddFlags(flags)
	_ = flags.Parse(os.Args[1:]) // exits on an error
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case !slices.Contains([]string{stockClient, patientClient, wrappedClient, ignoreClient, shadowClient}, j.client):
		return fmt.Errorf("no client is named %q; the clients are stock, patient, headway, ignore and shadow", j.client)
	case j.workloads < 1 || j.queues < 1 || !(j.perSecond > 0) || j.cutoff <= 0 || j.Trace < 0:
		return errors.New("-workloads, -queues, -rate and -cutoff must be positive, and -trace must not be negative")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	outcome, err := j.run(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, outcome)
	return json.NewEncoder(os.Stdout).Encode(outcome)
}
