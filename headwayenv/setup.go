package headwayenv

import (
	"github.com/go-logr/logr"

	"github.com/headway/headway"
)

// A Setup is what the options of a Wrap and the environment come to.
type Setup struct {
	Pacer  *headway.Pacer
	Shadow bool

	given bool // the Pacer is the caller's
}

// Resolve returns the Setup of a Wrap that was given pacer, which may be nil, and whose
// code asked for shadow mode or not. If on is false, Wrap must leave the client stock.
func Resolve(log logr.Logger, pacer *headway.Pacer, shadow bool) (setup Setup, on bool) {
	mode := ReadMode(log)
	if mode == Off {
		return Setup{}, false
	}
	setup = Setup{Pacer: pacer, Shadow: mode.Shadows(shadow), given: pacer != nil}
	if pacer == nil {
		setup.Pacer = NewPacer(log)
	}
	return setup, true
}

// Over returns the Setup of a client that was wrapped before. Its Pacer is the last one
// that was given, or else the first Wrap's. It paces if either Wrap does.
func (s Setup) Over(earlier Setup) Setup {
	if !s.given {
		s.Pacer, s.given = earlier.Pacer, earlier.given
	}
	s.Shadow = s.Shadow && earlier.Shadow
	return s
}
