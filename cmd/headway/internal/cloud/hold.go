package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/english"
	"github.com/headway/headway/internal/observe"
)

const (
	// longestHold stays inside the five minutes that an AWS signature lasts. An
	// earlier throttle would use up the SDK's quota of retries.
	longestHold = 4 * time.Minute
	// longestWriteHold is for a write whose resend we couldn't recognise. It ends
	// before the usual timeouts of 30 s and more.
	longestWriteHold = 25 * time.Second
	// longestGuess bounds a Retry-After that no server asked for. Azure's SDK for Go
	// gives up at one over a minute.
	longestGuess = 30 * time.Second

	// Python gives up at its hundredth "100 Continue". Short gaps at first keep even
	// a client with a short timeout waiting, and longer ones then cover longestHold.
	shortGaps, shortGap = 40, 500 * time.Millisecond
	longGaps, longGap   = 55, 4 * time.Second
)

// A hold tracks whether a call is waiting for us or for the server.
type hold struct {
	mu     sync.Mutex
	sentAt time.Time // of the attempt in flight, or zero
}

func (h *hold) sending()  { h.set(time.Now()) }
func (h *hold) answered() { h.set(time.Time{}) }

func (h *hold) set(sentAt time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sentAt = sentAt
}

// heldSince reports whether the call has waited for us at any time after t.
func (h *hold) heldSince(t time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.sentAt.IsZero() || h.sentAt.After(t)
}

// startHold returns a context that ends when the call must wait no longer. stop must
// be called before the answer is written.
func (c *call) startHold() (waiting context.Context, stop func()) {
	limit := longestHold
	if invocationID(c.req) == "" && !c.api.reads || !c.body.whole() {
		limit = longestWriteHold
	}
	switch {
	case invocationID(c.req) == "":
		waiting, stop = c.proxy.patience.watch(c, limit)
	case skipsInterims(c.req):
		ctx, cancel := context.WithTimeout(c.client, limit)
		stopInterims := c.sendInterims()
		waiting, stop = ctx, func() {
			cancel()
			stopInterims()
		}
	default:
		waiting, stop = context.WithTimeout(c.client, limit)
	}
	c.api.request.Patience = limit
	return waiting, stop
}

// skipsInterims spots botocore, which the aws CLI includes. Go before 1.24 refuses a
// sixth "100 Continue", and other clients are untried.
func skipsInterims(req *http.Request) bool {
	agent := req.UserAgent()
	return (strings.Contains(agent, "Botocore/") || strings.HasPrefix(agent, "aws-cli/")) &&
		req.ProtoAtLeast(1, 1) && req.Header.Get("Expect") == ""
}

// sendInterims restarts the client's read timeout while the call is held. A server
// that is slow to answer still times the client out, as it would without us.
func (c *call) sendInterims() (stop func()) {
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for sent, last := 0, c.arrived.Add(shortGap/10); sent < shortGaps+longGaps; last = time.Now() {
			gap := shortGap
			if sent >= shortGaps {
				gap = longGap
			}
			select {
			case <-stopped:
				return
			case <-time.After(gap):
			}
			if c.hold.heldSince(last) {
				c.interim()
				sent++
			}
		}
	}()
	return func() {
		close(stopped)
		<-done
	}
}

// giveUp returns a throttle for a call that was not served: the server's last, or
// else one like it. err is the Pacer's.
func (c *call) giveUp(err error) *http.Response {
	var (
		wait     time.Duration
		throttle *headway.ThrottleError
	)
	message := fmt.Sprintf("headway: not sent after %v in the queue for a rate limit", english.Brief(time.Since(c.arrived)))
	if errors.As(err, &throttle) {
		wait, message = time.Until(throttle.Until), throttle.Error()
	} else if err != nil {
		c.proxy.usage.outwaited.Add(1)
	}
	if wait <= 0 {
		wait = c.timeToClear()
	}
	if c.resp != nil {
		// The answer may be minutes old, and clients set their clocks by its Date.
		if age := time.Since(c.answeredAt); age > time.Second {
			refreshDate(c.resp.Header, age)
			if c.resp.Header.Get("Retry-After") != "" {
				setRetryAfter(c.resp.Header, wait)
			}
		}
		return c.resp
	}
	return c.api.throttle(c.req, wait, message)
}

// timeToClear estimates when the call's operation is next free: at the end of its
// pause, or else once its queue has been served at the learned rate.
func (c *call) timeToClear() time.Duration {
	d, wait := &c.api.request, time.Second
	name := observe.Name(d.Verb, d.Group, d.Resource, d.Subresource)
	for _, lane := range c.proxy.pacer.Stats().Lanes {
		for _, op := range lane.Operations {
			if lane.Host != d.Host || op.Name != name {
				continue
			}
			wait = max(wait, time.Until(op.PausedUntil))
			for _, q := range op.Quotas {
				if q.PerSecond > 0 {
					wait = max(wait, min(time.Duration(float64(op.Waiting)/q.PerSecond*float64(time.Second)), longestGuess))
				}
			}
		}
	}
	return wait
}

// setRetryAfter rounds up, and to at least a second.
func setRetryAfter(h http.Header, wait time.Duration) {
	h.Set("Retry-After", strconv.Itoa(max(int((wait+time.Second-1)/time.Second), 1)))
}

// refreshDate moves an answer's Date on by its age, so that it stays on the server's clock.
func refreshDate(h http.Header, age time.Duration) {
	if date, err := http.ParseTime(h.Get("Date")); err == nil {
		h.Set("Date", date.Add(age).UTC().Format(http.TimeFormat))
	}
}
