package proxy

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/child"
)

// RunOptions configure [Run].
type RunOptions struct {
	Source
	Pacer *headway.Pacer
	// LiftLimits raises the limiters of the tools that have a variable for it.
	LiftLimits  bool
	AllowPulumi bool
}

// Run runs a command behind a private proxy, with this process's standard
// streams. When it returns, the proxy and its files are gone.
func Run(ctx context.Context, opts RunOptions, command []string) (child.Exit, Summary, error) {
	if isPulumi(command[0]) && !opts.AllowPulumi {
		return child.Exit{}, Summary{}, errors.New("won't run pulumi: it saves the kubeconfig in its state and replaces resources " +
			"when the cluster's address changes, as the proxy's does on every run; --allow-pulumi runs it anyway")
	}
	process, err := child.Find(command)
	if err != nil {
		return child.Exit{}, Summary{}, err
	}
	server, err := startPrivate(ctx, opts)
	if err != nil {
		return child.Exit{}, Summary{}, err
	}
	defer server.removeDiscoveryCache()
	defer server.Close()

	// From here on a signal must not end us before the files are removed.
	defer process.CatchSignals()()
	dir, err := os.MkdirTemp("", "headway-")
	if err != nil {
		return child.Exit{}, Summary{}, plain(err)
	}
	defer os.RemoveAll(dir)
	path, err := filepath.Abs(filepath.Join(dir, "kubeconfig"))
	if err != nil {
		return child.Exit{}, Summary{}, plain(err)
	}
	if err := server.writeKubeconfig(path); err != nil {
		return child.Exit{}, Summary{}, err
	}
	exit, err := process.Run(environment(path, filepath.Join(filepath.Dir(path), "cache"), opts.LiftLimits))
	return exit, server.Summary(), err
}

func startPrivate(ctx context.Context, opts RunOptions) (*Server, error) {
	up, err := opts.Load()
	if err != nil {
		return nil, err
	}
	if opts.Kubeconfig == "" {
		if err := checkTerraformConfig(up); err != nil {
			return nil, err
		}
	}
	return Start(ctx, Options{Upstream: up, Pacer: opts.Pacer})
}

func isPulumi(command string) bool {
	return strings.TrimSuffix(strings.ToLower(filepath.Base(command)), ".exe") == "pulumi"
}
