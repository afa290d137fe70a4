package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"github.com/headway/headway"
	"github.com/headway/headway/cmd/headway/internal/cloud"
	"github.com/headway/headway/internal/english"
)

// ServeOptions configure [Serve].
type ServeOptions struct {
	Source
	Pacer *headway.Pacer
	Log   logr.Logger
	// WriteKubeconfig is the file for clients. It exists while the proxy is ready.
	// With Cloud it may be empty, and no cluster is then served.
	WriteKubeconfig string
	// Cloud, if it is set, asks for a cloud proxy, whose variables go in the file WriteEnv.
	Cloud    *cloud.Options
	WriteEnv string
	// AllContexts serves every context, and not only the current one.
	AllContexts bool
	// Listen, IdentityFile and ClientCredentials are as in [Options].
	Listen, IdentityFile string
	ClientCredentials    bool
	// AdminListen is the address for health and metrics. By default there is none.
	AdminListen string
	// DrainTimeout is how long requests may take to finish once the context ends.
	DrainTimeout time.Duration
}

// Serve runs a proxy until ctx ends, and then drains it. Closing hurry cuts the
// drain short.
func Serve(ctx context.Context, hurry <-chan struct{}, opts ServeOptions) error {
	real, err := opts.load()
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
	// With no cluster the Server has no route, but still reports long waits and serves the admin pages.
	options := Options{Pacer: opts.Pacer, Log: opts.Log, Notify: opts.say}
	if real != nil {
		options.Listen, options.IdentityFile, options.ClientCredentials = opts.Listen, opts.IdentityFile, opts.ClientCredentials
	}
	server, err := Start(options)
	if err != nil {
		return err
	}
	defer server.Close()
	clouds, err := opts.startCloud(opts.say)
	if err != nil {
		return err
	}
	defer clouds.close()
	facts, err := clouds.publish(opts.WriteEnv)
	if err != nil {
		return err
	}
	if real != nil {
		served, err := opts.publish(ctx, server, real)
		if err != nil {
			return err
		}
		facts = append(facts, "address", server.URL(), "server", served, "kubeconfig", opts.WriteKubeconfig)
	}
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
	case err = <-clouds.failed():
	case err = <-adminFailed:
	}
	// In a Pod, a client that finds no kubeconfig goes to the Pod's own cluster. If that
	// is another than ours, the file stays, and so leads to a closed port.
	if real != nil && (real.pod == nil || len(real.Config.Contexts) == 0) {
		server.removeOwn(opts.WriteKubeconfig)
	}
	if err != nil {
		return fmt.Errorf("stopped listening: %w", err)
	}
	return opts.drain(server, clouds, hurry)
}

func (o ServeOptions) say(line string) { o.Log.Info(strings.ToUpper(line[:1]) + line[1:]) }

// publish writes the clients' kubeconfig, and says for the log what it leads to.
func (o ServeOptions) publish(ctx context.Context, server *Server, real *Kubeconfig) (served string, err error) {
	config, only := real.Effective(o.Context, o.Namespace), ""
	if !o.AllContexts {
		if err := real.checkCurrent(config); err != nil {
			return "", err
		}
		only = config.CurrentContext
	}
	standIn, err := server.standIn(config, real.access(), only)
	if err != nil {
		return "", err
	}
	if o.AllContexts {
		served = english.Count(len(standIn.Contexts), "context")
	} else if served, err = server.reach(ctx, standIn); err != nil {
		return "", err
	}
	data, err := encode(standIn)
	if err != nil {
		return "", err
	}
	return served, WriteWhole(o.WriteKubeconfig, data, 0o600)
}

// load returns nil if no cluster is to be served.
func (o ServeOptions) load() (*Kubeconfig, error) {
	switch {
	case o.IdentityFile != "" && !fixedPort(o.Listen):
		return nil, errors.New("--identity needs --listen with a fixed port, or clients couldn't find the proxy after a restart")
	case o.IdentityFile != "" && SameFile(o.IdentityFile, o.WriteKubeconfig):
		return nil, errors.New("--identity and --write-kubeconfig must be different files")
	case o.IdentityFile != "" && o.AllContexts:
		return nil, errors.New("--identity keeps one port and one token, so it can't be used with --all-contexts")
	case o.DrainTimeout < 0:
		return nil, errors.New("--drain-timeout can't be negative")
	case o.Cloud != nil && o.WriteKubeconfig == "":
		return nil, nil
	}
	real, err := o.Read()
	if err == nil {
		err = real.checkNotEmpty()
	}
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(real.Files(), func(file string) bool { return SameFile(file, o.WriteKubeconfig) }) {
		return nil, fmt.Errorf("won't write to %q, where the proxy looks for its own cluster: name another file, or pass --kubeconfig", o.WriteKubeconfig)
	}
	return real, checkReplaceable(o.WriteKubeconfig)
}

func (o ServeOptions) drain(server *Server, clouds *servedCloud, hurry <-chan struct{}) error {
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
	cloudCalls := make(chan int64)
	go func() { cloudCalls <- clouds.drain(ctx) }()
	// Idle connections alone can outlast a short timeout, and nothing is lost with them.
	var open int64
	if server.Drain(ctx) != nil {
		open = server.open.Load()
	}
	if open += <-cloudCalls; open > 0 {
		return fmt.Errorf("stopped before the drain was over, and cut off %s", english.Count(open, "request"))
	}
	calls, lines := clouds.summary()
	for _, line := range lines {
		o.say(line)
	}
	o.Log.Info("Stopped", "requests", server.requests.Load()+calls)
	return nil
}
