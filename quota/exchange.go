package quota

import (
	"context"
	"time"
)

const (
	// pollEvery bounds how long a process that waits for its slot, or is idle,
	// can be unaware of a pause.
	pollEvery = 250 * time.Millisecond
	// retryEvery keeps a store that is starting from a storm of connections.
	retryEvery = time.Second
)

// run does all the talking to the store, so that nothing else ever waits on a socket.
func (q *Quota) run(ctx context.Context) {
	defer close(q.done)
	defer q.store.disconnect()
	for {
		work, next := q.work, time.After(pollEvery)
		ok := q.exchange(false)
		if !ok {
			work, next = nil, time.After(retryEvery)
			q.store.disconnect()
		}
		select {
		case <-work:
		case <-next:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			if ok {
				q.exchange(true)
			}
			q.fail(errClosed)
			return
		}
	}
}

// exchange makes one round trip, and reports whether the store answered.
func (q *Quota) exchange(leave bool) bool {
	// What is sent is relative to now, so it must not age while we connect.
	err := q.store.connect()
	if err == nil {
		var got reply
		sent := q.compose(leave)
		if got, err = q.store.exchange(sent); err == nil {
			if wasDown := q.accept(sent, got); wasDown {
				q.log.Info("The quota's store is back")
			}
			return true
		}
	}
	if wasDown, sharers := q.fail(err); !wasDown {
		q.log.Error(err, "The quota's store is out of reach; keeping to a local share", "processes", sharers)
	}
	return false
}

func (q *Quota) compose(leave bool) request {
	q.mu.Lock()
	defer q.mu.Unlock()
	r := request{book: q.wanted && !leave, spent: q.spent, leave: leave, pauses: q.pauses.unsent(q.now())}
	// A debit is never sent twice: one that got no answer may have been made.
	q.spent = 0
	return r
}

func (q *Quota) accept(sent request, got reply) (wasDown bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer signal(q.answered)
	now := q.now()
	if wasDown = q.down; wasDown {
		// The others are on their local shares until they too have reconnected. Taking
		// the whole rate now would double the total.
		q.waryTil = now.Add(2 * (retryEvery + q.store.timeout))
	}
	q.down, q.err = false, nil
	wary := now.Before(q.waryTil)
	if !wary || got.members > q.members {
		q.members = got.members
	}
	if sent.book {
		q.wanted, q.slot = false, now.Add(got.wait)
		if wary {
			q.slot = latest(q.slot, q.local.book(now, q.sharersLocked()))
		}
	}
	q.pauses.merge(now, sent.pauses, got.pauses, q.store.timeout)
	return wasDown
}

func (q *Quota) fail(err error) (wasDown bool, sharers int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer signal(q.answered)
	wasDown = q.down
	q.down, q.err, q.wanted = true, err, false
	q.pauses.expire(q.now())
	return wasDown, q.sharersLocked()
}
