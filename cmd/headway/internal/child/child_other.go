//go:build !unix

package child

import (
	"os"
	"syscall"
)

func relayed() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }

// A groupWatch has nothing to do on Windows, where a console's events reach every
// process that is attached to it.
type groupWatch struct{}

func (groupWatch) start()          {}
func (groupWatch) stop()           {}
func (groupWatch) signalled() bool { return true }

// Raise does nothing on this system.
func (Exit) Raise() {}

// Exec is [Command.Run] on this system.
func (c Command) Exec() (Exit, error) { return c.Run() }

// A Supervisor is the calling process itself on this system, and ends with the command.
type Supervisor struct{}

// Supervise calls work.
func Supervise(work func(*Supervisor) (Exit, error)) (Exit, error) { return work(&Supervisor{}) }

// CatchSignals does nothing on this system.
func (*Supervisor) CatchSignals() {}

// Run is [Command.Run].
func (*Supervisor) Run(c Command) (Exit, error) { return c.Run() }

// AwaitDescendants does nothing on this system.
func (*Supervisor) AwaitDescendants(Exit) {}
