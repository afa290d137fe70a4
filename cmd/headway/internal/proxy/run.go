package proxy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headway/headway"
	"github.com/headway/headway/cmd/headway/internal/child"
	"github.com/headway/headway/cmd/headway/internal/proxy/terraform"
	"github.com/headway/headway/headwayenv"
)

// RunOptions configure [Run].
type RunOptions struct {
	Source
	Pacer *headway.Pacer
	// LiftLimits raises the limiters of the tools that have a variable for it.
	LiftLimits  bool
	AllowPulumi bool
	// ClientCredentials is as in [Options].
	ClientCredentials bool
	// Quiet leaves out the summary, the warnings and the reports of long waits.
	Quiet bool
	// Print gets each line for the user.
	Print func(line string)
}

func (o RunOptions) notify(line string) {
	if !o.Quiet {
		o.Print(line)
	}
}

func (o RunOptions) warn(line string) {
	if line != "" {
		o.notify("warning: " + oneLine(line))
	}
}

// Run runs a command behind a private proxy, with this process's standard
// streams. When it returns, the proxy and its files are gone.
func Run(ctx context.Context, opts RunOptions, command []string) (child.Exit, error) {
	if os.Getenv(shimVariable) != "" {
		return runShim(ctx, opts, command)
	}
	mode := headwayenv.ReadMode(logr.Discard())
	if mode == headwayenv.Off || mode == headwayenv.Shadow {
		opts.LiftLimits = false // Nothing would take their place.
	}
	// A cluster that was chosen by flag is reached only through the proxy, paced or not.
	direct := mode == headwayenv.Off && opts.Source == (Source{})
	if programName(command[0]) == "pulumi" && !opts.AllowPulumi && !direct {
		return child.Exit{}, errors.New("won't run pulumi: it saves the kubeconfig in its state and replaces resources " +
			"when the cluster's address changes, as the proxy's does on every run; --allow-pulumi runs it anyway")
	}
	process, err := child.Find(command)
	if err != nil {
		return child.Exit{}, err
	}
	r := &run{RunOptions: opts, command: command, off: mode == headwayenv.Off, env: parseEnvironment(os.Environ()), ready: make(chan struct{})}
	if mode == headwayenv.Off {
		opts.notify("HEADWAY is off, so the command is not paced")
	} else if setting := ownServer(command, r.env); setting != "" && opts.Source == (Source{}) {
		opts.warn(fmt.Sprintf("%s sends the command past the proxy, so it is not paced", setting))
		direct = true
	}
	if direct {
		defer process.CatchSignals()()
		return process.Run(os.Environ())
	}
	real, err := r.start(ctx)
	if r.server != nil {
		defer r.server.removeDiscoveryCache(false)
		defer r.server.Close()
	}
	if err != nil {
		return child.Exit{}, err
	}

	// From here on a signal must not end us before the files are removed.
	defer process.CatchSignals()()
	if r.dir, err = os.MkdirTemp("", "headway-"); err != nil {
		return child.Exit{}, plain(err)
	}
	defer os.RemoveAll(r.dir)
	if err := r.prepare(real); err != nil {
		return child.Exit{}, err
	}
	return r.execute(ctx, process)
}

// A run is one "headway run".
type run struct {
	RunOptions
	command []string
	server  *Server
	off     bool // HEADWAY=off, so there is nothing to sum up
	// executable is this program, or "" if it can't be found.
	executable string
	dir        string // private, and removed at the end

	// ready is closed once env and mirrors are final.
	ready   chan struct{}
	env     environment
	mirrors []*mirror
}

func (r *run) runsTerraform() bool {
	return slices.Contains(terraform.Programs(), programName(r.command[0]))
}

// start reads the kubeconfig and starts the server.
func (r *run) start(ctx context.Context) (*kubeconfig, error) {
	real, err := r.read()
	if err != nil {
		return nil, err
	}
	// Terraform has other ways to find a cluster.
	if err := real.checkNotEmpty(); err != nil && !r.runsTerraform() && r.env["KUBE_CONFIG_PATH"]+r.env["KUBE_CONFIG_PATHS"] == "" {
		return nil, err
	}
	opts := Options{Pacer: r.Pacer, ClientCredentials: r.ClientCredentials, Settle: r.settle}
	if !r.Quiet {
		opts.Notify = r.Print
	}
	if r.executable, err = os.Executable(); err == nil {
		opts.Helper = &Helper{Executable: r.executable, Env: func() environment { <-r.ready; return r.env }}
	}
	if r.server, err = Start(opts); err != nil || r.Context == "" {
		return real, err
	}
	// The one context that was asked for had better work.
	standIn, err := r.server.standIn(real.effective(r.Source), real.access(), r.scope())
	if err == nil {
		_, err = r.server.reach(ctx, standIn)
	}
	return real, err
}

