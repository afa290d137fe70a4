package run

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"

	"github.com/headway/headway"
	"github.com/headway/headway/cmd/headway/internal/child"
	"github.com/headway/headway/cmd/headway/internal/proxy"
	"github.com/headway/headway/headwayenv"
)

// Options configure [Run].
type Options struct {
	// Source is the choice of cluster that every process gets.
	proxy.Source
	Pacer *headway.Pacer
	// Pace names the programs that get a shim, beside kubectl and Helm.
	Pace []string
	// LiftLimits raises Helm's limiter in the processes that are paced.
	LiftLimits bool
	// ClientCredentials is as in [proxy.Options].
	ClientCredentials bool
	// Companion, if it is set, starts another proxy, unless HEADWAY is off. dir is a
	// private folder, which is removed after Close. notify shows a line to the user once.
	Companion func(ctx context.Context, dir string, notify func(line string)) (Companion, error)
	// Quiet leaves out the summary, the warnings and the reports of long waits.
	Quiet bool
	// Print gets each line for the user.
	Print func(line string)
}

// A Companion is a proxy that runs beside the one for Kubernetes, on the same Pacer.
type Companion interface {
	// Environ returns the variables for every process, Terraform included, as NAME=value.
	Environ() []string
	// Requests counts those that it has paced, and Summary returns its lines for the summary.
	Requests() uint64
	Summary() []string
	Close()
}

func (o Options) notify(line string) {
	if !o.Quiet {
		o.Print(line)
	}
}

// A run is one "headway run".
type run struct {
	Options
	session *session
	// server and companion are nil with HEADWAY=off.
	server    *proxy.Server
	companion Companion
}

// Run runs a command, given as its name and arguments. It returns when the command and
// all that it started have ended, and has then stopped the proxy and removed its files.
func Run(ctx context.Context, supervisor *child.Supervisor, opts Options, command []string) (child.Exit, error) {
	if err := checkPace(opts.Pace); err != nil {
		return child.Exit{}, err
	}
	path, err := child.Find(command[0])
	if err != nil {
		return child.Exit{}, err
	}
	// From here on a signal must not end us before the files are removed.
	supervisor.CatchSignals()
	env := parseEnvironment(os.Environ())
	off := headwayenv.ReadMode(logr.Discard()) == headwayenv.Off
	if off {
		opts.notify("HEADWAY is off, so the command is not paced")
		if opts.Source == (proxy.Source{}) {
			return supervisor.Run(child.Command{Path: path, Args: command, Env: env.list()})
		}
	}

	r := &run{Options: opts}
	defer r.close()
	if err := r.open(ctx, env, off); err != nil {
		return child.Exit{}, err
	}
	l := &launch{args: command[1:], env: env}
	l.name, l.kind = identify(path, r.shimmed())
	if err := r.addShims(l, filepath.Base(path)); err != nil {
		return child.Exit{}, err
	}
	users := maps.Clone(env)
	if err := r.session.prepare(ctx, l); err != nil {
		return child.Exit{}, err
	}
	if l.record.Followed {
		ctx, stop := context.WithCancel(ctx)
		var following sync.WaitGroup
		following.Go(func() { r.session.follow(ctx, l.record, users, l.real) })
		defer following.Wait()
		defer stop()
	}

	exit, err := supervisor.Run(child.Command{Path: path, Args: append(command[:1:1], l.args...), Env: l.env.list()})
	if err != nil {
		return child.Exit{}, err
	}
	r.report(l)
	supervisor.AwaitDescendants(exit)
	return exit, nil
}

func (r *run) shimmed() []string { return append(pacedByDefault(), r.Pace...) }

