package arm

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/internal/reply"
)

// Judge says what the response to the request d means for its quotas. head is the
// start of the body, and is needed only for a 429.
//
// It asks for a retry only after a throttle. Whether to retry a failure, or a 429
// for a locked resource, is up to the client's own settings.
func Judge(d *headway.Request, resp *http.Response, head []byte) headway.Answer {
	now := time.Now()
	quotas := quotasOf(resp.Header, d, now)
	var answer headway.Answer
	if resp.StatusCode >= http.StatusBadRequest { // On a success, Retry-After says when to poll.
		answer.RetryAfter, _ = reply.Wait(resp.Header, now)
	}
	switch status := resp.StatusCode; {
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout:
		answer.Outcome = headway.Failed
	case status == http.StatusTooManyRequests:
		body := parseBody(reply.Unpack(resp.Header, head))
		if strings.HasPrefix(body.code, "RetryableError") { // Another operation has locked the resource.
			answer.Outcome = headway.Deferred
			break
		}
		wait := max(answer.RetryAfter, body.wait(reply.ServerTime(resp.Header, now)))
		return judgeThrottle(d, body, quotas, wait, now)
	}
	answer.Quotas = sharedOnly(quotas)
	return answer
}

// judgeThrottle pauses the quotas that caused a 429. wait is what it asked for, or 0.
func judgeThrottle(d *headway.Request, body errorBody, quotas []headway.Quota, wait time.Duration, now time.Time) headway.Answer {
	spent := spentQuotas(d, body, quotas)
	for _, q := range quotas {
		if wait == 0 && q.Resets.After(now) && slices.Contains(spent, q.Name) {
			wait = q.Resets.Sub(now)
		}
	}
	var until time.Time
	if wait > 0 {
		until = now.Add(wait)
	}
	for _, name := range spent {
		i := slices.IndexFunc(quotas, func(q headway.Quota) bool { return q.Name == name })
		if i < 0 {
			i, quotas = len(quotas), append(quotas, headway.Quota{Name: name})
		}
		quotas[i].Until, quotas[i].Limit = until, body.allowed
	}
	return headway.Answer{
		Outcome: headway.Rejected, Retry: true, RetryAfter: wait, Quotas: sharedOnly(quotas),
		// One VM's own bucket says nothing about the others.
		Isolated: !slices.ContainsFunc(spent, func(name string) bool { return !perResource(name) }),
	}
}

// spentQuotas names the quotas that caused a 429, by the best evidence that it has.
func spentQuotas(d *headway.Request, body errorBody, quotas []headway.Quota) []string {
	if body.group != "" {
		return []string{body.group}
	}
	var providers, managers []string
	for _, q := range quotas {
		switch {
		case q.Remaining >= max(q.Charge, 1) || alwaysZero(q.Name):
		case q.Charge > 0:
			providers = append(providers, q.Name)
		default:
			managers = append(managers, q.Name)
		}
	}
	switch {
	case len(providers) > 0: // The request reached its provider, so Resource Manager let it by.
		return providers
	case len(managers) > 0:
		return managers
	default:
		return []string{strings.TrimSuffix(d.Verb+" "+d.Group+"/"+d.Resource+"/"+d.Subresource, "/")}
	}
}

// ErrorCode returns the code in the body of an error, or "". Unlike Azure's SDKs,
// it also reads a body that has no "error" envelope, or is JSON inside a string.
func ErrorCode(head []byte) string { return parseBody(head).code }

// Throttle returns Resource Manager's own kind of 429, for a request that was held
// back and never sent. It asks the client to come back after wait.
func Throttle(req *http.Request, wait time.Duration, message string) *http.Response {
	quoted, _ := json.Marshal(message) // A string always marshals.
	body := fmt.Sprintf(`{"error":{"code":"TooManyRequests","message":%s}}`, quoted)
	return reply.Throttle(req, http.StatusTooManyRequests, wait, "application/json", body)
}
