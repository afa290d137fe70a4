package aws

import (
	_ "embed"
	"net/http"
	"slices"
	"strings"
	"sync"
)

//go:embed routes.txt
var routesText string

// A route names the operation of a REST request.
type route struct {
	segments []string
	// parameter, as NAME=VALUE, tells apart two operations with the same path.
	parameter string
	operation string
}

// routes holds the routes of each "service METHOD", the most specific first.
var routes = sync.OnceValue(func() map[string][]route {
	table := map[string][]route{}
	for line := range strings.Lines(routesText) {
		if f := strings.Fields(line); len(f) == 4 && f[0] != "#" {
			path, parameter, _ := strings.Cut(f[2], "?")
			key := f[0] + " " + f[1]
			table[key] = append(table[key], route{strings.Split(strings.Trim(path, "/"), "/"), parameter, f[3]})
		}
	}
	for _, list := range table {
		// A * sorts before any word, so the reverse order tries words first.
		slices.SortFunc(list, func(a, b route) int {
			return slices.Compare(slices.Concat(b.segments, []string{b.parameter}), slices.Concat(a.segments, []string{a.parameter}))
		})
	}
	return table
})

// routeOf returns the operation at a request's method and path, or "".
func routeOf(service string, req *http.Request) string {
	segments := strings.Split(strings.Trim(req.URL.EscapedPath(), "/"), "/")
	for _, r := range routes()[service+" "+strings.ToUpper(verbOf(req))] {
		if slices.EqualFunc(r.segments, segments, func(want, got string) bool { return want == "*" || want == got }) &&
			(r.parameter == "" || slices.Contains(strings.Split(req.URL.RawQuery, "&"), r.parameter)) {
			return r.operation
		}
	}
	return ""
}
