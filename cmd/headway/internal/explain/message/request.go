package message

import (
	"strings"
	"time"
	"unsafe"
)

// A Request is a finished request in the apiserver's audit log or access log.
type Request struct {
	// Event is what the answer means. Its Kind is None unless that was a 429 or
	// a 504, and Cut is set if the record stops short of the answer.
	Event
	// User is the client's address in an access log, which has no user.
	User, Agent string
	// Path has no query. It is empty if the record is cut before it.
	Path string
	// Level is the priority level, which only the access log gives.
	Level string
	// Repeatable is set for a read that a cache could have answered.
	Repeatable bool
	// Queued is the time in the server's queue, which it notes only for slow requests.
	Queued time.Duration
	// Received is the text from the time of the request on.
	Received string
}

// PlainRequests is [AppendRequests] for a line that is just as the apiserver or
// Cloud Logging wrote it. Every line of such a log has to be read,
// and these need no search for phrases and no decoding. Nor are they copied:
// the strings in the result are valid only until line changes.
func PlainRequests(dst []Request, line []byte) (_ []Request, ok bool) {
	const klogHeader = len("I0102 15:04:05.000000       1 ")
	if len(line) <= klogHeader {
		return dst, false
	}
	switch s := unsafe.String(&line[0], len(line)); {
	case s[0] == 'I' && (strings.HasPrefix(s[klogHeader:], "httplog.go:") || strings.HasPrefix(s[klogHeader:], "wrap.go:")):
		return appendAccessLine(dst, s)
	case strings.HasPrefix(s, `{"kind":"Event","apiVersion":"audit.k8s.io/`):
		return appendAuditEvent(dst, s), true
	case strings.HasPrefix(s, `{"insertId":`) && strings.Contains(s, `"protoPayload":`), strings.HasPrefix(s, `{"protoPayload":`):
		return appendGKEEntry(dst, s)
	}
	return dst, false
}

// AppendRequests appends the finished requests in a decoded line: one, or a
// webhook's batch. ok is false unless the line is a server's record of requests.
func AppendRequests(dst []Request, s string, m Marks) (_ []Request, ok bool) {
	switch {
	case m.has(markAudit) && containsAny(s, "auditID", "audit.k8s.io", "requestReceivedTimestamp"):
		for batch := strings.Contains(s[:min(len(s), 100)], "EventList"); batch; {
			rest := after(s, `auditID"`)
			i := strings.Index(rest, `"auditID"`)
			if batch = i >= 0; batch {
				dst, s = appendAuditEvent(dst, rest[:i]), rest[i:]
			}
		}
		return appendAuditEvent(dst, s), true
	case m.has(markGKE):
		return appendGKEEntry(dst, s)
	case m.has(markAccess | mark429):
		return appendAccessLine(dst, s)
	}
	return dst, false
}

// appendAuditEvent picks out fields rather than parsing, so a cut event still counts.
func appendAuditEvent(dst []Request, s string) []Request {
	// A request is logged once for each stage.
	c := cursor{all: s, rest: s}
	if stage := value(c.afterKey("stage")); stage == "RequestReceived" || stage == "ResponseStarted" {
		return dst
	}
	uri := value(c.afterKey("requestURI"))
	if uri == "" {
		if isCut(s) && strings.Contains(s, `"auditID"`) {
			return append(dst, Request{Event: Event{Cut: true}})
		}
		return dst
	}
	verb := auditVerb(value(c.afterKey("verb")))
	c.afterKey("user") // not the impersonated one
	user := value(c.afterKey("username"))
	r := newRequest(verb, uri, user, value(c.afterKey("userAgent")))

	status := c.afterKey("responseStatus")
	switch code := statusCode(status); code {
	case "429":
		r.reject(afterKey(status, "message")) // not field, as the message has quotes of its own
	case "504":
		r.timeOut(status)
	default:
		r.Cut = len(code) < len("200") && isCut(s)
	}
	r.Received = c.afterKey("requestReceivedTimestamp")
	if !strings.HasPrefix(s, `{"kind":"Event",`) { // an export may have sorted the keys
		status = s
	}
	r.Queued = parseDelay(field(status, "apf-queue-wait"))
	return append(dst, r)
}

// isCut reports whether a JSON object has more opening braces than closing ones.
func isCut(s string) bool { return strings.Count(s, "{") > strings.Count(s, "}") }

// statusCode allows for the exports that make every number a float.
func statusCode(status string) string { return strings.TrimSuffix(field(status, "code"), ".0") }

// appendGKEEntry reads an audit event as Cloud Logging stores it, with the status as a gRPC code.
func appendGKEEntry(dst []Request, s string) ([]Request, bool) {
	const resourceExhausted, deadlineExceeded = "8", "4"
	c := cursor{all: s, rest: s}
	user, name := value(c.afterKey("principalEmail")), value(c.afterKey("methodName"))
	if !strings.HasPrefix(name, "io.k8s.") {
		return dst, false
	}
	agent, resource := value(c.afterKey("callerSuppliedUserAgent")), value(c.afterKey("resourceName"))
	root := "/apis/"
	if rest, ok := strings.CutPrefix(resource, "core/"); ok {
		root, resource = "/api/", rest
	}
	r := newRequest(auditVerb(name[strings.LastIndexByte(name, '.')+1:]), root+resource, user, agent)
	r.Queued = parseDelay(field(s, "apf-queue-wait"))
	// The objects in an entry have a status too, but none with a code of its own.
	for rest := afterKey(s, "status"); rest != ""; rest = afterKey(rest, "status") {
		status := strings.TrimLeft(rest, `{" `)
		if !strings.HasPrefix(status, "code") && !strings.HasPrefix(status, "message") {
			continue
		}
		status, _, _ = strings.Cut(status, "}")
		if code := statusCode(status); code == resourceExhausted || code == "429" {
			r.reject(afterKey(status, "message"))
			break
		} else if code == deadlineExceeded || code == "504" {
			r.timeOut(status)
			break
		}
	}
	r.Received = afterKey(s[max(strings.LastIndex(s, `"timestamp":`), 0):], "timestamp")
	return append(dst, r), true
}

