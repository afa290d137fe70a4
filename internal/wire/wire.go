// Package wire sends an HTTP request through a Pacer. It holds what the HTTP
// adapters share: replaying bodies, reading error bodies, timeouts that start at
// the first send, and seats that last while a body streams.
package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"syscall"
	"time"

	"github.com/headway/headway"
)

// A Judge says what a response means. head is the start of the body for a status
// of 429 or at least 500, or where [Exchange.Peek] asks for it, and nil otherwise.
// The body still holds all of it.
type Judge func(req *http.Request, resp *http.Response, head []byte) headway.Answer

// An Exchange is one request, and its retries.
type Exchange struct {
	Pacer *headway.Pacer
	Next  http.RoundTripper
	// Judge may be nil. Every response then counts as served, and is left unread.
	Judge   Judge
	Request headway.Request
	// Peek, if set, picks further responses whose body the Judge needs to see.
	Peek func(*http.Response) bool
	// Context, if set, is what the Pacer gets. It must be derived from the request's.
	Context context.Context
	// HoldBody keeps the seat while the body of a successful response streams.
	HoldBody bool
	// HoldUntil, for a body with no end, keeps the seat only until the caller has
	// read each of these phrases.
	HoldUntil []string
	// Hedge, if set, may send a second copy of a request that gets no answer.
	Hedge *Hedge
	// Refresh, if set, returns the request to send after a wait, with fresh credentials.
	Refresh func(*http.Request) *http.Request
}

// A Result is how an Exchange ended.
type Result struct {
	// Response is the server's last answer, if that is the result. Err is then nil,
	// or a *headway.ThrottleError that says why it wasn't tried again.
	Response *http.Response
	Err      error
	// Head is what the Judge saw of the body.
	Head []byte
	// Waited is how long the request was held back.
	Waited time.Duration
	// Ordered says that it was a latest-wins write.
	Ordered bool
}

// Replayable reports whether req can be sent twice.
func Replayable(req *http.Request) bool {
	return req.Body == nil || req.Body == http.NoBody || req.GetBody != nil
}

// Do sends req, which it doesn't modify, and always closes its body. Transport
// errors are returned as they are. Only a refused connection may be retried.
func (e *Exchange) Do(req *http.Request) Result {
	var (
		result Result
		sent   bool
		cancel context.CancelFunc // of the timeout
	)
	ctx := req.Context()
	err := e.Pacer.Do(cmp.Or(e.Context, ctx), e.Request, func(attempt headway.Attempt) headway.Answer {
		discard(result.Response)
		result = Result{Waited: attempt.Waited, Ordered: attempt.Ordered}
		if !sent && !attempt.Deadline.IsZero() {
			ctx, cancel = context.WithDeadline(ctx, attempt.Deadline)
		}
		out, err := prepare(ctx, req, sent)
		sent = true
		if err != nil {
			return headway.Answer{Outcome: headway.Failed, Err: err}
		}
		var resp *http.Response
		if e.Refresh != nil && attempt.Waited > 0 {
			out = e.Refresh(out)
		}
		switch {
		case attempt.Ordered:
			resp, err = sendOrdered(e.Next, out, attempt)
		case e.Hedge != nil && !attempt.Last && Replayable(req):
			resp, err = e.Hedge.send(e.Next, out)
		default:
			resp, err = e.Next.RoundTrip(out)
		}
		if err != nil {
			return headway.Answer{Outcome: headway.Failed, Err: err, Unsent: refused(err) && e.Hedge == nil && Replayable(req)}
		}
		if result.Response = resp; e.Judge == nil {
			return headway.Answer{Outcome: headway.Served}
		}
		if resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode >= http.StatusInternalServerError || e.Peek != nil && e.Peek(resp) {
			result.Head = peek(resp)
		}
		answer := e.Judge(req, resp, result.Head)
		answer.Retry = answer.Retry && Replayable(req)
		switch {
		case answer.Outcome != headway.Served || !streams(resp):
		case len(e.HoldUntil) > 0:
			onPhrases(resp, e.HoldUntil, attempt.Hold())
		case e.HoldBody:
			onEnd(resp, attempt.Hold())
		}
		return answer
	})
	if !sent && req.Body != nil {
		_ = req.Body.Close()
	}

	result.Err = err
	if err != nil && !gaveUp(err) {
		discard(result.Response)
		result.Response = nil
	}
	switch {
	case cancel == nil:
	case result.Response != nil && streams(result.Response):
		onEnd(result.Response, cancel)
	default:
		cancel()
	}
	return result
}

// refused reports whether the server's port was closed, so that nothing was sent.
func refused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

// gaveUp reports whether the server's last answer is the result.
func gaveUp(err error) bool {
	var throttle *headway.ThrottleError
	return errors.As(err, &throttle) && throttle.Attempts > 0 && !errors.Is(err, context.DeadlineExceeded)
}

// prepare returns the request for one attempt. The first costs no copy unless it
// needs another context.
func prepare(ctx context.Context, req *http.Request, again bool) (*http.Request, error) {
	if !again && ctx == req.Context() {
		return req, nil
	}
	out := req.WithContext(ctx)
	if again && req.GetBody != nil {
		body, err := req.GetBody()
		if err != nil {
			return nil, fmt.Errorf("headway: can't rewind the body for a retry: %w", err)
		}
		out.Body = body
	}
	return out, nil
}

// RefusedHeader marks a 429 that Headway made for a request that it never sent.
// Its value is the seconds after which to try again.
const RefusedHeader = "Headway-Refused"
