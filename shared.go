package headway

import (
	"context"
	"time"

	"github.com/headway/headway/internal/engine"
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
	// Quota is a [Quota.Name] and any [Request.Scope], or empty for the pause of an operation.
	Quota string
	// Operation is an operation's name and any scope, or empty for the pause of a quota.
	Operation string
}

// WithSharedQuota makes the Pacer share q with other processes.
func WithSharedQuota(q SharedQuota) Option {
	return func(o *options) {
		if q != nil {
			o.Shared = plainQuota{q}
		}
	}
}

// A plainQuota is a SharedQuota with the engine's keys.
type plainQuota struct{ SharedQuota }

func (q plainQuota) Pause(key engine.PauseKey, until time.Time) {
	q.SharedQuota.Pause(PauseKey(key), until)
}

func (q plainQuota) PausedUntil(key engine.PauseKey) time.Time {
	return q.SharedQuota.PausedUntil(PauseKey(key))
}