// oldAccessStart returns s from the method on, if a path follows that.
func oldAccessStart(s string) string {
	i := strings.Index(s, " /")
	if i < 0 {
		return ""
	}
	if rest := s[strings.LastIndexAny(s[:i], ` "`)+1:]; method(rest[:tokenEnd(rest)]) != "" {
		return rest
	}
	return ""
}

// appendAccessLine reads the apiserver's log of a request, in its two forms:
//
//	GET /api/v1/pods: (1.2ms) 429 [agent/v1 (linux/amd64) 192.0.2.1:5011]
//	"HTTP" verb="LIST" URI="/api/v1/pods" userAgent="agent/v1" srcIP="192.0.2.1:5011" apf_pl="tenants" resp=429
func appendAccessLine(dst []Request, s string) ([]Request, bool) {
	var agent, address, level, code string
	c := cursor{all: s, rest: s}
	verb, uri := value(c.afterKey("verb")), value(c.afterKey("URI"))
	if uri != "" {
		if agent = value(c.afterKey("userAgent")); agent == "" {
			agent = value(c.afterKey("UserAgent"))
		}
		address, level, code = value(c.afterKey("srcIP")), value(c.afterKey("apf_pl")), value(c.afterKey("resp"))
	} else {
		var rest string
		verb, rest, _ = strings.Cut(oldAccessStart(s), " ")
		uri, rest, _ = strings.Cut(rest, ": (")
		code, rest, _ = strings.Cut(after(rest, ") "), " ")
		agent = strings.TrimLeft(rest, "[")
		agent = agent[:tokenEnd(agent)]
		if end := strings.LastIndexByte(rest, ']'); end >= 0 {
			address = rest[strings.LastIndexByte(rest[:end], ' ')+1 : end]
		}
	}
	if code == "" {
		return dst, false
	}
	if port := strings.LastIndexByte(address, ':'); port >= 0 {
		address = address[:port]
	}
	if strings.HasPrefix(agent, "kubelet/") {
		address = "system:node:" + address
	}
	r := newRequest(auditVerb(verb), uri, address, agent)
	r.Level, r.Repeatable = level, r.Repeatable && !strings.Contains(uri, "watch=")
	switch r.Received = s; code {
	case "429":
		r.reject("")
	case "504":
		r.timeOut("")
	}
	// Kubelets and controllers log their health checks and scrapes in the same form.
	if r.Kind == None && r.Operation.Resource == otherPaths {
		return dst, true
	}
	return append(dst, r), true
}

const otherPaths = "other paths"

func newRequest(verb, uri, user, agent string) Request {
	t := parseTarget(uri)
	r := Request{User: user}
	r.Agent, _, _ = strings.Cut(agent, " ")
	path, query, _ := strings.Cut(uri, "?")
	if r.Path, r.Operation = path, t.operation(verb); !t.api {
		r.Operation = Operation{Verb: verb, Resource: otherPaths}
	}
	r.Repeatable = (verb == "GET" || verb == "LIST") && t.Resource != "" && t.Resource != "leases" &&
		(t.Subresource == "" || t.Subresource == "scale" || t.Subresource == "status") &&
		!strings.Contains(query, "continue=") && !strings.HasSuffix(t.Group, "metrics.k8s.io") && user != "system:apiserver"
	return r
}

// ElectionLease returns the "namespace/name" of the Lease that r is for, or "".
func (r *Request) ElectionLease() string { return parseTarget(r.Path).lease() }

// reject says what a 429 means, from the text that starts with the server's message.
func (r *Request) reject(text string) {
	const longest = 400
	text = strings.ToLower(text[:min(len(text), longest)])
	r.Kind, r.Detail = Rejected, Overload
	switch {
	case strings.Contains(text, "etcdserver"):
		r.Detail = EtcdBusy
	case r.Operation.Subresource == "eviction" && !strings.Contains(text, "many requests, please"):
		r.Kind, r.Detail = EvictionBlocked, Budget
	case strings.Contains(text, "denied the request"):
		r.Kind, r.Detail = Foreign429, Webhook
	case strings.Contains(text, "initializing"):
		r.Detail = CacheWarming
	case strings.Contains(text, "limit reached on type"):
		r.Detail = EventLimit
	}
}

// timeOut notes a 504, from the text that has the server's message. A client
// that asks for a version that the cache lacks gets one too, and just asks again.
func (r *Request) timeOut(text string) {
	const longest = 400
	if !strings.Contains(text[:min(len(text), longest)], "Too large resource version") && r.Operation.Resource != otherPaths {
		r.Kind = TimedOut
	}
}

// auditVerb returns the HTTP method for a Kubernetes verb, but keeps LIST and WATCH.
func auditVerb(verb string) string {
	switch verb {
	case "get", "GET":
		return "GET"
	case "list", "LIST":
		return "LIST"
	case "watch", "WATCH":
		return "WATCH"
	case "create", "post", "POST":
		return "POST"
	case "update", "put", "PUT":
		return "PUT"
	case "patch", "PATCH", "APPLY":
		return "PATCH"
	case "delete", "deletecollection", "DELETE":
		return "DELETE"
	}
	return ""
}
