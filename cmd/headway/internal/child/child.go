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
	"runtime"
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
	// Status is its exit status, or 128 plus Signal.
	Status int
	// Signal is the signal that ended it, or 0.
	Signal syscall.Signal
}

func killedBy(sig syscall.Signal) Exit { return Exit{Status: 128 + int(sig), Signal: sig} }

// Find returns the file that a shell would run for a command's name.
func Find(name string) (string, error) {
	path, err := exec.LookPath(name)
	// On Unix, ErrDot means that the user has put a relative folder on PATH.
	if err == nil || errors.Is(err, exec.ErrDot) && runtime.GOOS != "windows" {
		return path, nil
	}
	return "", startError(name, err)
}

// A Command is a program to run.
type Command struct {
	// Path is its file. Args starts with its name.
	Path      string
	Args, Env []string
}

func (c Command) start() (*exec.Cmd, error) {
	cmd := &exec.Cmd{Path: c.Path, Args: c.Args, Env: c.Env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if err := cmd.Start(); err != nil {
		return nil, startError(c.Args[0], err)
	}
	return cmd, nil
}

func wait(cmd *exec.Cmd) (Exit, error) {
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return Exit{}, err
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return killedBy(status.Signal()), nil
	}
	return Exit{Status: cmd.ProcessState.ExitCode()}, nil
}

// catchSignals keeps the signals that would end us. The caller calls signal.Stop.
func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, sig := range relayed() {
		// One that nohup told us to ignore must stay ignored, for the command to inherit.
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	return signals
}

// Run runs the command, passes signals on to it, and waits for it.
func (c Command) Run() (exit Exit, err error) {
	signals := catchSignals()
	defer signal.Stop(signals)
	var group groupWatch
	group.start()
	defer group.stop()
	early := len(signals) // These came before the command could get them.
	cmd, err := c.start()
	if err != nil {
		return Exit{}, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		exit, err = wait(cmd)
	}()
	for {
		select {
		case sig := <-signals:
			if shared := group.signalled(); !shared || early > 0 {
				_ = cmd.Process.Signal(sig) // It may just have ended.
			}
			early--
		case <-done:
			return exit, err
		}
	}
}
