//go:build unix

package child

import (
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The caller must see us end when the command does, but what the command left in the
// background may still need our proxy. So there are two processes. The front is the one
// that the caller started: it only passes signals on, and ends as the command did. The
// supervisor is a second copy of this program, which does the work and may stay behind.

// reportVariable makes a process the supervisor. It holds the number of the pipe to the front.
const reportVariable = "HEADWAY_SUPERVISOR"

// A report is what the supervisor tells the front: first the command's process ID,
// and then its Exit, but only if the supervisor will stay behind.
type report struct {
	PID  int
	Exit *Exit
}

// A Supervisor runs one command, and can outlive the process that the caller waits for.
type Supervisor struct {
	front       *json.Encoder
	signals     chan os.Signal
	descendants descendants
}

// Supervise starts this program again with the same arguments. That copy must call
// Supervise too, and there it calls work. Here it returns how the command ended.
func Supervise(work func(*Supervisor) (Exit, error)) (Exit, error) {
	fd, err := strconv.Atoi(os.Getenv(reportVariable))
	if err != nil {
		return runFront()
	}
	if err := os.Unsetenv(reportVariable); err != nil {
		return Exit{}, err
	}
	syscall.CloseOnExec(fd)
	s := &Supervisor{front: json.NewEncoder(os.NewFile(uintptr(fd), "front"))}
	defer func() { signal.Stop(s.signals) }()
	return work(s)
}

// inheritablePipe returns a pipe whose writing end the next command inherits.
// exec.Cmd's ExtraFiles would take the place of a descriptor that the caller passed us.
func inheritablePipe() (r, w *os.File, err error) {
	if r, w, err = os.Pipe(); err == nil {
		_, err = unix.FcntlInt(w.Fd(), unix.F_SETFD, 0)
	}
	return r, w, err
}

func runFront() (Exit, error) {
	self, err := os.Executable()
	if err != nil {
		return Exit{}, err
	}
	signals := catchSignals()
	defer signal.Stop(signals)
	var group groupWatch
	group.start()
	defer group.stop()
	r, w, err := inheritablePipe()
	if err != nil {
		return Exit{}, err
	}
	defer r.Close()
	early := len(signals) // These came before the supervisor could get them.
	supervisor, err := Command{self, os.Args, append(os.Environ(), fmt.Sprint(reportVariable, "=", w.Fd()))}.start()
	_ = w.Close()
	if err != nil {
		return Exit{}, err
	}
	reports := make(chan report, 2)
	go func() {
		defer close(reports)
		for decoder, next := json.NewDecoder(r), (report{}); decoder.Decode(&next) == nil; {
			reports <- next
		}
	}()

	// A signal ends a supervisor that hasn't started the command, and means nothing to one
	// that has. Until we know which it is, the signal is also kept for the command.
	target, kept := supervisor.Process, []os.Signal(nil)
	for {
		select {
		case sig := <-signals:
			if shared := group.signalled(); !shared || early > 0 {
				_ = target.Signal(sig) // It may just have ended.
				kept = append(kept, sig)
			}
			early--
		case next, open := <-reports:
			switch {
			case !open:
				return wait(supervisor)
			case next.Exit != nil:
				return *next.Exit, nil
			}
			target, _ = os.FindProcess(next.PID) // This never fails on Unix.
			for _, sig := range kept {
				_ = target.Signal(sig)
			}
		}
	}
}

// CatchSignals keeps a signal from ending this process, so that it can clean up.
func (s *Supervisor) CatchSignals() {
	s.signals = catchSignals()
	// Otherwise Go ends a process that writes to a closed standard error.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
}

// Run runs the command and waits for it, unless a signal has been caught already.
func (s *Supervisor) Run(c Command) (Exit, error) {
	if err := s.descendants.prepare(); err != nil {
		return Exit{}, err
	}
	if len(s.signals) > 0 {
		return killedBy((<-s.signals).(syscall.Signal)), nil
	}
	cmd, err := c.start()
	if err != nil {
		return Exit{}, err
	}
	// In a group of our own, we are left to clean up after a kill of the command's.
	// We may still write to the terminal.
	signal.Ignore(syscall.SIGTTOU)
	_ = syscall.Setpgid(0, 0)
	s.descendants.follow(cmd.Process.Pid)
	_ = s.front.Encode(report{PID: cmd.Process.Pid}) // Someone may have killed the front.
	return wait(cmd)
}

// AwaitDescendants waits until all that the command started has ended, or a signal
// comes. If there is anything to wait for, the caller sees us end with exit at once.
func (s *Supervisor) AwaitDescendants(exit Exit) {
	// A process that is ending as the command does is no reason to stay behind.
	const grace = 20 * time.Millisecond
	if !s.descendants.remain() {
		return
	}
	select {
	case <-s.descendants.gone:
		return
	case <-time.After(grace):
	}
	releaseInheritedFiles()
	for len(s.signals) > 0 {
		<-s.signals // These were for the command.
	}
	_ = s.front.Encode(report{Exit: &exit})
	select {
	case <-s.descendants.gone:
	case <-s.signals:
	}
}

// releaseInheritedFiles lets a caller that reads our output, as $(...) does, see its end.
func releaseInheritedFiles() {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer null.Close()
	fds := []int{0, 1, 2}
	entries, _ := os.ReadDir("/dev/fd") // Without that folder, only the standard streams are known.
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		// Go marks all that it opens as close-on-exec.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			fds = append(fds, fd)
		}
	}
	for _, fd := range fds {
		_ = unix.Dup2(int(null.Fd()), fd)
	}
}
