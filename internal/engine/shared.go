package engine

import (
	"context"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/meter"
	"github.com/headway/headway/internal/observe"
)

// A SharedQuota is a rate, and a set of pauses, that many processes share. The root
// package documents it.
type SharedQuota interface {
	Wait(ctx context.Context) error
	Spend()
	Pause(key PauseKey, until time.Time)
	PausedUntil(key PauseKey) time.Time
}

// A PauseKey names what a shared pause covers.
type PauseKey struct{ Host, Quota, Operation string }

func (h *host) addSharedQuota(f *flow) {
	switch e := h.engine; {
	case e.options.Shared == nil:
	case f.Class == admit.Critical:
		f.add(observe.Quota, &spendGate{e.options.Shared})
	default:
		h.addFeed(f, observe.Quota, e.sharedRate, "the shared quota")
	}
}

// spendGate is always open, and charges the shared quota for what passes.
type spendGate struct{ store SharedQuota }

func (*spendGate) Opens(now time.Time) time.Time { return now }
func (g *spendGate) Pass(time.Time)              { g.store.Spend() }
func (*spendGate) String() string                { return "the shared quota" }

// sharePause publishes a pause under the quota's name, and under each operation that
// draws on it: a process that just started doesn't know which do.
func (h *host) sharePause(pause meter.Pause) {
	store := h.engine.options.Shared
	if store == nil {
		return
	}
	store.Pause(PauseKey{Host: h.name, Quota: pause.Name}, pause.Until)
	for _, name := range pause.Operations {
		store.Pause(PauseKey{Host: h.name, Operation: name}, pause.Until)
	}
}

// sharedPause returns the end of the longest pause that any process has published for
// the operation or its quotas, or zero.
func (op *operation) sharedPause() time.Time {
	h := op.host
	store := h.engine.options.Shared
	if store == nil {
		return time.Time{}
	}
	until := store.PausedUntil(PauseKey{Host: h.name, Operation: op.meter.Operation()})
	for name := range op.meter.Names() {
		until = later(until, store.PausedUntil(PauseKey{Host: h.name, Quota: name}))
	}
	return until
}
