package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"github.com/headway/headway"
)

// ServeOptions configure [Serve].
type ServeOptions struct {
	Source
	Pacer *headway.Pacer
	Log   logr.Logger
	// WriteKubeconfig is the file for clients. It exists while the proxy is ready.
	WriteKubeconfig string
	// Listen and IdentityFile are as in [Options].
	Listen, IdentityFile string
	// AdminListen is the address for health and metrics. By default there is none.
	AdminListen string
	// DrainTimeout is how long requests may take to finish once the context ends.
	DrainTimeout time.Duration
}

// Serve runs a proxy until ctx ends, and then drains it. Closing hurry cuts the
// drain short.
func Serve(ctx context.Context, hurry <-chan struct{}, opts ServeOptions) error {
	up, err := opts.load()
	if err != nil {
		return err
	}
	var admin net.Listener
	if opts.AdminListen != "" {
		if admin, err = listen(opts.AdminListen); err != nil {
			return err
		}
		defer admin.Close()
	}
	server, err := Start(ctx, Options{Upstream: up, Pacer: opts.Pacer, Listen: opts.Listen, IdentityFile: opts.IdentityFile, Log: opts.Log})
	if err != nil {
		return err
	}
	if opts.randomPort() {
		defer server.removeDiscoveryCache()
	}
	defer server.Close()
	if err := server.writeKubeconfig(opts.WriteKubeconfig); err != nil {
		return err
	}
	facts := []any{"address", server.URL(), "server", address(server.target), "kubeconfig", opts.WriteKubeconfig}
	adminFailed := make(chan error, 1)
	if admin != nil {
		pages := &http.Server{Handler: server.adminHandler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
		defer pages.Close()
		go func() { adminFailed <- pages.Serve(admin) }()
		facts = append(facts, "admin", "http://"+admin.Addr().String())
	}
	opts.Log.Info("The proxy is ready", facts...)

	select {
	case <-ctx.Done():
	case err = <-server.failed:
	case err = <-adminFailed:
	}
	server.removeOwn(opts.WriteKubeconfig)
	if err != nil {
		return fmt.Errorf("stopped listening: %w", err)
	}
	return opts.drain(server, hurry)
}

func (o ServeOptions) randomPort() bool { return o.Listen == "" || strings.HasSuffix(o.Listen, ":0") }

func (o ServeOptions) load() (*Upstream, error) {
	switch {
	case o.IdentityFile != "" && o.randomPort():
		return nil, errors.New("--identity needs --listen with a fixed port, or clients couldn't find the proxy after a restart")
	case o.IdentityFile != "" && sameFile(o.IdentityFile, o.WriteKubeconfig):
		return nil, errors.New("--identity and --write-kubeconfig must be different files")
	case o.DrainTimeout < 0:
		return nil, errors.New("--drain-timeout can't be negative")
	}
	up, err := o.Load()
	if err != nil {
		return nil, err
	}
	if up.reads(o.WriteKubeconfig) {
		return nil, fmt.Errorf("won't write to %q, where the proxy looks for its own cluster: name another file, or pass --kubeconfig", o.WriteKubeconfig)
	}
	return up, checkReplaceable(o.WriteKubeconfig)
}

func (o ServeOptions) drain(server *Server, hurry <-chan struct{}) error {
	o.Log.Info("Draining", "timeout", o.DrainTimeout.String())
	ctx, cancel := context.WithTimeout(context.Background(), o.DrainTimeout)
	defer cancel()
	go func() {
		select {
		case <-hurry:
			cancel()
		case <-ctx.Done():
		}
	}()
	// Idle connections alone can outlast a short timeout, and nothing is lost with them.
	if server.Drain(ctx) != nil {
		if open := server.open.Load(); open > 0 {
			return fmt.Errorf("stopped before the drain was over, and cut off %s", count(uint64(open), "request"))
		}
	}
	o.Log.Info("Stopped", "requests", server.requests.Load())
	return nil
}
