package httpclient

import (
	"net/http"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/retry"
)

// judge says what a response means for load, and whether to send the request again.
func judge(req *http.Request, resp *http.Response, d *headway.Request) headway.Answer {
	status := resp.StatusCode
	if status < http.StatusBadRequest || status == http.StatusNotFound {
		return headway.Answer{Outcome: headway.Served}
	}
	if status != http.StatusTooManyRequests && status < http.StatusInternalServerError {
		if d.Read != "" {
			// A read that was refused must not count as one that found nothing.
			return headway.Answer{Outcome: headway.Deferred}
		}
		return headway.Answer{Outcome: headway.Served}
	}

	now := time.Now()
	after, asked := retry.After(resp.Header, now)
	// After a 5xx the work may have been done.
	answer := headway.Answer{Outcome: headway.Failed, Retry: asked && idempotent(req), RetryAfter: after}
	switch {
	case status == http.StatusTooManyRequests:
		answer.Outcome, answer.Retry = headway.Rejected, asked || idempotent(req)
	case status == http.StatusServiceUnavailable && asked:
		answer.Outcome = headway.Rejected
	}
	if d.Counted && answer.Outcome == headway.Rejected && after > 0 {
		answer.Quotas = []headway.Quota{{Name: d.Verb + " " + d.Resource, Until: now.Add(after)}}
	}
	return answer
}

// idempotent reports whether doing req twice is the same as doing it once. The
// two headers are those that net/http knows.
func idempotent(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	_, keyed := req.Header["Idempotency-Key"]
	_, xKeyed := req.Header["X-Idempotency-Key"]
	return keyed || xKeyed
}
