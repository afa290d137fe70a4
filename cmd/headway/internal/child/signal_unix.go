//go:build unix

package child

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// relayed are the signals that would end us. Ctrl-Z and a window's new size need
// no help: the terminal tells the whole group.
func relayed() []os.Signal {
	return []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}
}

// A groupWatch tells whether the command has had a signal already. Ctrl-C and many CI
// runners signal the whole process group, and to Terraform a second interrupt
// means "stop without saving the state".
//
// Go doesn't say who sent a signal or to whom, so we keep an idle cat in our group:
// a signal for the group kills it before it can echo another byte.
// Where there is no cat, every signal is passed on.
type groupWatch struct {
	cat *exec.Cmd
	in  io.Writer
	out io.Reader
}

func (g *groupWatch) start() {
	cat := exec.Command("cat")
	if cat.Err != nil {
		cat = exec.Command("/bin/cat")
	}
	in, inErr := cat.StdinPipe()
	out, outErr := cat.StdoutPipe()
	if inErr == nil && outErr == nil && cat.Start() == nil {
		g.cat, g.in, g.out = cat, in, out
	}
}

func (g *groupWatch) stop() {
	if g.cat != nil {
		_ = g.cat.Process.Kill()
		_ = g.cat.Wait() // It was killed, one way or the other.
		g.cat = nil
	}
}

// signalled reports whether the signal that we just got went to the whole group.
func (g *groupWatch) signalled() bool {
	if g.cat == nil {
		return false
	}
	// A cat that someone has stopped would never answer.
	process := g.cat.Process
	timer := time.AfterFunc(2*time.Second, func() { _ = process.Kill() })
	probe := []byte{0}
	_, err := g.in.Write(probe)
	if err == nil {
		_, err = g.out.Read(probe)
	}
	answered := timer.Stop()
	if err != nil || !answered {
		g.stop()
		g.start()
	}
	return err != nil && answered
}

// Raise ends this process with the signal that ended the command, if one did and
// Go can die of it. A shell leaves its loop only if Ctrl-C killed what it ran.
func (e Exit) Raise() {
	switch e.Signal {
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP:
		if syscall.Kill(os.Getpid(), e.Signal) == nil {
			time.Sleep(time.Second) // The signal may land on another thread.
		}
	}
}