func (r *run) scope() scope { return scope{only: r.Context, private: true} }

func (r *run) settle() {
	select {
	case <-r.ready:
		for _, m := range r.mirrors {
			m.settle()
		}
	default:
	}
}

// prepare writes the stand-ins, and points the environment at them.
func (r *run) prepare(real *kubeconfig) (err error) {
	if r.dir, err = filepath.Abs(r.dir); err != nil {
		return plain(err)
	}
	named := r.Kubeconfig != "" || r.env["KUBECONFIG"] != ""
	path, err := r.addMirror("kubeconfig", real, r.Source, named)
	if err != nil {
		return err
	}
	r.env["KUBECONFIG"], r.env["KUBECACHEDIR"] = path, filepath.Join(r.dir, "cache")
	r.env.exemptLoopback()

	setup := terraform.Setup{
		StandIns: map[string][]string{path: absolute(real.files())}, Replaced: map[string]terraform.Replacement{},
		Chosen: r.Kubeconfig != "" || r.Context != "", InPod: real.pod != nil,
	}
	// In a Pod, a block that names no cluster has the Pod's, which may not be kubectl's.
	if real.checkNotEmpty() == nil && (!setup.InPod || real.Config.CurrentContext == "" || setup.Chosen) {
		setup.Default = path
	}
	if r.LiftLimits && (programName(r.command[0]) != "helm" || findFlag(r.command, "--kubeconfig", "--kube-apiserver") == "") {
		setup.Lifted = r.env.liftLimits()
	}
	for _, name := range terraform.Variables() {
		if err := r.redirect(name, &setup); err != nil {
			return err
		}
	}
	if !r.runsTerraform() {
		return r.addShims(setup)
	}
	warning, err := setup.Prepare(r.command[1:], r.env)
	if err != nil {
		return plain(err)
	}
	r.warn(warning)
	return nil
}

// redirect gives the files in one of Terraform's variables a stand-in.
func (r *run) redirect(name string, setup *terraform.Setup) error {
	value := r.env[name]
	if value == "" {
		return nil
	}
	files := terraform.Files(value, ".")
	path := setup.StandInFor(files)
	switch {
	case r.Kubeconfig != "":
		path = r.env["KUBECONFIG"]
	case path == "" && r.Context != "":
		return fmt.Errorf("%s is %q, but --context is for %q: say which cluster you mean with --kubeconfig", name, value, joinPaths(r.mirrors[0].real.files()))
	case path == "":
		rules := &clientcmd.ClientConfigLoadingRules{Precedence: absolute(files)}
		config, err := rules.Load()
		if err != nil || len(config.Contexts) == 0 {
			return nil // Terraform will report it, or write the file itself.
		}
		if path, err = r.addMirror(name, &kubeconfig{Config: config, rules: rules}, Source{}, true); err != nil {
			return err
		}
		setup.StandIns[path] = rules.Precedence
	}
	// What a relative path means depends on where Terraform runs, which a shim will see.
	if setup.Chosen || slices.Equal(files, absolute(files)) {
		r.env[name], setup.Replaced[name] = path, terraform.Replacement{Original: value, StandIn: path}
	}
	return nil
}

func absolute(files []string) (out []string) {
	for _, file := range files {
		if path, err := filepath.Abs(file); err == nil {
			file = path
		}
		out = append(out, file)
	}
	return out
}

func (r *run) addMirror(name string, real *kubeconfig, flags Source, named bool) (path string, err error) {
	m := &mirror{
		server: r.server, path: filepath.Join(r.dir, name), scope: r.scope(), real: real, flags: flags,
		replaceable: named && len(real.files()) == 1,
	}
	r.mirrors = append(r.mirrors, m)
	return m.path, m.start()
}

// execute runs the command, and keeps the kubeconfig files in step until it ends.
func (r *run) execute(ctx context.Context, process *child.Process) (child.Exit, error) {
	close(r.ready)
	ctx, stop := context.WithCancel(ctx)
	var following sync.WaitGroup
	for _, m := range r.mirrors {
		following.Go(func() { m.follow(ctx) })
	}
	exit, err := process.Run(r.env.list())
	stop()
	following.Wait()
	for _, m := range r.mirrors {
		// Later commands may reach another cluster than the script left them, so this is never quiet.
		if trouble := m.finish(); trouble != nil {
			r.Print("warning: " + trouble.Error())
		}
	}
	if err == nil && !r.off {
		for _, line := range r.server.Summary().Lines() {
			r.notify(line)
		}
	}
	return exit, err
}
