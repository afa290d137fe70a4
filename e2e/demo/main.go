// Command demo runs one scale-up three ways against a real kube-apiserver that
// it starts: client-go with a shared limiter, with none, and with Headway.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/kube"
)

// A way is one manner of configuring the client.
type way struct {
	name      string
	configure func(*rest.Config) *rest.Config
}

func ways() []way {
	return []way{
		{"stock, shared 20/s limiter", func(cfg *rest.Config) *rest.Config {
			cfg.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(20, 30)
			return cfg
		}},
		{"stock, no limiter", func(cfg *rest.Config) *rest.Config {
			cfg.QPS = -1
			return cfg
		}},
		{"Headway", func(cfg *rest.Config) *rest.Config {
			return kube.Wrap(cfg)
		}},
	}
}

func main() {
	objects := flag.Int("objects", 3000, "objects that each scale-up creates")
	flag.Parse()
	// The logs of client-go and Headway would break up the output.
	klog.SetLogger(logr.Discard())
	slog.SetDefault(slog.New(slog.DiscardHandler))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *objects)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case interrupted:
		fmt.Fprintln(os.Stderr, "\ndemo: interrupted; the servers are stopped")
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, objects int) error {
	if objects < 1 {
		return errors.New("-objects must be at least 1")
	}
	fmt.Println("Starting etcd and kube-apiserver on loopback...")
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return err
	}
	defer c.Stop()

	fmt.Printf("A leader creates %d objects at once, while it renews its lease.\n", objects)
	fmt.Printf("If no renewal succeeds for %v it loses leadership, and stops.\n", timings().Renew)
	var outcomes []outcome
	for i, w := range ways() {
		fmt.Printf("\n%d. %s\n", i+1, w.name)
		o, err := scaleUp(ctx, c, w, fmt.Sprintf("scale-up-%d", i+1), objects)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		outcomes = append(outcomes, o)
	}
	fmt.Println()
	return writeTable(os.Stdout, outcomes, objects)
}

func writeTable(out io.Writer, outcomes []outcome, objects int) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CLIENT\tCREATED\tTIME\tREQUESTS\t429s\tWORST RENEWAL\tLEADERSHIP")
	for _, o := range outcomes {
		leadership := "LOST"
		if o.leadership.Kept {
			leadership = "kept"
		}
		fmt.Fprintf(table, "%s\t%d/%d\t%.1fs\t%d\t%d\t%v\t%s\n", o.name, o.created, objects, o.elapsed.Seconds(),
			o.requests, o.rejected, o.leadership.WorstRenewal.Round(time.Millisecond), leadership)
	}
	return table.Flush()
}
