package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/program"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/e2e/trace"
)

// setupTimeout bounds all that is not the scale-up. Tests run on loaded machines.
const setupTimeout = 5 * time.Minute

var errCutOff = errors.New("the scale-up was cut off")

// run starts a cluster with unschedulable Pods, and then Karpenter. Once Karpenter
// leads, it creates the NodePool and times the scale-up.
func (j job) run(ctx context.Context) (scenario.ScaleUp, error) {
	var none scenario.ScaleUp
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	ctx, cancel := context.WithTimeout(ctx, setupTimeout+j.Cutoff)
	defer cancel()
	// No controller would take the not-ready taint off a new Node.
	c, err := cluster.Start(ctx, cluster.Options{Flags: []string{"--disable-admission-plugins=TaintNodesByCondition"}})
	if err != nil {
		return none, err
	}
	defer c.Stop()
	admin, err := client.New(c.Admin(), client.Options{})
	if err != nil {
		return none, err
	}
	if err := j.prepare(ctx, c, admin); err != nil {
		return none, err
	}
	dir, err := os.MkdirTemp("", "headway-karpenter-")
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(dir)

	running, end := context.WithCancelCause(ctx)
	defer end(nil)
	nodes, err := startFleet(running, c.Admin(), admin, j.Nodes, end)
	if err != nil {
		return none, err
	}
	karpenter, err := j.startOperator(ctx, dir, c.User(), func() { end(program.ErrEnded) })
	if err != nil {
		return none, err
	}
	stopTrace := trace.Every(os.Stderr, j.Trace, nodes.String)
	err = j.scaleUp(running, admin, nodes)
	outcome := nodes.outcome()
	stopTrace()
	var exit error
	if outcome.Traffic, exit = karpenter.Stop(); exit != nil {
		return none, exit
	}
	if errors.Is(err, errCutOff) || outcome.LeaseLost {
		err = nil
	}
	return outcome, err
}

func (j job) scaleUp(ctx context.Context, admin client.Client, nodes *fleet) error {
	if err := awaitLeader(ctx, admin); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, j.Cutoff, errCutOff)
	defer cancel()
	nodes.startClock()
	if err := createNodePool(ctx, admin); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	select {
	case <-nodes.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (j job) startOperator(ctx context.Context, dir string, identity *rest.Config, onExit func()) (*program.Process, error) {
	cmd := program.Command{Settings: j.Settings, Dir: dir, Identity: identity, OnExit: onExit}
	cmd.Wrapped = j.Client == wrappedClient
	cmd.Args = []string{"--leader-election-namespace=" + leaseNamespace, "--leader-election-name=" + leaseName, "--log-output-paths=" + cmd.LogFile()}
	if j.Client == unlimitedClient {
		cmd.Args = append(cmd.Args, "--kube-client-qps=-1")
	}
	return program.Start(ctx, cmd)
}
