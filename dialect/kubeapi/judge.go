package kubeapi

import (
	"bytes"
	"net/http"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/retry"
)

// What etcd says when it sheds load. Neither comes with a Retry-After.
const (
	etcdBusy     = "etcdserver: too many requests"           // in a 500
	etcdThrottle = "etcdserver: throttle: too many requests" // in a 429, on EKS
)

// priorityLevelHeader holds the UID of the request's level in API Priority and Fairness.
const priorityLevelHeader = "X-Kubernetes-PF-PriorityLevel-UID"

// Judge says what a response means for load, and whether to send the request again.
// head is the start of an error's body. It looks for the server's phrases in the raw body, where they stand unchanged in
// text, JSON, protobuf and CBOR.
//
// client-go retries only an answer with Retry-After. We also retry a rejection for
// load that has none, where that is safe: we may have caused it, by sending faster
// than client-go's limiter would have.
func Judge(req *http.Request, resp *http.Response, head []byte) headway.Answer {
	tooMany := resp.StatusCode == http.StatusTooManyRequests
	if resp.StatusCode == http.StatusUnauthorized {
		// It never met the server's queue, so it doesn't show that the server has room.
		return headway.Answer{Outcome: headway.Deferred}
	}
	if !tooMany && resp.StatusCode < http.StatusInternalServerError {
		return headway.Answer{Outcome: headway.Served}
	}
	after, asked := retry.After(resp.Header, time.Now())
	idempotent := req.Method != http.MethodPost && req.Method != http.MethodPatch
	answer := headway.Answer{RetryAfter: after, PriorityLevel: resp.Header.Get(priorityLevelHeader)}
	switch {
	case mentions(head, "apiserver is shutting down", "before all known HTTP paths have been installed"),
		tooMany && mentions(head, "DisruptionBudget", "disruption budget", "admission webhook", "storage is (re)initializing", "limit reached on type"):
		answer.Outcome, answer.Retry = headway.Deferred, asked
	case tooMany:
		// etcd's throttle stored nothing. Of a gateway's bare 429 we can't be sure.
		answer.Outcome, answer.Retry = headway.Rejected, asked || idempotent || mentions(head, etcdThrottle)
	case mentions(head, etcdBusy, etcdThrottle) && !mentions(head, "admission webhook"):
		answer.Outcome, answer.Retry = headway.Rejected, idempotent || asked && !harmfulTwice(req)
	default:
		answer.Outcome, answer.Retry = headway.Failed, asked && !harmfulTwice(req)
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
