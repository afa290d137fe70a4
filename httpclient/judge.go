package httpclient

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/retry"
)

// judge says what a response means for load, and whether to send the request again.
func judge(req *http.Request, resp *http.Response, head []byte, d *headway.Request) headway.Answer {
	now, status := time.Now(), resp.StatusCode
	operation := d.Verb + " " + d.Resource
	answer := headway.Answer{Quotas: quotasOf(resp.Header, now, operation)}
	if status < http.StatusBadRequest || status == http.StatusNotFound {
		return answer
	}

	var (
		vendor    throttle
		throttled bool // the server says that a rate limit stopped the request
	)
	if status == http.StatusTooManyRequests || status == http.StatusForbidden {
		vendor, throttled = throttleOf(req, resp, head, slices.ContainsFunc(answer.Quotas, spent), now)
	}
	after, asked := retry.After(resp.Header, now)
	switch {
	case throttled || status == http.StatusTooManyRequests:
		answer.Outcome, answer.Retry = headway.Rejected, throttled || asked || idempotent(req)
	case status >= http.StatusInternalServerError:
		// The work may have been done.
		answer.Outcome, answer.Retry = headway.Failed, asked && idempotent(req)
		if status == http.StatusServiceUnavailable && asked {
			answer.Outcome = headway.Rejected
		}
	default:
		return answer
	}
	answer.RetryAfter, answer.Isolated = after, vendor.isolated
	if answer.Outcome != headway.Rejected || vendor.isolated || pauseSpent(&answer, now) {
		return answer
	}

	// No count explains the rejection, so a pause can cover only its operation.
	answer.RetryAfter = cmp.Or(after, vendor.wait)
	if until := now.Add(answer.RetryAfter); answer.RetryAfter > 0 && (d.Counted || vendor.wait > 0) {
		pause := headway.Quota{Name: operation, Until: until}
		if vendor.wait > 0 {
			// It returns all at once, so there is no rate to learn.
			pause.Name, pause.Metered, pause.Resets = "rate limit of "+operation, true, until
		}
		answer.Quotas = append(answer.Quotas, pause)
	}
	return answer
}

func spent(q headway.Quota) bool { return q.Remaining == 0 }

// pauseSpent pauses the quotas that a rejection shows at zero, and reports whether
// there are any. Retry-After overrules their reset times, as the IETF's draft says.
func pauseSpent(answer *headway.Answer, now time.Time) (found bool) {
	asked := answer.RetryAfter
	for i := range answer.Quotas {
		q := &answer.Quotas[i]
		if !spent(*q) {
			continue
		}
		if asked > 0 {
			q.Resets = now.Add(asked)
		}
		q.Until, answer.RetryAfter, found = q.Resets, max(answer.RetryAfter, q.Resets.Sub(now)), true
	}
	return found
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
