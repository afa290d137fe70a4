package engine

import (
	"context"
	"time"

	"github.com/headway/headway/internal/observe"
)

// maxHold is how long a streaming body keeps its seat. A forgotten one must not keep it for ever.
const maxHold = 5 * time.Second

// Do calls send when req may be sent, and again for each retry. It returns the last
// answer's error, a [*Refusal], or an error that says who stopped the call.
func (e *Engine) Do(ctx context.Context, req *Request, send func(Attempt) Answer) error {
	if e.onRequest != nil {
		e.onRequest()
	}
	c := newCall(ctx, req, e.options.Tracer != nil)
	if c.choices.Stack == nil {
		c.choices.Stack = e.stacks.Capture()
	}
	defer e.leave(c)
	e.enter(c)
	for {
		e.await(c)
		e.reportWait(c)
		if c.state == over {
			return c.err
		}
		e.settle(c, send(c.attempt()))
	}
}

// enter seats the call, queues it or refuses it.
func (e *Engine) enter(c *call) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	e.sweep(now)
	e.arrivals++
	c.arrive(now, e.arrivals, e.hostOf(now, &c.req))
	h := c.host
	h.route(now, c)
	c.op.arrived(now, c)
	e.note(now, c, observe.Event{Kind: observe.Arrived})

	switch {
	case c.ctx.Err() != nil:
		h.finish(now, c, endedBefore(c.ctx))
	case c.req.Shadow:
		h.sendInShadow(now, c)
	case h.refuseEarly(now, c):
	default:
		h.place(now, c)
		if e.waiting > int(e.policy.MaxQueue) && c.waits() {
			e.shed(now, c)
		}
	}
}

// await blocks until the call is seated or over.
func (e *Engine) await(c *call) {
	var timer *time.Timer
	for !c.ready.Load() {
		var alarm <-chan time.Time
		if at := e.review(c); !at.IsZero() {
			if timer == nil {
				timer = time.NewTimer(time.Until(at))
				defer timer.Stop()
			} else {
				timer.Reset(time.Until(at))
			}
			alarm = timer.C
		}
		if c.ready.Load() {
			return
		}
		select {
		case <-c.wake:
		case <-alarm:
		case <-c.ctx.Done():
		}
	}
}

// review acts on whatever has come due for a waiting call. It returns when the next
// thing will, or zero.
func (e *Engine) review(c *call) time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !c.waits() {
		return time.Time{}
	}
	h, now := c.host, time.Now()
	giveUp, changed := c.giveUpAt(now), true
	switch {
	case c.ctx.Err() != nil:
		h.finish(now, c, stoppedError(now, c))
	case !giveUp.IsZero() && !now.Before(giveUp):
		h.refuse(now, c, ErrMaxWait, "its time to retry ran out")
	case c.state == resting && now.Before(c.restUntil):
		return earlier(c.restUntil, giveUp)
	case c.state == resting:
		if !h.refuseEarly(now, c) {
			// While nothing gets through, a retry goes to the back. Otherwise the oldest
			// calls would spend all their attempts on finding that out.
			h.enqueue(now, c, !c.op.streak.Stalled())
		}
	default:
		changed = false
	}
	next, moved := h.mindDeadline(now, c)
	if changed || moved {
		h.dispatch(now)
	}
	return earlier(giveUp, next)
}

// settle learns from an answer, and then ends the call or schedules its retry.
func (e *Engine) settle(c *call, answer Answer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	h, now := c.host, time.Now()
	c.answered(&answer)
	h.learn(now, c, &answer)
	if c.held && !c.released {
		c.holdTimer = time.AfterFunc(maxHold, func() { e.expireHold(c) })
	} else {
		h.unseat(c)
	}
	h.retryOrFinish(now, c)
	h.dispatch(now)
	c.flow.noteObstacle(now)
}

// leave frees the seat of a send that panicked, and writes the log's lines.
func (e *Engine) leave(c *call) {
	if c.state == seated {
		e.settle(c, Answer{Outcome: Failed})
	}
	e.writeLines(&c.req)
}

func (e *Engine) expireHold(c *call) {
	e.mu.Lock()
	defer e.mu.Unlock()
	c.host.unseat(c)
	c.host.dispatch(time.Now())
}

// release ends a Hold. It may come before send has returned.
func (e *Engine) release(c *call) {
	e.mu.Lock()
	defer e.mu.Unlock()
	again := c.released
	c.released = true
	if again || c.state != over {
		return
	}
	if c.holdTimer != nil {
		c.holdTimer.Stop()
	}
	now := time.Now()
	c.host.close(now, c)
	c.host.dispatch(now)
}
