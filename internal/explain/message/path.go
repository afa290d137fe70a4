package message

import "strings"

// Discovery is the resource of an operation on an API discovery document.
const Discovery = "API discovery"

// A target is what a Kubernetes URL addresses.
type target struct {
	// api is set if the path is one of the Kubernetes API.
	api                                bool
	group, resource, name, subresource string
	query                              string
}

// findURL returns the first URL in s, or "".
func findURL(s string) string {
	i := strings.Index(s, "://")
	if i < 0 {
		return ""
	}
	s = s[i+len("://"):]
	return s[:tokenEnd(s)]
}

// parseTarget goes by position, since an object may be named like a resource.
// Gateways such as Rancher put a prefix before the path.
func parseTarget(url string) target {
	var t target
	path, query, _ := strings.Cut(url, "?")
	t.query = query
	next := func() (segment string) {
		segment, path, _ = strings.Cut(path, "/")
		return segment
	}
	root := next()
	for path != "" && root != "api" && root != "apis" && root != "openapi" {
		root = next()
	}
	switch root {
	case "openapi":
		t.api = true
		return t
	case "apis":
		if strings.Contains(path, "/") {
			t.group = next()
		} else {
			path = ""
		}
		next()
	case "api":
		if version := next(); version != "v1" && path != "" {
			return t
		}
	default:
		return t
	}
	t.api = true
	if t.resource = next(); t.resource == "watch" {
		t.resource = next()
	}
	t.name = next()
	if t.resource == "namespaces" && path != "" && path != "status" && path != "finalize" {
		t.resource, t.name = next(), next()
	}
	t.subresource = next()
	return t
}

// isKubernetes tells the apiserver from other services with /api/v1 in their paths.
func (t target) isKubernetes(url string) bool {
	if !t.api {
		return false
	}
	switch t.resource {
	case "pods", "nodes", "namespaces", "services", "endpoints", "configmaps", "secrets", "serviceaccounts",
		"persistentvolumes", "persistentvolumeclaims":
		return true
	}
	return t.group != "" || containsAny(url, "/namespaces/", ":6443/", ":443/", "timeout=")
}

func (t target) operation(verb string) Operation {
	switch {
	case !t.api:
		return Operation{}
	case t.resource == "":
		return Operation{Verb: verb, Resource: Discovery}
	case verb == "GET" && t.name == "":
		verb = "LIST"
	}
	return Operation{verb, t.resource, t.subresource}
}

// method returns the HTTP method that s names, in any case, or "".
func method(s string) string {
	for _, m := range [...]string{"GET", "PUT", "POST", "PATCH", "DELETE"} {
		if strings.EqualFold(s, m) {
			return m
		}
	}
	return ""
}

// findRequest returns the method and URL of the request that a line names:
// in fields, as "GET:https://", or as net/http's `Get "https://`.
func findRequest(s string) (verb, url string) {
	if i := strings.Index(s, "://"); i >= 0 {
		before := strings.TrimRight(strings.TrimSuffix(strings.TrimSuffix(s[:i], "s"), "http"), `: "[<`)
		verb, url = method(before[strings.LastIndexAny(before, ` "`)+1:]), findURL(s[i:])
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
