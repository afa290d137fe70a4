// Command karpenter runs one scale-up of the real Karpenter, with its kwok
// provider, on a real apiserver that it starts. It prints the outcome as JSON.
//
//	go run . -client headway -nodes 100 -trace 1s
//
// `make bench ROW=karpenter` runs it for each client in turn, and compares them.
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

// The ways to configure Karpenter's client.
const (
	stockClient      = "stock"      // Karpenter's default, QPS 200
	unlimitedClient  = "off"        // no limiter
	flowSchemaClient = "flowschema" // QPS 200, and the server gives the lease its own priority level
	wrappedClient    = "headway"    // QPS 200, and ctrlheadway
)

// A job describes one scale-up.
type job struct {
	program.Settings
	Client string
	Nodes  int
	Cutoff time.Duration
}

func main() { program.Main("karpenter", measure, operate) }

func measure() error {
	var j job
	// Karpenter's packages add flags to the default set.
	flags := flag.NewFlagSet("karpenter", flag.ExitOnError)
	flags.StringVar(&j.Client, "client", wrappedClient, "headway, stock (QPS 200), off (no limiter) or flowschema (stock, with a FlowSchema for its lease)")
	flags.IntVar(&j.Nodes, "nodes", 500, "nodes to provision")
	flags.DurationVar(&j.Cutoff, "cutoff", 2*time.Minute, "end the scale-up as unfinished after this long")
	j.AddFlags(flags)
	_ = flags.Parse(os.Args[1:]) // exits on an error
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case !slices.Contains([]string{stockClient, unlimitedClient, flowSchemaClient, wrappedClient}, j.Client):
		return fmt.Errorf("no client is named %q; the clients are headway, stock, off and flowschema", j.Client)
	case j.Nodes < 1 || j.Cutoff <= 0 || j.Trace < 0:
		return errors.New("-nodes and -cutoff must be positive, and -trace must not be negative")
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
