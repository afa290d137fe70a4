package plainhttp

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/dialect/internal/reply"
)

// A throttle is a rate limit that an API reports in its own way. The request was
// not carried out.
type throttle struct {
	// asked is the wait that the body asks for, or 0.
	asked time.Duration
	// window is the time until a quota returns all at once, if no header says. It is 0 if unknown.
	window time.Duration
	// isolated says that the limit is one object's.
	isolated bool
}

// An errorBody holds the fields in which APIs report a rate limit.
type errorBody struct {
	Message string   // GitHub
	Error   struct { // Google
		Message string
		Errors  []googleReason
		Details []googleReason
	}
	// GraphQL
	Data   json.RawMessage
	Errors []struct {
		Type, Message string
		Extensions    struct{ Code string }
	}
	// Waits
	Seconds      json.Number `json:"retry_after"`
	Milliseconds json.Number `json:"retry_after_ms"`
	Parameters   struct {
		Seconds json.Number `json:"retry_after"`
	}
}

type googleReason struct{ Reason, RetryDelay string }

// throttleOf looks for a rate limit in a response. empty says that its headers show
// a quota at zero.
func throttleOf(req *http.Request, resp *http.Response, head []byte, empty bool, now time.Time) (throttle, bool) {
	refused := resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusForbidden
	if !refused && !isGraphQL(req, resp) {
		return throttle{}, false
	}
	var body errorBody
	_ = json.Unmarshal(head, &body) // A field of the wrong type doesn't hide the others.
	if t, ok := graphQLThrottle(body); ok || !refused {
		return t, ok
	}
	if t, ok := googleThrottle(body, req.URL.Path, reply.ServerTime(resp.Header, now)); ok {
		return t, true
	}
	message := strings.ToLower(body.Message)
	if t, ok := gitHubThrottle(message); ok {
		return t, true
	}
	if resp.StatusCode == http.StatusTooManyRequests {
		return throttle{asked: body.wait()}, empty
	}
	if message != "" && !strings.Contains(message, "limit") {
		return throttle{}, false // It gives another reason, and only happens to be the quota's last.
	}
	_, asked := reply.Wait(resp.Header, now)
	return throttle{}, empty || asked && (resp.Header.Get("X-Github-Request-Id") != "" || len(countsOf(resp.Header)) > 0)
}

func (b errorBody) wait() time.Duration {
	if wait, _ := reply.Span(b.Milliseconds.String(), time.Millisecond); wait > 0 {
		return wait
	}
	wait, _ := reply.Span(cmp.Or(b.Seconds, b.Parameters.Seconds).String(), time.Second)
	return wait
}

// gitHubThrottle knows GitHub's messages, in lower case. It asks for a minute's wait
// where it sends no time. See "Rate limits for the REST API" at docs.github.com.
func gitHubThrottle(message string) (throttle, bool) {
	for _, phrase := range []string{"secondary rate limit", "api rate limit exceeded", "api rate limit already exceeded", "abuse detection"} {
		if strings.Contains(message, phrase) {
			return throttle{window: time.Minute}, true
		}
	}
	return throttle{}, false
}

// graphQLThrottle finds a rate limit among the errors of an answer that has no
// data. With any data, a part of a mutation may have run, and must not run twice.
func graphQLThrottle(body errorBody) (throttle, bool) {
	if len(body.Data) > 0 && string(body.Data) != "null" {
		return throttle{}, false
	}
	for _, e := range body.Errors {
		if t, ok := gitHubThrottle(strings.ToLower(e.Message)); ok {
			return t, true
		}
		switch cmp.Or(e.Type, e.Extensions.Code) {
		case "RATE_LIMITED", "RATE_LIMIT", "RATELIMITED", "THROTTLED":
			return throttle{}, true
		}
	}
	return gitHubThrottle(strings.ToLower(body.Message))
}

// googleThrottle knows the errors of Google's APIs. A spent allocation, such as of
// CPUs, has another reason, and waiting doesn't help it.
func googleThrottle(body errorBody, path string, now time.Time) (t throttle, ok bool) {
	reasons := slices.Concat(body.Error.Errors, body.Error.Details)
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(reasons, func(r googleReason) bool { return slices.Contains(wanted, r.Reason) })
	}
	message := strings.ToLower(body.Error.Message)
	if !has("rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED") || strings.Contains(message, "per day") {
		return t, false
	}
	for _, r := range reasons {
		delay, _ := time.ParseDuration(r.RetryDelay)
		t.window = max(t.window, min(delay, reply.MaxWait))
	}
	switch {
	case has("RESOURCE_OPERATION_RATE_EXCEEDED") || strings.Contains(message, "exceeded for resource") ||
		strings.Contains(message, "object mutation"):
		t.isolated = true
	case strings.Contains(message, "per minute") || strings.HasPrefix(path, "/compute/") || strings.Contains(path, "/zones/"):
		// These refill as each minute of Google's clock starts. See "Compute Engine
		// rate quotas" at cloud.google.com/compute/api-quota.
		t.window = cmp.Or(t.window, now.Truncate(time.Minute).Add(time.Minute).Sub(now))
	}
	return t, true
}
