package plainhttp

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/internal/reply"
)

// NeedsBody reports whether [API.Judge] needs the start of the response's body.
func NeedsBody(req *http.Request, resp *http.Response) bool {
	return resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusForbidden || isGraphQL(req, resp)
}

// isGraphQL spots an answer that may report a throttle under any status. One that
// streams has another content type.
func isGraphQL(req *http.Request, resp *http.Response) bool {
	if !strings.Contains(req.URL.Path, "graphql") || resp.StatusCode >= http.StatusInternalServerError {
		return false
	}
	kind, _, _ := strings.Cut(strings.ToLower(resp.Header.Get("Content-Type")), ";")
	return kind == "application/json" || kind == "application/graphql-response+json"
}

// Judge says what the response to req, described as d, means for load, and whether
// it is safe to send req again. head is the start of the body where [NeedsBody] asks for it.
func (a *API) Judge(req *http.Request, d *headway.Request, resp *http.Response, head []byte) headway.Answer {
	now := time.Now()
	answer := judge(req, resp, reply.Unpack(resp.Header, head), d.Verb+" "+d.Resource, d.Limit == headway.PerSecond, now)
	a.hosts.review(req, d, resp, &answer, now)
	return answer
}

// judge reads one response by itself. perSecond says that the API counts requests.
func judge(req *http.Request, resp *http.Response, head []byte, operation string, perSecond bool, now time.Time) headway.Answer {
	counts := countsOf(resp.Header)
	answer := headway.Answer{Quotas: quotasOf(counts, resp.Header, now, operation)}
	status := resp.StatusCode
	vendor, throttled := throttleOf(req, resp, head, slices.ContainsFunc(counts, count.empty), now)
	if !throttled && status != http.StatusTooManyRequests && status < http.StatusInternalServerError {
		return answer
	}
	after, asked := reply.Wait(resp.Header, now)
	switch {
	case status < http.StatusInternalServerError:
		if !asked && !slices.ContainsFunc(answer.Quotas, spent) {
			after = cmp.Or(vendor.asked, resetOf(counts, resp.Header, now))
		}
		answer.Outcome, answer.Retry = headway.Rejected, throttled || asked || after > 0 || idempotent(req)
	case status == http.StatusServiceUnavailable && asked:
		answer.Outcome, answer.Retry = headway.Rejected, idempotent(req)
	default: // The work may have been done.
		answer.Outcome, answer.Retry = headway.Failed, asked && idempotent(req)
	}
	answer.RetryAfter, answer.Isolated = after, vendor.isolated
	if answer.Outcome != headway.Rejected || vendor.isolated || pauseSpent(&answer, now) {
		return answer
	}

	// No count explains the rejection, so a pause can cover only its operation.
	answer.RetryAfter = cmp.Or(after, vendor.window)
	if until := now.Add(answer.RetryAfter); answer.RetryAfter > 0 && (perSecond || vendor.window > 0) {
		pause := headway.Quota{Name: operation, Until: until}
		if vendor.window > 0 {
			// It returns all at once, so there is no rate to learn.
			pause.Name, pause.Metered, pause.Resets = "rate limit of "+operation, true, until
		}
		answer.Quotas = append(answer.Quotas, pause)
	}
	return answer
}

func spent(q headway.Quota) bool { return q.Metered && q.Remaining == 0 }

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
