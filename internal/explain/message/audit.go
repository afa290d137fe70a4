package message

import (
	"iter"
	"strings"
	"time"
)

// A Request is a finished request in a kube-apiserver audit log.
type Request struct {
	// Event is what the answer means; its Kind is None unless that was a 429.
	Event
	User, Agent string
	// Path has no query.
	Path string
	// Repeatable is set for a read that a cache could have answered.
	Repeatable bool
	// Queued is the time in the server's queue, which it notes only for slow requests.
	Queued time.Duration
}

// IsAudit reports whether a line with [Marks.Audit] is an audit event.
func IsAudit(s string) bool {
	return containsAny(s, "auditID", "audit.k8s.io", "requestReceivedTimestamp")
}

// Requests returns the finished requests in a line: one, or a webhook's batch.
// It picks out fields rather than parsing, so a cut event still counts.
func Requests(s string) iter.Seq[Request] {
	return func(yield func(Request) bool) {
		batch := strings.Contains(s[:min(len(s), 100)], "EventList")
		for s != "" {
			event := s
			s = ""
			if batch {
				rest := after(event, `auditID"`)
				if i := strings.Index(rest, `"auditID"`); i >= 0 {
					event, s = rest[:i], rest[i:]
				}
			}
			if r, ok := request(event); ok && !yield(r) {
				return
			}
		}
	}
}

func request(s string) (Request, bool) {
	// A request is logged once for each stage.
	c := cursor{all: s}
	if stage := value(c.afterKey("stage")); stage == "RequestReceived" || stage == "ResponseStarted" {
		return Request{}, false
	}
	uri := value(c.afterKey("requestURI"))
	if uri == "" {
		return Request{}, false
	}
	t, verb := parseTarget(uri), auditVerb(value(c.afterKey("verb")))
	c.afterKey("user") // not the impersonated one
	r := Request{User: value(c.afterKey("username"))}
	r.Agent, _, _ = strings.Cut(value(c.afterKey("userAgent")), " ")
	r.Path, _, _ = strings.Cut(uri, "?")
	if r.Operation = t.operation(verb); !t.api {
		r.Operation = Operation{Verb: verb, Resource: "other paths"}
	}
	r.Repeatable = (verb == "GET" || verb == "LIST") && t.resource != "" && t.resource != "leases" &&
		(t.subresource == "" || t.subresource == "scale" || t.subresource == "status") &&
		!strings.Contains(t.query, "continue=") && !strings.HasSuffix(t.group, "metrics.k8s.io") && r.User != "system:apiserver"

	status := c.afterKey("responseStatus")
	r.Queued = parseDelay(field(status, "k8s.io/apf-queue-wait"))
	if strings.TrimSuffix(field(status, "code"), ".0") != "429" { // some exports make every number a float
		return r, true
	}
	const longest = 400
	text := afterKey(status, "message") // not field, as it has quotes of its own
	switch text = text[:min(len(text), longest)]; {
	case t.subresource == "eviction" && !strings.Contains(text, "many requests"):
		r.Kind = EvictionBlocked
	case strings.Contains(text, "denied the request"):
		r.Kind = Foreign429
	case strings.Contains(text, "initializing"):
		r.Kind, r.Detail = Rejected, CacheWarming
	default:
		r.Kind, r.Detail = Rejected, Overload
	}
	return r, true
}

func auditVerb(verb string) string {
	switch verb {
	case "get":
		return "GET"
	case "list":
		return "LIST"
	case "watch":
		return "WATCH"
	case "create", "post":
		return "POST"
	case "update", "put":
		return "PUT"
	case "patch":
		return "PATCH"
	case "delete", "deletecollection":
		return "DELETE"
	}
	return ""
}
