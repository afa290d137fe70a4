package top

import (
	"bytes"
	"context"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// liveWindow is the time that the live view's figures cover.
const liveWindow = 10 * time.Second

const (
	// These switch to the alternate screen, with no cursor and no wrapping, and back.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	home        = "\x1b[H"
	eraseLine   = "\x1b[2K"
)

// Live shows the last ten seconds on the terminal out, until the user types q
// or Ctrl-C, or ctx ends. It returns the last report shown.
func Live(ctx context.Context, s *Sampler, in, out *os.File, colour bool) (*Report, error) {
	// Until the first answer the terminal stays as it is, for a credential
	// plug-in's prompt or for an error.
	if err := s.await(ctx, func(*recording) bool { return true }); err != nil {
		return nil, err
	}
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	// If in is no terminal, Ctrl-C still comes as a signal.
	if state, err := term.MakeRaw(int(in.Fd())); err == nil {
		defer term.Restore(int(in.Fd()), state) //nolint:errcheck // it fails only if the terminal is gone
		go func() {
			awaitQuit(in)
			quit()
		}()
	}
	if _, err := io.WriteString(out, enterScreen); err != nil {
		return nil, err
	}
	defer io.WriteString(out, leaveScreen) //nolint:errcheck // it fails only if the terminal is gone

	// Asking for the size at each tick follows a resize on every system.
	tick := time.NewTicker(500 * time.Millisecond)
	defer tick.Stop()
	for {
		r := s.recent(liveWindow)
		width, height, err := term.GetSize(int(out.Fd()))
		if err != nil || width == 0 || height == 0 {
			width, height = 80, 24
		}
		lines := frame(r, Style{Width: width, Colour: colour}, height)
		if _, err := io.WriteString(out, home+eraseLine+strings.Join(lines, "\r\n"+eraseLine)); err != nil {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return r, nil
		case <-tick.C:
		}
	}
}

// awaitQuit returns at q, Ctrl-C, Ctrl-D or the end of the input.
func awaitQuit(in io.Reader) {
	keys := make([]byte, 64)
	for {
		if n, err := in.Read(keys); err != nil || bytes.ContainsAny(keys[:n], "qQ\x03\x04") {
			return
		}
	}
}
