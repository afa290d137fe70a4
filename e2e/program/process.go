// Package program runs a third-party operator in a process of its own, and measures it
// in the same way stock and under Headway. The commands in e2e/programs share it.
//
// Such an operator keeps global state, so the command that drives a job starts itself
// again as the operator: the driver calls [Start], and the operator [New] and [Operator.Run].
package program

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
)

// Settings are what the driver tells the operator.
type Settings struct {
	Wrapped bool          // with ctrlheadway's manager
	Trace   time.Duration // how often to print the Pacer's limits; never if 0
	Log     string        // the operator's log
	Save    string        // a folder for what the debug handler serves at the end

	Kubeconfig string
}

// AddFlags adds those that all programs have.
func (s *Settings) AddFlags(flags *flag.FlagSet) {
	flags.DurationVar(&s.Trace, "trace", 0, "print progress and the Pacer's limits at this interval, and each operation's counts and waits at the end")
	flags.StringVar(&s.Log, "log", "", "keep the operator's log in this file")
	flags.StringVar(&s.Save, "save", "", "at the end, save Headway's debug page, snapshot and profile in this folder")
}

// settingsVariable holds the Settings as JSON in the operator's process.
const settingsVariable = "HEADWAY_E2E_OPERATOR"

// IsOperator says whether [Start] started this process.
func IsOperator() bool { return os.Getenv(settingsVariable) != "" }

// Main is a command's main. It runs operate in the process that [Start] started, and
// otherwise measure.
func Main(name string, measure, operate func() error) {
	run := measure
	if IsOperator() {
		run = operate
	}
	if err := run(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

// ErrEnded says that the operator's process ended before the job did.
var ErrEnded = errors.New("the operator's process ended")

// A Process is a running operator. It ends when its input closes, so it can't
// outlive the driver.
type Process struct {
	input  io.Closer
	output bytes.Buffer
	exited chan error
}

// A Command is how to start an operator.
type Command struct {
	Settings
	Dir      string       // a temporary folder, for its kubeconfig and by default its log
	Identity *rest.Config // its server and credentials
	Args     []string
	Env      []string // all of its environment, from which operators take settings
	OnExit   func()
}

// LogFile is where the operator must write its log.
func (c Command) LogFile() string { return cmp.Or(c.Log, filepath.Join(c.Dir, "log")) }

// Start starts this program again, as the operator.
func Start(ctx context.Context, c Command) (*Process, error) {
	c.Kubeconfig, c.Log = filepath.Join(c.Dir, "kubeconfig"), c.LogFile()
	if err := cluster.WriteKubeconfig(c.Kubeconfig, c.Identity); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(c.Settings)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self, c.Args...)
	cmd.Env = append([]string{settingsVariable + "=" + string(encoded)}, c.Env...)
	p := &Process{exited: make(chan error, 1)}
	cmd.Stdout, cmd.Stderr = &p.output, os.Stderr
	if p.input, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.exited <- cmd.Wait()
		c.OnExit()
	}()
	return p, nil
}

// Stop ends the operator, and returns what it sent.
func (p *Process) Stop() (traffic scenario.Traffic, err error) {
	p.input.Close()
	if err := <-p.exited; err != nil {
		return traffic, fmt.Errorf("%w: %w", ErrEnded, err)
	}
	err = json.Unmarshal(p.output.Bytes(), &traffic)
	return traffic, err
}
