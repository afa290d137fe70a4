package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"

	"github.com/headway/headway"
	"github.com/headway/headway/cmd/headway/internal/cloud"
	"github.com/headway/headway/cmd/headway/internal/proxy"
	"github.com/headway/headway/cmd/headway/internal/run"
	"github.com/headway/headway/headwayenv"
)

// cloudFlags are those that run and proxy share for cloud calls.
type cloudFlags struct {
	on    bool
	hosts []string
}

func (f *cloudFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.on, "cloud", false, "pace calls to the control planes of AWS, Azure, Compute Engine and GitHub, through HTTPS_PROXY")
	cmd.Flags().StringArrayVar(&f.hosts, "cloud-host", nil, "pace HTTPS calls to this `HOST` or HOST:PORT too; implies --cloud")
}

func (f *cloudFlags) asked() bool { return f.on || len(f.hosts) > 0 }

// options returns nil if no cloud calls are to be paced.
func (f *cloudFlags) options(pacer *headway.Pacer) (*cloud.Options, error) {
	if !f.asked() {
		return nil, nil
	}
	return &cloud.Options{Pacer: pacer, Mode: headwayenv.ReadMode(logr.Discard()), Hosts: f.hosts}, cloud.CheckHosts(f.hosts)
}

// checkProxyFlags makes sure that each thing that is served has a file, and that no flag is ignored.
func (f *cloudFlags) checkProxyFlags(cmd *cobra.Command, opts proxy.ServeOptions) error {
	switch {
	case f.asked() && opts.WriteEnv == "":
		return errors.New("say where to write the variables for the jobs, with --write-env FILE")
	case !f.asked() && opts.WriteEnv != "":
		return errors.New("--write-env needs --cloud")
	case !f.asked() && opts.WriteKubeconfig == "":
		return errors.New("say where to write the clients' kubeconfig, with --write-kubeconfig FILE")
	case f.asked() && (samePath(opts.WriteEnv, opts.WriteKubeconfig) || samePath(opts.WriteEnv, opts.IdentityFile)):
		return errors.New("--write-env needs a file of its own")
	}
	for _, name := range []string{"kubeconfig", "context", "namespace", "all-contexts", "identity", "allow-client-credentials"} {
		if opts.WriteKubeconfig == "" && cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s is for a cluster, and so needs --write-kubeconfig", name)
		}
	}
	return nil
}

// samePath compares the paths of files that may not exist yet.
func samePath(a, b string) bool {
	a, errA := filepath.Abs(a)
	b, errB := filepath.Abs(b)
	return errA == nil && errB == nil && proxy.SameFile(a, b)
}

// apply gives a run its cloud proxy, if the flags ask for one.
func (f *cloudFlags) apply(to *run.Options) error {
	opts, err := f.options(to.Pacer)
	if opts != nil {
		to.Companion = func(_ context.Context, dir string, notify func(string)) (run.Companion, error) {
			opts.Dir, opts.Notify = dir, notify
			return cloud.Start(*opts)
		}
	}
	return err
}
