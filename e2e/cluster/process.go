package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

var errPortTaken = errors.New("address already in use")

// Tool returns the path of a program. It looks where make does: in
// KUBEBUILDER_ASSETS, in the checkout's .tools/bin, and on PATH.
func Tool(name string) (string, error) {
	for _, dir := range []string{os.Getenv("KUBEBUILDER_ASSETS"), installedTools()} {
		if path, err := exec.LookPath(filepath.Join(dir, name)); dir != "" && err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is not in KUBEBUILDER_ASSETS, .tools/bin or PATH; `scripts/tools %[1]s` installs it: %w", name, err)
	}
	return path, nil
}

// installedTools returns the nearest .tools/bin at or above the working folder, or "".
func installedTools() string {
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		tools := filepath.Join(dir, ".tools", "bin")
		if _, err := os.Stat(tools); err == nil {
			return tools
		}
	}
	return ""
}

// A process is a server that logs to a file.
type process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

func startProcess(logPath string, argv []string, env ...string) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{cmd: exec.Command(argv[0], argv[1:]...), logPath: logPath, exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.Env = append(os.Environ(), env...)
	p.cmd.SysProcAttr = dieWithParent()

	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the starting thread ends,
		// so keep that thread for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // failure reads the state
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// stop returns once the process is gone.
func (p *process) stop(grace time.Duration) {
	if grace > 0 && p.cmd.Process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-p.exited:
		case <-time.After(grace):
		}
	}
	_ = p.cmd.Process.Kill() // fails only if it has already exited
	<-p.exited
}

// failure explains an exit with the end of the log.
func (p *process) failure() error {
	name := filepath.Base(p.cmd.Path)
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return fmt.Errorf("%s ended (%v): %w", name, p.cmd.ProcessState, err)
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	tail := strings.Join(lines[max(0, len(lines)-10):], "\n")
	if strings.Contains(tail, errPortTaken.Error()) {
		return fmt.Errorf("%s: %w", name, errPortTaken)
	}
	return fmt.Errorf("%s ended (%v):\n%s", name, p.cmd.ProcessState, tail)
}
