// Package child runs a command as if this process weren't there: it gets our
// standard streams, terminal and signals, and we end as it ended.
//
// The command stays in our process group, so job control, pipelines and a kill of
// the group work as they would without us.
package child

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// A StartError says that the command could not be started.
type StartError struct {
	// Status is what a shell would exit with: 127 if the command is missing, else 126.
	Status int
	text   string
}

func (e *StartError) Error() string { return e.text }

func startError(name string, err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return &StartError{127, fmt.Sprintf("command not found: %q", name)}
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return &StartError{126, fmt.Sprintf("can't run %q: %v", name, err)}
}

// An Exit is how a command ended.
type Exit struct {
	// Status is its exit status, or 128 plus the signal that ended it.
	Status int
	signal syscall.Signal
}

// A Process is a command that has been found.
type Process struct {
	cmd     *exec.Cmd
	signals chan os.Signal
}

// Find looks for a command, given as its name and its arguments.
func Find(command []string) (*Process, error) {
	if _, err := exec.LookPath(command[0]); err != nil {
		return nil, startError(command[0], err)
	}
	return &Process{cmd: exec.Command(command[0], command[1:]...), signals: make(chan os.Signal, 16)}, nil
}

// CatchSignals keeps signals for the command, from now until release is called.
func (p *Process) CatchSignals() (release func()) {
	for _, sig := range relayed() {
		// One that nohup told us to ignore must stay ignored, for the command to inherit.
		if !signal.Ignored(sig) {
			signal.Notify(p.signals, sig)
		}
	}
	return func() { signal.Stop(p.signals) }
}

// Run runs the command with env, and waits for it.
func (p *Process) Run(env []string) (Exit, error) {
	cmd := p.cmd
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	var relay relay
	relay.start()
	defer relay.stop()
	early := len(p.signals) // These came before the command could get them.
	if err := cmd.Start(); err != nil {
		return Exit{}, startError(cmd.Args[0], err)
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case sig := <-p.signals:
			if shared := relay.shared(); !shared || early > 0 {
				_ = cmd.Process.Signal(sig) // It may just have ended.
			}
			early--
		case err := <-done:
			if cmd.ProcessState == nil {
				return Exit{}, err
			}
			if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return Exit{Status: 128 + int(status.Signal()), signal: status.Signal()}, nil
			}
			return Exit{Status: cmd.ProcessState.ExitCode()}, nil
		}
	}
}
