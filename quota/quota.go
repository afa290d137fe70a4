// Package quota shares one request rate, and the pauses that a server asks for,
// among processes, through Valkey or Redis.
//
// A process books one slot at a time, on the store's clock, and sleeps until it
// comes. Busy processes therefore take turns, and an idle one leaves its share to
// the others. While the store is out of reach, each keeps to a local share.
package quota

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/headway/headway"
)

var (
	errConnecting = errors.New("quota: the store has not answered yet")
	errClosed     = errors.New("quota: closed")
)

// A Quota is one process's part in a shared quota. Give it to
// [headway.WithSharedQuota]. It is safe for concurrent use, also by several Pacers.
type Quota struct {
	store *store // used only by run
	log   logr.Logger
	now   func() time.Time
	// fewest is Options.Processes.
	fewest int

	turn     chan struct{} // held by the one Wait that may book
	work     chan struct{} // wakes run
	answered chan struct{} // wakes the holder of turn
	stop     context.CancelFunc
	done     chan struct{}

	// mu is taken under the Pacer's lock, so it is never held across I/O.
	mu      sync.Mutex
	err     error
	down    bool
	waryTil time.Time // the local share still applies until then
	members int
	local   share
	wanted  bool
	// slot is booked and not yet used. It outlives a cancelled Wait, or callers
	// with short deadlines would book the quota ever further ahead.
	slot   time.Time
	spent  int // Critical requests that the store hasn't been told of
	pauses pauses
}

var _ headway.SharedQuota = (*Quota)(nil)

// New returns a Quota that connects in the background. It fails only if the
// options make no sense, never because of the store.
func New(options Options) (*Quota, error) { return start(options, time.Now) }

func start(options Options, now func() time.Time) (*Quota, error) {
	options, client, err := options.resolve()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	q := &Quota{
		store:    newStore(options, client, rand.Text()),
		log:      options.Logger.WithValues("quota", options.Name),
		now:      now,
		fewest:   options.Processes,
		turn:     make(chan struct{}, 1),
		work:     make(chan struct{}, 1),
		answered: make(chan struct{}, 1),
		stop:     stop,
		done:     make(chan struct{}),
		err:      errConnecting,
		local:    share{interval: options.interval(), burst: options.Burst},
		pauses:   pauses{},
	}
	go q.run(ctx)
	return q, nil
}

// Wait blocks until one request may be sent. It fails only if ctx ends. When it
// returns, the stored pauses have been read, unless the store is out of reach.
func (q *Quota) Wait(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case q.turn <- struct{}{}:
		defer func() { <-q.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		var due <-chan time.Time
		switch wait, booked := q.take(); {
		case !booked:
			signal(q.work)
		case wait <= 0:
			return nil
		default:
			due = time.After(wait)
		}
		select {
		case <-due:
		case <-q.answered:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// take uses the slot if it has come, and asks for one if there is none.
func (q *Quota) take() (wait time.Duration, booked bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.now()
	if q.slot.IsZero() && q.down {
		q.slot = q.local.book(now, q.sharersLocked())
	}
	if q.wanted = q.slot.IsZero(); q.wanted {
		return 0, false
	}
	if wait = q.slot.Sub(now); wait <= 0 {
		q.slot = time.Time{}
	}
	return wait, true
}

func (q *Quota) sharersLocked() int { return max(q.members, q.fewest) }

// Spend charges the quota for a request that was sent without waiting. It doesn't block.
func (q *Quota) Spend() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if now := q.now(); q.down || now.Before(q.waryTil) {
		q.local.spend(now, q.sharersLocked())
	}
	if !q.down {
		q.spent++
	}
}

// Pause publishes a pause of at most an hour, as soon as the store can be reached.
// It never shortens one, and doesn't block.
func (q *Quota) Pause(key headway.PauseKey, until time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.pauses.add(q.now(), key, until) {
		signal(q.work)
	}
}

// PausedUntil returns the end of the last pause known for key, or zero. It doesn't block.
func (q *Quota) PausedUntil(key headway.PauseKey) time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.pauses[key].until
}

// Err returns why the store is not in use, or nil if it is. It is for a metric or
// a status page: requests go on either way.
func (q *Quota) Err() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.err
}

// Close hands the store what it hasn't been told, if it is within reach, and
// disconnects. Later requests keep to the local share.
func (q *Quota) Close() {
	q.stop()
	<-q.done
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
