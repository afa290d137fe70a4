//go:build !unix

package child

import (
	"os"
	"syscall"
)

func relayed() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }

// A relay has nothing to do on Windows, where a console's events reach every
// process that is attached to it.
type relay struct{}

func (relay) start()       {}
func (relay) stop()        {}
func (relay) shared() bool { return true }

// Raise does nothing on this system.
func (Exit) Raise() {}
