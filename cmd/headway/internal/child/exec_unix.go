//go:build unix

package child

import (
	"errors"
	"slices"
	"syscall"
)

// Exec replaces this process with the command, which so keeps our process ID. It
// returns only if that fails.
func (c Command) Exec() (Exit, error) {
	err := syscall.Exec(c.Path, c.Args, c.Env)
	if errors.Is(err, syscall.ENOEXEC) {
		// A shell runs a file without a "#!" line as a script.
		err = syscall.Exec("/bin/sh", slices.Concat([]string{"sh", c.Path}, c.Args[1:]), c.Env)
	}
	return Exit{}, startError(c.Args[0], err)
}
