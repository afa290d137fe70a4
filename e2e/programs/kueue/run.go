package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/program"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/e2e/trace"
)

// setupTimeout bounds all that is not the job. Tests run on loaded machines.
const setupTimeout = 5 * time.Minute

var errCutOff = errors.New("the run was cut off")

// run starts a cluster and Kueue. Once the queues are active, it creates the Workloads
// and times their admission.
func (j job) run(ctx context.Context) (scenario.Admissions, error) {
	var none scenario.Admissions
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	ctx, cancel := context.WithTimeout(ctx, setupTimeout+j.cutoff)
	defer cancel()
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return none, err
	}
	defer c.Stop()
	if _, err := envtest.InstallCRDs(c.Admin(), envtest.CRDInstallOptions{Paths: []string{shipped("crd/bases")}, ErrorIfPathMissing: true, MaxTime: setupTimeout}); err != nil {
		return none, fmt.Errorf("installing Kueue's CRDs, which needs its source: %w", err)
	}
	aged := time.After(scenario.YoungCRD)
	scheme, err := newScheme()
	if err != nil {
		return none, err
	}
	admin, err := client.New(c.Admin(), client.Options{Scheme: scheme})
	if err != nil {
		return none, err
	}
	hooks := envtest.WebhookInstallOptions{Paths: []string{shipped("webhook/manifests.yaml")}, LocalServingHost: "127.0.0.1", MaxTime: setupTimeout}
	defer func() { _ = hooks.Cleanup() }() // A leftover temporary folder harms nothing.
	if err := hooks.Install(c.Admin()); err != nil {
		return none, fmt.Errorf("registering Kueue's webhooks: %w", err)
	}

	running, end := context.WithCancelCause(ctx)
	defer end(nil)
	kueue, err := j.startOperator(ctx, c, &hooks, func() { end(program.ErrEnded) })
	if err != nil {
		return none, err
	}
	admitted, err := watchAdmissions(running, c.Admin(), scheme, j.workloads)
	if err == nil {
		<-aged
		err = j.createQueues(running, admin)
	}
	var outcome scenario.Admissions
	if err == nil {
		outcome, err = j.admit(running, admin, admitted)
	}
	var exit error
	if outcome.Traffic, exit = kueue.Stop(); exit != nil {
		return none, exit
	}
	if errors.Is(err, errCutOff) || outcome.LeaseLost {
		err = nil
	}
	return outcome, err
}

func (j job) startOperator(ctx context.Context, c *cluster.Cluster, hooks *envtest.WebhookInstallOptions, onExit func()) (*program.Process, error) {
	// The folder of the certificates is private, and is removed after the run.
	cmd := program.Command{
		Settings: j.Settings, Dir: hooks.LocalServingCertDir, Identity: c.User(), OnExit: onExit,
		Args: []string{fmt.Sprint("-webhook-port=", hooks.LocalServingPort), "-webhook-certs=" + hooks.LocalServingCertDir},
	}
	cmd.Wrapped = j.client != stockClient && j.client != patientClient
	switch j.client {
	case patientClient:
		cmd.Args = append(cmd.Args, "-patient")
	case shadowClient:
		cmd.Env = []string{"HEADWAY=shadow"}
	case ignoreClient:
		policy := filepath.Join(cmd.Dir, "policy.yaml")
		if err := os.WriteFile(policy, []byte("version: 1\nconfigQPS: ignore\n"), 0o600); err != nil {
			return nil, err
		}
		cmd.Env = []string{"HEADWAY_POLICY=" + policy}
	}
	return program.Start(ctx, cmd)
}

// admit creates the Workloads, and waits until Kueue has admitted all.
func (j job) admit(ctx context.Context, admin client.Client, admitted *admissions) (outcome scenario.Admissions, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, j.cutoff, errCutOff)
	defer cancel()
	defer trace.Every(os.Stderr, j.Trace, func() string { return fmt.Sprint("admitted ", admitted.count()) })()
	start := time.Now()
	if err = j.createWorkloads(ctx, admin); err == nil {
		outcome.Arrived = time.Since(start).Seconds()
		select {
		case <-admitted.all:
			outcome.Seconds = time.Since(start).Seconds()
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	outcome.Admitted = admitted.count()
	return outcome, err
}
