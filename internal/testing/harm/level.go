package harm

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"
)

// A default priority level has 128 queues, of which each user may join six.
const levelQueues, handSize = 128, 6

// A hand is the queues of one user.
type hand []int

func handOf(user int) hand {
	return rand.New(rand.NewPCG(uint64(user), 0)).Perm(levelQueues)[:handSize]
}

// A level is one priority level of one apiserver.
type level struct {
	queueLength int
	borrows     bool

	mu                  sync.Mutex
	seats, busy, queued int // all in seats
	queues              [levelQueues][]*waiter
	next                int // the queue whose turn it is
	peak                int // the highest demand since the seats were adjusted
	adjusted            time.Time

	drops                        map[int64]int64 // by second
	retryAfter, raised, lastDrop int64           // all in seconds
}

type waiter struct {
	width int
	turn  chan struct{}
}

const adjustEvery = 10 * sec

func newLevel(seats, queueLength int, borrows bool) *level {
	return &level{seats: seats, queueLength: queueLength, borrows: borrows, adjusted: time.Now().Add(-adjustEvery), drops: map[int64]int64{}, retryAfter: 1}
}

// enter takes seats, and reports whether it got them in time.
func (l *level) enter(ctx context.Context, queues hand, width int, patience time.Duration) bool {
	l.mu.Lock()
	l.borrowLocked()
	if l.queued == 0 && l.fitsLocked(width) {
		l.busy += width
		l.mu.Unlock()
		return true
	}
	shortest := slices.MinFunc(queues, func(a, b int) int { return len(l.queues[a]) - len(l.queues[b]) })
	if len(l.queues[shortest]) >= l.queueLength {
		l.mu.Unlock()
		return false
	}
	w := &waiter{width, make(chan struct{})}
	l.queues[shortest], l.queued = append(l.queues[shortest], w), l.queued+width
	l.dispatchLocked()
	l.mu.Unlock()

	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-w.turn:
		return true
	case <-timer.C:
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.queues[shortest], w)
	if i < 0 {
		return true
	}
	l.queues[shortest], l.queued = slices.Delete(l.queues[shortest], i, i+1), l.queued-width
	l.dispatchLocked()
	return false
}

func (l *level) leave(width int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.borrowLocked()
	l.busy -= width
	l.dispatchLocked()
}

func (l *level) resize(seats int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seats = seats
	l.dispatchLocked()
}

func (l *level) fitsLocked(width int) bool { return l.busy == 0 || l.busy+width <= l.seats }

// dispatchLocked serves the queues in turn, for as long as there are seats.
func (l *level) dispatchLocked() {
	for ; l.queued > 0; l.next = (l.next + 1) % levelQueues {
		q := l.queues[l.next]
		if len(q) == 0 {
			continue
		}
		if !l.fitsLocked(q[0].width) {
			return
		}
		l.busy, l.queued, l.queues[l.next] = l.busy+q[0].width, l.queued-q[0].width, q[1:]
		close(q[0].turn)
	}
}

// borrowLocked shares the server's seats among its levels in proportion to their
// demands. The other levels are idle, and count for the seats that they can't lend.
func (l *level) borrowLocked() {
	const serverSeats, otherLevels, least, nominal = 600, 234, 24, 245
	if !l.borrows {
		return
	}
	demand := l.busy + l.queued
	l.peak = max(l.peak, demand)
	elapsed := time.Since(l.adjusted).Truncate(adjustEvery)
	if elapsed == 0 {
		return
	}
	if elapsed > adjustEvery {
		l.peak = demand
	}
	target := max(least, min(l.peak, nominal))
	l.seats, l.peak, l.adjusted = serverSeats*target/(otherLevels+target), demand, l.adjusted.Add(elapsed)
}

// drop rejects a request. Under priority and fairness, Retry-After doubles up to 32 s
// while the level drops three requests a second, and falls by one when it drops few.
func (l *level) drop() *http.Response {
	if l.queueLength == 0 {
		return tooMany()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now().Unix()
	if l.drops[now]++; now != l.lastDrop {
		l.lastDrop = now
		var recent int64
		for s := now - l.retryAfter; s < now; s++ {
			recent += l.drops[s]
		}
		if now-l.raised >= l.retryAfter && recent >= 3*l.retryAfter {
			l.retryAfter, l.raised = min(2*l.retryAfter, 32), now
		} else if recent < l.retryAfter && l.retryAfter > 1 {
			l.retryAfter--
		}
	}
	return rejection(l.retryAfter, tooManyRequests)
}
