package headway

import (
	"context"
	"slices"
	"time"
)

// A SharedQuota is a rate, and a set of pauses, that many processes share. Package
// quota has one. It applies to every request of a Pacer.
//
// Only Wait may block. The other methods are called with the Pacer's lock held.
// Times are on this process's clock.
type SharedQuota interface {
	// Wait blocks until one request may be sent. The Pacer looks at the pauses
	// again afterwards, so Wait is the place to fetch them.
	Wait(ctx context.Context) error
	// Spend records a Critical request, which was sent without waiting.
	Spend()
	// Pause tells the other processes of a pause.
	Pause(key PauseKey, until time.Time)
	// PausedUntil returns the end of the last pause known for key, or zero.
	PausedUntil(key PauseKey) time.Time
}

// A PauseKey names what a shared pause covers: one quota or one operation of a
// host. Only implementations of [SharedQuota] need it.
type PauseKey struct {
	// Host is a [Request.Host].
	Host string
	// Quota is a [Quota.Name], or empty for the pause of an operation.
	Quota string
	// Operation is an operation's name, or empty for the pause of a quota.
	Operation string
}

// WithSharedQuota makes the Pacer share q with other processes.
func WithSharedQuota(q SharedQuota) Option {
	return func(p *Pacer) {
		if q != nil {
			p.shared = sharing{q, &Ceiling{Wait: q.Wait}}
		}
	}
}

type sharing struct {
	quota   SharedQuota
	ceiling *Ceiling
}

func (c *call) addSharedQuotaLocked(f *flow, class Class) {
	switch shared := c.pacer.shared; {
	case shared.quota == nil:
	case class == Critical:
		f.Gates = append(f.Gates, &spendGate{shared.quota})
	default:
		f.Gates = append(f.Gates, pumpGate{c.host.gates.pump(shared.ceiling, "the shared quota"), f})
	}
}

// sharePauseLocked publishes a pause under the quota's name, and under each
// operation that draws on it: a process that just started doesn't know which do.
func (h *host) sharePauseLocked(spent *quota) {
	shared := h.pacer.shared.quota
	if shared == nil {
		return
	}
	shared.Pause(PauseKey{Host: h.name, Quota: spent.name}, spent.until)
	for _, op := range h.ops {
		if slices.Contains(op.quotas.drawsOn, spent) {
			shared.Pause(PauseKey{Host: h.name, Operation: op.name}, spent.until)
		}
	}
}

func (q *opQuotas) sharedPauseLocked() (until time.Time, because string) {
	shared := q.host.pacer.shared.quota
	if shared == nil {
		return time.Time{}, ""
	}
	until = shared.PausedUntil(PauseKey{Host: q.host.name, Operation: q.op.name})
	for _, known := range q.drawsOn {
		if at := shared.PausedUntil(PauseKey{Host: q.host.name, Quota: known.name}); at.After(until) {
			until = at
		}
	}
	return until, "a process that shares its quota was throttled"
}

// spendGate is always open, and charges the shared quota for what passes.
type spendGate struct{ quota SharedQuota }

func (*spendGate) Opens(now time.Time) time.Time { return now }
func (g *spendGate) Pass(time.Time)              { g.quota.Spend() }
func (*spendGate) String() string                { return "the shared quota" }
