package headway

import (
	"cmp"
	"runtime"
	"slices"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/cause"
	"github.com/headway/headway/internal/limit"
	"github.com/headway/headway/internal/meter"
	"github.com/headway/headway/internal/moment"
	"github.com/headway/headway/internal/retry"
)

const (
	// forgetAfter is how long what was learned about an idle host or operation is
	// kept. A program with a cluster for each tenant must not grow for ever.
	forgetAfter = 10 * time.Minute
	sweepEvery  = time.Minute
)

// A host is all that the Pacer knows about one server.
type host struct {
	pacer *Pacer
	name  string

	main, critical lane
	queue          admit.Queue[*call]
	ops            map[opKey]*operation
	gates          admit.Registry[gateKey]
	pumps          map[*Ceiling]*pump
	ledger         meter.Ledger
	budget         retry.Budget

	calls     int
	usedAt    time.Time
	rejection cause.Rejection // the latest
	timer     *time.Timer
	timerAt   time.Time
}

// A lane is a pool of seats with the limit that sizes it.
type lane struct {
	seats    admit.Lane
	arrivals int // since the lane filled, or silence last raised its limit
	limit    limit.Controller
	// When a request last arrived, when an answer did, and since when some have lacked a seat.
	arrivedAt, answeredAt, fullAt time.Time
	// The last operation that was rejected, and the wait that the server asked for.
	rejected   *operation
	retryAfter time.Duration
}

func (l *lane) resize() { l.seats.Resize(l.limit.Seats(), l.limit.Spare(), l.limit.Queries()) }

// down reports whether all that is in flight belongs to an operation in an outage.
func (l *lane) down() bool {
	return l.rejected != nil && l.rejected.capacity.Outage() && l.rejected.share.InFlight() == l.seats.InFlight()
}

func (h *host) lanes() [2]*lane { return [...]*lane{&h.critical, &h.main} }

func (p *Pacer) hostLocked(now time.Time, name string) *host {
	h := p.hosts[name]
	if h == nil {
		h = &host{pacer: p, name: name, ops: map[opKey]*operation{}}
		h.main.limit, h.critical.limit = limit.New(now), limit.New(now)
		h.queue.Lanes = [...]*admit.Lane{admit.Critical: &h.critical.seats, admit.Normal: &h.main.seats, admit.Background: &h.main.seats}
		h.applyPolicyLocked(now)
		p.hosts[name] = h
	}
	return h
}

// waiting returns how many requests a lane's limits hold back.
func (h *host) waiting(l *lane) int {
	switch {
	case !l.seats.Wanted():
		return 0
	case l == &h.critical:
		return h.queue.LenOf(admit.Critical)
	default:
		return h.queue.Len() - h.queue.LenOf(admit.Critical)
	}
}

// dispatchLocked seats every waiter that may be sent, and sets the timer for the
// next that may. It follows each change of state.
func (h *host) dispatchLocked(now time.Time) {
	for {
		w, seat, wake := h.queue.Pop(now)
		if w != nil {
			f := w.Value.flow
			if w.Value.seatLocked(now, seat); f.Len() > 0 {
				f.held(now)
			}
			continue
		}
		if h.queue.Len() > 0 && h.noticePausesLocked(now) {
			continue
		}
		for _, l := range h.lanes() {
			wake = moment.Earliest(wake, l.watch(now))
		}
		h.runPumpsLocked()
		h.wakeAtLocked(now, wake)
		return
	}
}

// watch returns when a lane whose waiters lack seats should look for silence, or zero.
func (l *lane) watch(now time.Time) time.Time {
	if !l.seats.Wanted() {
		l.limit.Unwatch()
		l.seats.NewestFirst, l.arrivals, l.fullAt = 0, 0, time.Time{}
		return time.Time{}
	}
	l.fullAt = moment.Earliest(l.fullAt, now)
	return l.limit.Watch(now, l.seats.InFlight())
}

