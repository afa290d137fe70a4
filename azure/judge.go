package azure

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/arm"
)

// errUnserved tells the Pacer of a response that did not do what was asked. The
// caller gets the response itself.
var errUnserved = errors.New("the request was not served")

// maxHead is how much of an error's body is judged.
const maxHead = 64 << 10

// judge adds the SDK's retry options to what the dialect makes of the last attempt.
func (e *exchange) judge() headway.Answer {
	var (
		answer headway.Answer
		body   []byte
	)
	throttled := e.resp != nil && e.resp.StatusCode == http.StatusTooManyRequests
	if throttled {
		e.err, body = nil, head(e.resp)
	}
	if e.resp != nil {
		answer = arm.Judge(&e.described, e.resp, body)
	}
	answer.Endurance = endurance(&e.retry, answer.RetryAfter)
	if answer.Outcome == headway.Rejected {
		answer.Retry, answer.Err = e.retry.MaxRetries >= 0, responseError(e.resp, arm.ErrorCode(body))
		return answer
	}
	if e.err != nil || e.resp == nil {
		answer.Outcome = headway.Failed
	}
	asked := answer.RetryAfter
	if answer.RetryAfter = 0; throttled || e.wantsRetry(answer.Outcome == headway.Failed) {
		answer.RetryAfter, answer.Retry = e.nextTry(asked)
		// nextTry counts the attempts, and the Pacer's default must not end them sooner.
		if e.retry.MaxRetries > defaultMaxRetries {
			answer.Endurance = headway.Endless
		}
	}
	if answer.Retry && answer.Outcome == headway.Served {
		answer.Outcome = headway.Deferred
	}
	if answer.Outcome != headway.Served {
		answer.Err = cmp.Or(e.err, errUnserved)
	}
	return answer
}

// wantsRetry decides as the SDK's retry policy would.
func (e *exchange) wantsRetry(failed bool) bool {
	var final interface{ NonRetriable() }
	switch {
	case e.req.Raw().Context().Err() != nil || errors.As(e.err, &final):
		return false
	case e.retry.ShouldRetry != nil:
		return e.retry.ShouldRetry(e.resp, e.err)
	case e.err != nil:
		return true
	case e.retry.StatusCodes != nil:
		return runtime.HasStatusCode(e.resp, e.retry.StatusCodes...)
	default:
		return failed && runtime.HasStatusCode(e.resp, http.StatusRequestTimeout, http.StatusInternalServerError,
			http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout)
	}
}

// nextTry counts a failure, and returns the wait that the SDK's options give it. asked
// is the wait that the server asked for, or 0.
func (e *exchange) nextTry(asked time.Duration) (wait time.Duration, ok bool) {
	e.failures++
	switch {
	case e.failures > cmp.Or(e.retry.MaxRetries, defaultMaxRetries):
		return 0, false
	case asked > 0:
		return asked, asked <= longestDelay(&e.retry)
	default:
		return time.Duration(max(delay(&e.retry, e.failures)*lessJitter, 1)), true
	}
}

// head returns the start of a body, which the SDK has downloaded. The caller
// still gets all of it.
func head(resp *http.Response) []byte {
	body, _ := runtime.Payload(resp) // A body that broke off says nothing.
	return body[:min(len(body), maxHead)]
}
