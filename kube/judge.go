package kube

import (
	"bytes"
	"net/http"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/retry"
)

// judge says what a response means for load, and whether to send the request again.
// It looks for the server's phrases in the raw body, where they stand unchanged in
// text, JSON, protobuf and CBOR.
func judge(req *http.Request, resp *http.Response, head []byte) headway.Answer {
	if resp.StatusCode == http.StatusUnauthorized {
		// It never met the server's queue, so its speed would pass for the unloaded latency.
		return headway.Answer{Outcome: headway.Deferred}
	}
	if resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode < http.StatusInternalServerError {
		return headway.Answer{Outcome: headway.Served}
	}
	// As in client-go, only an answer with Retry-After is tried again.
	after, asked := retry.After(resp.Header, time.Now())
	answer := headway.Answer{Retry: asked, RetryAfter: after}
	switch {
	case mentions(head, "apiserver is shutting down"):
		answer.Outcome = headway.Deferred
	case resp.StatusCode == http.StatusTooManyRequests:
		answer.Outcome = headway.Rejected
		if mentions(head, "DisruptionBudget", "disruption budget", "admission webhook", "storage is (re)initializing", "limit reached on type") {
			answer.Outcome = headway.Deferred
		}
	default:
		answer.Outcome = headway.Failed
		if mentions(head, "etcdserver: too many requests") {
			answer.Outcome = headway.Rejected
		}
		// The create or patch may have happened.
		answer.Retry = asked && req.Method != http.MethodPost && req.Method != http.MethodPatch
	}
	return answer
}

func mentions(body []byte, phrases ...string) bool {
	for _, phrase := range phrases {
		if bytes.Contains(body, []byte(phrase)) {
			return true
		}
	}
	return false
}
