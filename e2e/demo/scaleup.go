package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
	"k8s.io/client-go/kubernetes"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
)

// timings are the usual ones, but with more frequent renewals, so that a
// scale-up of a few seconds sees several.
func timings() scenario.Timings {
	t := scenario.DefaultTimings()
	t.Retry = 250 * time.Millisecond
	return t
}

type outcome struct {
	name                        string
	created, requests, rejected int
	elapsed                     time.Duration
	leadership                  scenario.Leadership
}

// scaleUp creates objects until all exist or leadership is lost.
func scaleUp(ctx context.Context, c *cluster.Cluster, w way, namespace string, objects int) (outcome, error) {
	admin, err := kubernetes.NewForConfig(c.Admin())
	if err != nil {
		return outcome{}, err
	}
	if err := scenario.Seed(ctx, admin, namespace, 0); err != nil {
		return outcome{}, err
	}
	cfg, closeAll, err := scenario.Isolate(c.User())
	if err != nil {
		return outcome{}, err
	}
	defer closeAll()
	var wire scenario.Wire
	wire.Tap(cfg)
	client, err := kubernetes.NewForConfig(w.configure(cfg))
	if err != nil {
		return outcome{}, err
	}
	leader, err := scenario.Elect(ctx, client, namespace, timings())
	if err != nil {
		return outcome{}, err
	}

	leading, resign := context.WithCancel(ctx)
	defer resign()
	job := scenario.Start(leading, objects, scenario.Creates(client, namespace))
	follow(job, leader, &wire, objects)
	o := outcome{name: w.name, leadership: leader.Stop()}
	resign()
	result := job.Wait()
	if err := ctx.Err(); err != nil {
		return outcome{}, err
	}
	if !o.leadership.Kept {
		fmt.Println("   leader election lost")
	} else if result.Err != nil {
		fmt.Printf("   %d creates failed, the first with %q\n", result.Failed, result.Err)
	}
	o.elapsed, o.requests, o.rejected = result.Elapsed, wire.Requests(), wire.Rejected()
	o.created, err = scenario.CountObjects(ctx, admin, namespace)
	return o, err
}

// follow shows progress until the job ends or leadership is lost. A terminal
// gets one line that is redrawn, and a log gets a line now and then.
func follow(job *scenario.Job, leader *scenario.Leader, wire *scenario.Wire, objects int) {
	const width = 30
	every, ending := 3*time.Second, "\n"
	if term.IsTerminal(int(os.Stdout.Fd())) {
		every, ending = 100*time.Millisecond, "\r"
	}
	start := time.Now()
	show := func(ending string) {
		done := job.Succeeded()
		fmt.Printf("   [%-*s] %4d/%d  %4.1fs  429s: %d%s", width, strings.Repeat("#", width*done/objects),
			done, objects, time.Since(start).Seconds(), wire.Rejected(), ending)
	}
	defer show("\n")
	for {
		select {
		case <-job.Done():
			return
		case <-leader.Lost():
			return
		case <-time.After(every):
			show(ending)
		}
	}
}
