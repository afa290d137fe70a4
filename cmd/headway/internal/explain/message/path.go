package message

import (
	"net/http"
	"strings"

	"github.com/headway/headway/internal/kubepath"
)

// Discovery is the resource of an operation on an API discovery document.
const Discovery = "API discovery"

// A target is what a Kubernetes URL addresses.
type target struct {
	kubepath.Request
	// api is set if the path is one of the Kubernetes API.
	api bool
}

// findURL returns the first URL in s without its scheme, or "".
func findURL(s string) string {
	i := strings.Index(s, "://")
	if i < 0 {
		return ""
	}
	return urlAt(s[i+len("://"):])
}

// urlAt returns the URL that s starts with, less the full stop of a sentence.
func urlAt(s string) string { return strings.TrimSuffix(s[:tokenEnd(s)], ".") }

func parseTarget(url string) target {
	path, _, _ := strings.Cut(url, "?")
	// Only the path matters here: a line's method is often missing or cut.
	r := kubepath.Parse(http.MethodGet, path, "", "")
	return target{r, r.Kind == kubepath.Discovery || r.Kind == kubepath.Resource && (r.Group != "" || r.Version == "v1")}
}

// isKubernetes tells the apiserver from other services with /api/v1 in their paths.
func (t target) isKubernetes(url string) bool {
	if !t.api {
		return false
	}
	switch t.Resource {
	case "pods", "nodes", "namespaces", "services", "endpoints", "configmaps", "secrets", "serviceaccounts",
		"persistentvolumes", "persistentvolumeclaims":
		return true
	}
	return containsAny(url, "/apis/", "/namespaces/", ":6443/", ":443/", "timeout=", "kubernetes.default")
}

// lease returns the "namespace/name" of an election's Lease, or "". A Node's
// heartbeat is no election.
func (t target) lease() string {
	if !t.isElection() {
		return ""
	}
	return t.Namespace + "/" + strings.TrimRight(t.Name, ":")
}

func (t target) isElection() bool {
	return t.api && t.Resource == "leases" && t.Name != "" && t.Namespace != "kube-node-lease"
}

func (t target) operation(verb string) Operation {
	switch {
	case !t.api:
		return Operation{}
	case t.Resource == "":
		return Operation{Verb: verb, Resource: Discovery}
	case verb == "GET" && t.Name == "":
		verb = "LIST"
	}
	return Operation{verb, t.Resource, t.Subresource}
}

// apiGroup returns the group in a URL that may be cut after it, or "".
func apiGroup(url string) string {
	if group, _, whole := strings.Cut(after(url, "/apis/"), "/"); whole {
		return group
	}
	return ""
}

// method returns the HTTP method that s names, in any case, or "".
func method(s string) string {
	for _, m := range [...]string{"GET", "PUT", "POST", "PATCH", "DELETE"} {
		if len(s) == len(m) && strings.EqualFold(s, m) {
			return m
		}
	}
	return ""
}

// findRequest returns the method and URL of the request that a line names: in
// fields, as "GET:https://", as net/http's `Get "https://`, as fabric8's
// "GET at: https://", or as an access log's "GET /apis/".
func findRequest(s string) (verb, url string) {
	if i := strings.Index(s, "://"); i >= 0 {
		verb, url = method(lastWord(strings.TrimSuffix(strings.TrimSuffix(s[:i], "s"), "http"))), urlAt(s[i+len("://"):])
	} else if i := strings.Index(s, " /api"); i >= 0 {
		verb, url = method(lastWord(s[:i])), value(s[i+1:])
	} else if url = field(s, "Path"); url != "" { // slog spells out a url.URL
		url += "?" + field(s, "RawQuery")
	} else {
		url = field(s, "URI")
	}
	if verb == "" {
		verb = method(field(s, "verb"))
	}
	return verb, url
}

// lastWord returns the word before the punctuation that s ends with, skipping an "at".
func lastWord(s string) string {
	end := len(s)
	for end > 0 && !isWord(s[end-1]) {
		end--
	}
	start := end
	for start > 0 && isWord(s[start-1]) {
		start--
	}
	if s[start:end] == "at" && start > 0 && s[start-1] == ' ' {
		return s[strings.LastIndexByte(s[:start-1], ' ')+1 : start-1]
	}
	return s[start:end]
}
