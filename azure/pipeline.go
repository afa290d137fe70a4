package azure

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/arm"
	"github.com/headway/headway/headwayenv"
)

// pacing is the policy above the SDK's retries. From there a request's wait comes
// before its TryTimeout starts and before its token is fetched.
type pacing struct {
	headwayenv.Setup // In shadow mode an observer stands in its place.
	retry            policy.RetryOptions
	retryKey         any // of a call's own options in its context
	pauses           longPauses
}

func (p *pacing) Do(req *policy.Request) (*http.Response, error) {
	described, ok := arm.Describe(req.Raw())
	if !ok {
		return req.Next()
	}
	if body := req.Body(); body != nil {
		defer body.Close()
	}
	e := p.newExchange(req, described)
	return e.result(p.Pacer.Do(req.Raw().Context(), e.described, e.send))
}

func (p *pacing) newExchange(req *policy.Request, described headway.Request) *exchange {
	e := &exchange{req: req, described: described, retry: p.retry, pauses: &p.pauses}
	if own, ok := req.Raw().Context().Value(p.retryKey).(policy.RetryOptions); ok {
		e.retry = own
	}
	e.described.Patience = max(longestDelay(&e.retry), defaultMaxRetryDelay)
	e.described.Scope = p.pauses.scope(&e.described)
	return e
}

// An exchange is one call and its attempts.
type exchange struct {
	req       *policy.Request
	described headway.Request
	retry     policy.RetryOptions
	pauses    *longPauses
	failures  int32 // attempts that count against retry.MaxRetries

	// Of the last attempt:
	resp   *http.Response
	err    error
	caught *http.Response // a 429, which the policies above the catcher may drop
	answer headway.Answer
}

func (e *exchange) send(headway.Attempt) headway.Answer {
	runtime.Drain(e.resp)
	e.caught = nil
	e.resp, e.err = e.next()
	if e.caught != nil {
		e.resp = e.caught
	}
	if e.answer = e.judge(); e.resp != nil && e.resp.Request != nil {
		e.pauses.review(&e.described, e.resp.Request, &e.answer)
	}
	return e.answer
}

func (e *exchange) next() (*http.Response, error) {
	// The SDK's retry policy tries once, so that only the Pacer retries.
	ctx := policy.WithRetryOptions(e.req.Raw().Context(), policy.RetryOptions{MaxRetries: -1, TryTimeout: e.retry.TryTimeout})
	try := e.req.Clone(context.WithValue(ctx, exchangeKey{}, e))
	if body := e.req.Body(); body != nil {
		// The SDK closes the body after what it takes for the last attempt.
		if err := try.SetBody(streaming.NopCloser(body), try.Raw().Header.Get("Content-Type")); err != nil {
			return nil, err
		}
	}
	return try.Next()
}

// result turns the Pacer's verdict into what the SDK expects.
func (e *exchange) result(err error) (*http.Response, error) {
	var throttle *headway.ThrottleError
	switch {
	case err == nil:
		return e.resp, nil
	case errors.Is(err, e.answer.Err) && e.answer.Outcome != headway.Rejected:
		return e.resp, e.err
	case !errors.As(err, &throttle):
		runtime.Drain(e.resp)
		return nil, err
	case throttle.Attempts == 0:
		e.resp = arm.Throttle(e.req.Raw(), time.Until(throttle.Until), throttle.Error())
		err = &refusedError{throttle, responseError(e.resp, refusalCode)}
	}
	if pollsLocation(e.req.Raw().URL) {
		return e.resp, nil
	}
	return e.resp, err
}

// pollsLocation spots the poll of a Location header. The SDK's poller outlasts a
// 429 there, but would end at an error.
func pollsLocation(u *url.URL) bool {
	return u.Query().Get("monitor") == "true" || strings.Contains(strings.ToLower(u.Path), "operationresults/")
}

type exchangeKey struct{}

var errCaught = errors.New("headway: Azure answered 429 Too Many Requests")

// catcher is the policy next to the wire. It passes a 429 up with an error, which
// makes cloud-provider-azure's throttling policy stand aside. That would otherwise
// stop all of the client's reads, or all of its writes.
type catcher struct{}

func (catcher) Do(req *policy.Request) (*http.Response, error) {
	resp, err := req.Next()
	e, paced := req.Raw().Context().Value(exchangeKey{}).(*exchange)
	if !paced || resp == nil || resp.StatusCode != http.StatusTooManyRequests {
		return resp, err
	}
	if req.Raw().URL.Path != e.req.Raw().URL.Path {
		return resp, err // A credential with the same options is fetching our token.
	}
	if err != nil {
		// The body broke off, and the SDK has dropped it. The status stands.
		resp.Body = io.NopCloser(http.NoBody)
	}
	e.caught = resp
	return resp, errCaught
}