// openLocked raises a lane's limits if the server has gone silent.
func (h *host) openLocked(now time.Time, l *lane, late time.Duration) {
	before := l.seats.Limit
	silence := l.limit.Expire(now, late, l.seats.InFlight())
	stuck := silence && now.Sub(l.answeredAt) >= limit.Stuck && h.widenLocked(l)
	if l.resize(); stuck {
		l.answeredAt = now
	}
	// Those that came later may be calls that the program's own webhook makes.
	if (stuck || l.seats.Limit > before) && l.arrivedAt.After(l.fullAt) {
		l.seats.NewestFirst, l.arrivals = min(l.seats.NewestFirst+l.arrivals, l.seats.InFlight()), 0
		l.seats.FreeSpares()
	}
}

// widenLocked adds a seat to each known capacity, and reports whether there was one.
func (h *host) widenLocked(l *lane) bool {
	found := l.limit.Capacity.Widen(l.seats.InFlight())
	for _, op := range h.ops {
		if op.lane == l && op.share.InFlight() >= op.share.Limit && op.capacity.Widen(op.share.InFlight()) {
			op.share.Limit, found = op.capacity.Seats(), true
		}
	}
	return found
}

func (h *host) wakeAtLocked(now, at time.Time) {
	switch {
	case at.Equal(admit.Never):
		if !h.timerAt.IsZero() {
			h.timer.Stop()
			h.timerAt = time.Time{}
		}
	case h.timer == nil:
		h.timer, h.timerAt = time.AfterFunc(at.Sub(now), h.wake), at
	case h.timerAt.IsZero() || at.Before(h.timerAt):
		h.timer.Reset(at.Sub(now))
		h.timerAt = at
	}
}

func (h *host) wake() {
	runtime.Gosched() // Behind the goroutines that are ready, as a reader of answers would be.
	h.pacer.mu.Lock()
	defer h.pacer.mu.Unlock()
	now := time.Now()
	for _, l := range h.lanes() {
		if l.seats.Wanted() && !h.timerAt.IsZero() {
			h.openLocked(now, l, now.Sub(h.timerAt))
		}
	}
	h.timerAt = time.Time{}
	h.dispatchLocked(now)
}

// drainedAt estimates when the queue will be empty.
func (h *host) drainedAt(now time.Time) time.Time {
	longest := time.Second
	for _, op := range h.ops {
		longest = max(longest, op.backlog())
	}
	return now.Add(longest)
}

// applyPolicyLocked routes every waiting call again, in its order of arrival.
func (h *host) applyPolicyLocked(now time.Time) {
	policy := &h.pacer.policy
	for _, l := range h.lanes() {
		l.limit.Configure(limit.Settings{Max: policy.MaxLimit, Target: policy.DelayTarget})
		l.seats.Max = policy.MaxLimit
		l.resize()
	}
	var waiting []*call
	for _, op := range h.ops {
		clear(op.flows)
		op.eachWaiting(func(c *call) { waiting = append(waiting, c) })
	}
	slices.SortFunc(waiting, func(a, b *call) int { return cmp.Compare(a.waiter.Arrival, b.waiter.Arrival) })
	for _, c := range waiting {
		if c.state == queued {
			c.moveLocked(now, queued) // The wait so far is put down to the old policy.
		}
		c.routeLocked(now)
		c.op.waiting.PushBack(&c.node)
		if c.state == queued {
			c.queueLocked(now, c.attempts > 0)
		}
		c.signal()
	}
	h.dispatchLocked(now)
}

// sweepLocked forgets what has been idle. Requests call it, so that an idle Pacer
// needs no timer.
func (p *Pacer) sweepLocked(now time.Time) {
	if now.Sub(p.sweptAt) < sweepEvery {
		return
	}
	p.sweptAt = now
	for name, h := range p.hosts {
		for key, op := range h.ops {
			if paused, _ := op.meter.Spent(); op.idle() && now.Sub(op.usedAt) > forgetAfter && !paused.After(now) {
				h.ledger.Remove(&op.meter)
				delete(h.ops, key)
			} else if op.idle() {
				clear(op.flows)
			}
		}
		h.sweepGatesLocked(now)
		if h.calls+len(h.ops)+h.gates.Len()+len(h.pumps) == 0 && now.Sub(h.usedAt) > forgetAfter {
			delete(p.hosts, name)
		}
	}
}
