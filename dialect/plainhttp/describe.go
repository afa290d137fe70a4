// Package plainhttp names requests to any HTTP API and judges their answers, by the
// rate-limit headers and errors that services use. It works on net/http values, so
// that package httpclient and a proxy treat a call alike. Programs need only httpclient.
package plainhttp

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headway/headway"
)

// deepest is the name of the longest paths. Shorter ones take a prefix of it.
const deepest = "/*/*/*/*/*/*/*/*/*/*/*/*"

// An API names and judges the requests to any number of hosts, and remembers what
// their answers show. The zero value is ready, and safe for concurrent use. Its
// fields must not change once it is in use.
type API struct {
	// PerSecond says that the server limits requests per second, not requests in flight.
	PerSecond bool
	// Routes name operations by path, as in "/v1/zones/{zone}/vms". A segment in braces
	// matches any one segment, and a last one such as "{key...}" matches the rest.
	Routes []string

	parse  sync.Once
	routes []route
	hosts  hosts
}

// Describe names a request. Any part of a path may be a secret, so one that matches
// no route is named by its depth alone, as in "/*/*/*".
func (a *API) Describe(req *http.Request) headway.Request {
	a.parse.Do(func() {
		for _, name := range a.Routes {
			a.routes = append(a.routes, parseRoute(name))
		}
	})
	d := describe(req, a.routes)
	d.Scope = a.hosts.scope(req)
	if a.PerSecond {
		d.Limit, d.SlowStart = headway.PerSecond, &headway.SlowStart{Burst: 32, Patience: 100 * time.Millisecond}
	}
	return d
}

func describe(req *http.Request, routes []route) headway.Request {
	path := strings.Trim(req.URL.EscapedPath(), "/")
	d := headway.Request{Host: strings.ToLower(req.URL.Host), Verb: verb(req.Method)}
	last := strings.LastIndexByte(path, '/') + 1
	var object bool
	if i := slices.IndexFunc(routes, func(r route) bool { return r.matches(path) }); i >= 0 {
		d.Resource, object = routes[i].name, routes[i].object()
	} else {
		d.Resource = deepest[:min(2*strings.Count(path, "/")+2, len(deepest))]
		object = last > 0 && strings.ContainsAny(path[last:], "0123456789")
	}
	if object {
		d.Name = "*"
	}
	if d.Verb == "put" || d.Verb == "patch" {
		d.Overwrites = req.URL
	}
	return d
}

func verb(method string) string {
	switch method {
	case "", http.MethodGet:
		return "get"
	case http.MethodHead, http.MethodOptions, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
		return strings.ToLower(method)
	default:
		return "other"
	}
}

// A route is a pattern for paths. Unlike one of http.ServeMux, none is invalid
// and no two conflict, so that Wrap can't fail.
type route struct {
	name     string
	segments []string
}

func parseRoute(name string) route {
	return route{name, strings.Split(strings.Trim(name, "/"), "/")}
}

func wildcard(segment string) bool {
	return strings.HasPrefix(segment, "{") && strings.HasSuffix(segment, "}")
}

func (r route) object() bool { return wildcard(r.segments[len(r.segments)-1]) }

func (r route) matches(path string) bool {
	more := true
	for i, want := range r.segments {
		if !more {
			return false
		}
		var got string
		got, path, more = strings.Cut(path, "/")
		switch {
		case !wildcard(want) && got != want:
			return false
		case wildcard(want) && i == len(r.segments)-1 && strings.HasSuffix(want, "...}"):
			return true
		}
	}
	return !more
}
