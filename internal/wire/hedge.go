package wire

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// A request gets its second copy after a quarter of its time, but no sooner than
	// minHedge. One with no deadline gets it after maxHedge.
	minHedge, maxHedge = time.Second, 2500 * time.Millisecond
)

// A Hedge sends a second copy of a request that gets no answer, and takes the first
// success. The first copy isn't cancelled, so a server that is only slow loses nothing.
// Only requests that are safe to send twice may use it. The zero value is ready.
type Hedge struct {
	// busy allows one second copy at a time, so that a slow server's load isn't doubled.
	busy atomic.Bool
}

// A sending is one copy of a request on its way.
type sending struct {
	replies chan reply
	cancel  context.CancelFunc
}

func start(next http.RoundTripper, req *http.Request) *sending {
	ctx, cancel := context.WithCancel(req.Context())
	s := &sending{make(chan reply, 1), cancel}
	go func() {
		resp, err := next.RoundTrip(req.WithContext(ctx)) //nolint:bodyclose // take or drop closes it.
		s.replies <- reply{resp, err}
	}()
	return s
}

// take returns r, which is this copy's reply, to the caller.
func (s *sending) take(r reply) (*http.Response, error) {
	if r.err == nil && streams(r.resp) {
		onEnd(r.resp, s.cancel)
	} else {
		s.cancel()
	}
	return r.resp, r.err
}

// drop ends a copy whose reply hasn't been received.
func (s *sending) drop() {
	s.cancel()
	go func() { discard((<-s.replies).resp) }()
}

func (h *Hedge) send(next http.RoundTripper, req *http.Request) (*http.Response, error) {
	after := maxHedge
	// lastCall is when the second copy's refusal is returned, if the first has no answer.
	// It is usually a conflict with the first, and leaves time to read and write again.
	var lastCall <-chan time.Time
	if deadline, ok := req.Context().Deadline(); ok {
		whole := time.Until(deadline)
		after, lastCall = min(max(whole/4, minHedge), maxHedge), time.After(whole*3/4)
	}
	first := start(next, req)
	select {
	case r := <-first.replies:
		return first.take(r)
	case <-time.After(after):
	}
	again, err := prepare(req.Context(), req, true)
	if err != nil || !h.busy.CompareAndSwap(false, true) {
		return first.take(<-first.replies)
	}
	defer h.busy.Store(false)

	second := start(next, again)
	var hedged reply
	select {
	case r := <-first.replies:
		if r.err == nil && r.resp.StatusCode == http.StatusConflict {
			return secondOr(second, first, r, lastCall)
		}
		second.drop()
		return first.take(r)
	case hedged = <-second.replies:
	}
	switch {
	case succeeded(hedged):
		first.drop()
		return second.take(hedged)
	case hedged.err != nil:
		lastCall = nil
	}
	select {
	case r := <-first.replies:
		discard(hedged.resp)
		second.cancel()
		return first.take(r)
	case <-lastCall:
		first.drop()
		return second.take(hedged)
	}
}

// secondOr follows a conflict of the first copy, which may have lost to the second.
func secondOr(second, first *sending, conflict reply, lastCall <-chan time.Time) (*http.Response, error) {
	select {
	case r := <-second.replies:
		if succeeded(r) {
			discard(conflict.resp)
			first.cancel()
			return second.take(r)
		}
		discard(r.resp)
		second.cancel()
	case <-lastCall:
		second.drop()
	}
	return first.take(conflict)
}

func succeeded(r reply) bool { return r.err == nil && r.resp.StatusCode < http.StatusMultipleChoices }
