package engine

import (
	"runtime"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/meter"
	"github.com/headway/headway/internal/observe"
	"github.com/headway/headway/internal/retry"
)

type hostKey struct{ name, user string }

// A host is one server as one user sees it. Servers queue and reject by user, so each
// has a queue and limits of its own.
type host struct {
	engine *Engine
	server *server
	name   string

	main, critical lane
	queue          admit.Queue[*call]
	ops            map[opKey]*operation
	feeds          map[*Ceiling]*feed
	ledger         meter.Ledger
	budget         retry.Budget

	calls     int
	usedAt    time.Time
	servedAt  time.Time
	rejection observe.Rejection // the latest
	backlog   admit.Node[*host] // in server.backlogs
	timer     *time.Timer
	timerAt   time.Time
}

// A server is what its users share: the gates of rules and ceilings.
type server struct {
	gates admit.Registry[gateKey]
	// backlogs holds the hosts that have waiters, in the order in which they get a
	// place under a cap. capFreed says that there is such a place.
	backlogs admit.List[*host]
	capFreed bool
}

func (e *Engine) hostOf(now time.Time, req *Request) *host {
	key := hostKey{req.Host, req.User}
	if h := e.hosts[key]; h != nil {
		return h
	}
	if e.servers[req.Host] == nil {
		e.servers[req.Host] = new(server)
	}
	h := &host{engine: e, server: e.servers[req.Host], name: req.Host, ops: map[opKey]*operation{}}
	h.backlog.Value = h
	h.main.init(now, h)
	h.critical.init(now, h)
	h.queue.Lanes = [...]*admit.Lane{admit.Critical: &h.critical.seats, admit.Normal: &h.main.seats, admit.Background: &h.main.seats}
	e.hosts[key] = h
	return h
}

func (h *host) lanes() [2]*lane { return [...]*lane{&h.critical, &h.main} }

// place seats a new call if nothing is ahead of it, and otherwise makes it wait.
func (h *host) place(now time.Time, c *call) {
	switch {
	case h.joinWrites(now, c):
	case h.queue.Len() == 0 && !c.flow.held(now):
		h.seat(now, c, h.queue.Take(now, &c.flow.Flow))
		return
	default:
		h.enqueue(now, c, c.req.Turn == Resent)
	}
	h.dispatch(now)
}

// sendInShadow seats a call whatever would have held it.
func (h *host) sendInShadow(now time.Time, c *call) {
	if c.flow.held(now) {
		h.engine.note(now, c, observe.Event{Kind: observe.WouldQueue, Cause: causeOf(now, c, c.flow.heldBy)})
	}
	h.seat(now, c, h.queue.Take(now, &c.flow.Flow))
}

// enqueue puts a call in the queue: at its old place if it returns.
func (h *host) enqueue(now time.Time, c *call, returns bool) {
	h.move(now, c, queued)
	switch {
	case returns || c.waiter.Urgency != admit.Ordinary:
		h.queue.Return(&c.flow.Flow, &c.waiter)
	case c.critical():
		h.queue.Push(&c.flow.Flow, &c.waiter, c.req.Namespace+"/"+c.req.Name)
	default:
		h.queue.Push(&c.flow.Flow, &c.waiter, "")
	}
	c.flow.noteObstacle(now)
}

func (h *host) seat(now time.Time, c *call, seat admit.Seat[*call]) {
	h.move(now, c, seated)
	c.seat, c.ticket = seat, c.op.ticket(now)
	c.attempts++
	kind := observe.Resent
	if c.attempts == 1 {
		c.firstSent, kind = c.moved, observe.Sent
	}
	h.engine.note(now, c, observe.Event{Kind: kind})
	c.ready.Store(true)
	c.signal()
}

func (h *host) unseat(c *call) {
	if h.queue.Release(&c.seat) {
		h.server.capFreed = true
	}
}

// finish ends the call with err.
func (h *host) finish(now time.Time, c *call, err error) {
	h.move(now, c, over)
	c.err = err
	h.engine.noteEnd(now, c)
	if !c.held || c.released {
		h.close(now, c)
	}
	c.ready.Store(true)
	c.signal()
}

// close gives up all that the call holds.
func (h *host) close(now time.Time, c *call) {
	h.unseat(c)
	h.leaveWrites(now, c)
	h.calls--
	h.usedAt = now
}

// move is the one place where a call changes state.
func (h *host) move(now time.Time, c *call, to state) {
	waited, before := c.waits(), c.moved
	c.moved = now.Sub(c.arrived)
	if waited {
		c.waited += c.moved - before
		h.engine.note(now, c, observe.Event{Kind: observe.Held, Waited: c.moved - before, Cause: causeOf(now, c, c.flow.heldBy)})
		h.queue.Remove(&c.waiter)
		if c.rest != nil {
			c.backingOff.Unlink()
		}
	}
	c.state = to
	switch {
	case c.waits() && !waited:
		h.engine.waiting++
		c.op.waiting.PushBack(&c.node)
		c.ready.Store(false)
		if c.wake == nil {
			c.wake = make(chan struct{}, 1)
		}
	case !c.waits() && waited:
		h.engine.waiting--
		c.node.Unlink()
	}
}

// dispatch follows each change of state. A place under a cap goes first to the other
// users that wait, so that one's backlog can't keep it.
func (h *host) dispatch(now time.Time) {
	if s := h.server; s.capFreed {
		s.capFreed = false
		h.backlog.Unlink()
		for n, left := s.backlogs.Front(), s.backlogs.Len(); left > 0; left-- {
			other := n.Value
			n = n.Next()
			other.seatWaiters(now)
		}
	}
	h.seatWaiters(now)
}

// seatWaiters seats every waiter that may be sent, and sets the timer for the next that may.
func (h *host) seatWaiters(now time.Time) {
	for {
		w, seat, wake := h.queue.Pop(now)
		if w != nil {
			h.seat(now, w.Value, seat)
			w.Value.flow.noteObstacle(now)
			h.backlog.Unlink()
			continue
		}
		if h.queue.Len() > 0 && h.noticePauses(now) {
			continue
		}
		if h.queue.Len() == 0 {
			h.backlog.Unlink()
		} else if !h.backlog.Linked() {
			h.server.backlogs.PushBack(&h.backlog)
		}
		for _, l := range h.lanes() {
			wake = earlier(wake, l.watch(now))
		}
		h.runFeeds()
		h.wakeAt(now, wake)
		return
	}
}

func (h *host) wakeAt(now, at time.Time) {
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
	h.engine.mu.Lock()
	defer h.engine.mu.Unlock()
	now := time.Now()
	for _, l := range h.lanes() {
		l.timer(now)
	}
	h.timerAt = time.Time{}
	h.dispatch(now)
}
