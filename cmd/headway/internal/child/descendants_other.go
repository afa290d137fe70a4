//go:build unix && !linux

package child

import (
	"io"
	"os"
)

// descendants are the processes that a command has started. They inherit the writing
// end of a pipe, and are gone when it is closed. One that closes it early is missed.
type descendants struct {
	r, w *os.File
	gone chan struct{}
}

func (d *descendants) prepare() (err error) {
	d.r, d.w, err = inheritablePipe()
	return err
}

func (d *descendants) follow(int) {
	_ = d.w.Close()
	d.gone = make(chan struct{})
	go func() {
		defer close(d.gone)
		_, _ = io.Copy(io.Discard, d.r)
	}()
}

// remain may be true of a command that has left nothing: gone is then about to close.
func (d *descendants) remain() bool { return d.gone != nil }