// open makes the session's folder, puts our flags' choice in env, and starts the proxies.
func (r *run) open(ctx context.Context, env environment, off bool) error {
	dir, err := os.MkdirTemp("", "headway-")
	if err != nil {
		return err
	}
	s := &session{Dir: absolute(dir)[0], Choice: r.Source, LiftLimits: r.LiftLimits, ClientCredentials: r.ClientCredentials}
	r.session = s
	if strings.ContainsRune(s.Dir, os.PathListSeparator) {
		return fmt.Errorf("can't use the temporary folder %q, because PATH and KUBECONFIG can't hold a %q: set TMPDIR", filepath.Dir(s.Dir), os.PathListSeparator)
	}
	if err := os.Mkdir(s.path(generatedDir), 0o700); err != nil {
		return err
	}
	if err := s.chooseFile(env); err != nil {
		return err
	}
	if err := s.checkTerraformVariables(env); err != nil {
		return err
	}
	s.chooseInVariables(env)
	if !off {
		if err := r.startProxies(ctx, env); err != nil {
			return err
		}
	}
	s.Files, s.TrustedRoots = env.kubeconfigFiles(), env.trustedRoots()
	return s.save()
}

func (r *run) startProxies(ctx context.Context, env environment) (err error) {
	var started atomic.Pointer[proxy.Server] // Nobody has the token before it is set.
	control := controlHandler{token: rand.Text(), only: r.Context, server: started.Load}
	opts := proxy.Options{Pacer: r.Pacer, ClientCredentials: r.ClientCredentials, Control: control}
	if !r.Quiet {
		opts.Notify = r.Print
	}
	if r.server, err = proxy.Start(opts); err != nil {
		return err
	}
	started.Store(r.server)
	r.session.Proxy = &controlClient{URL: r.server.URL(), Token: control.token, CA: r.server.CA()}
	if r.Companion == nil {
		return nil
	}
	companion, err := r.Companion(ctx, r.session.Dir, r.server.Notify)
	if err != nil {
		return err
	}
	r.companion = companion
	maps.Copy(env, parseEnvironment(companion.Environ()))
	return nil
}

// addShims puts the shims on the PATH of the command, whose file has the given name.
func (r *run) addShims(l *launch, name string) error {
	if l.kind == excluded {
		return nil
	}
	installed, err := r.session.installShims(append(r.shimmed(), excludedPrograms()...))
	if err != nil {
		return err
	}
	for _, wanted := range r.Pace {
		if !slices.Contains(installed, wanted) && wanted != name {
			r.notify(fmt.Sprintf("warning: --pace %q has no effect, because %s", wanted, whyNoShim()))
		}
	}
	dir := r.session.path(shimDir)
	if slices.Contains(installed, name) {
		dir = r.session.shimsWithout(name)
	}
	if len(installed) > 0 {
		l.env["PATH"] = joinPaths([]string{dir, l.env["PATH"]})
	}
	return nil
}

func whyNoShim() string {
	if runtime.GOOS == "windows" {
		return "there are no shims on Windows"
	}
	return "no such program is on PATH"
}

// report prints the summary.
func (r *run) report(l *launch) {
	for _, path := range r.session.keepEdited() {
		// Later commands won't find what the script thinks it has saved, so this is never quiet.
		r.Print(fmt.Sprintf("warning: the command edited the read-only kubeconfig that it was given. Yours is unchanged, and the edited file is %q. "+
			"To edit yours, run the command from a shell script, without --context or --namespace", path))
	}
	if r.server == nil {
		return
	}
	summary := r.server.Summary()
	var more []string
	if r.companion != nil {
		summary.Requests += r.companion.Requests()
		more = r.companion.Summary()
	}
	if summary.Requests == 0 {
		why := "In a script only kubectl and helm are paced: add a program with --pace NAME"
		if l.kind == excluded {
			why = l.name + " always gets your own kubeconfig, even with --pace. For Terraform's Kubernetes calls, see headway proxy"
		}
		if r.companion != nil {
			why = "Cloud calls are paced if the client follows HTTPS_PROXY and the host is listed: add one with --cloud-host HOST"
		}
		r.notify("warning: no request came through the proxy, so nothing was paced. " + why)
	}
	for _, line := range append(summary.Lines(), more...) {
		r.notify(line)
	}
}

func (r *run) close() {
	if r.companion != nil {
		r.companion.Close()
	}
	if r.server != nil {
		r.server.Close()
	}
	if r.session != nil {
		_ = os.RemoveAll(r.session.Dir) // Nobody is left to tell.
	}
}
