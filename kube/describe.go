package kube

import (
	"net/http"
	"net/url"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/headway/headway"
)

// The resources that stand in for paths outside the resource API.
const (
	discovery   = "discovery"
	nonResource = "other"
)

// pathPrefix returns the path in a config's Host, such as Rancher's /k8s/clusters/ID.
func pathPrefix(cfg *rest.Config) string {
	host := cfg.Host
	if !strings.Contains(host, "://") {
		host = "https://" + host
	}
	u, err := url.Parse(host)
	if err != nil {
		return ""
	}
	return strings.TrimRight(u.Path, "/")
}

// describe reads a request as kube-apiserver does: by position, since an object
// can be named "status" or "log". It allocates nothing for a plain server.
func describe(req *http.Request, prefix string) headway.Request {
	d := headway.Request{Host: req.URL.Host}
	path := req.URL.Path
	if prefix == "" || !strings.HasPrefix(path, prefix+"/") {
		prefix = guessPrefix(path)
	}
	if prefix != "" {
		// Clusters behind one gateway are different servers.
		d.Host, path = d.Host+prefix, path[len(prefix):]
	}

	var parts [9]string
	n := 0
	for rest := strings.Trim(path, "/"); rest != "" && n < len(parts); n++ {
		parts[n], rest, _ = strings.Cut(rest, "/")
	}
	segments := parts[:n]
	switch {
	case n > 2 && parts[0] == "api":
		segments = segments[2:]
	case n > 3 && parts[0] == "apis":
		d.Group, segments = parts[1], segments[3:]
	default:
		d.Verb, d.Resource = verb(req.Method, true), nonResource
		if parts[0] == "api" || parts[0] == "apis" || parts[0] == "openapi" || parts[0] == "version" {
			d.Resource = discovery
		}
		d.Seatless = parts[0] == "debug" || parts[0] == "logs"
		return d
	}

	watch := false
	if segments[0] == "watch" && len(segments) > 1 {
		watch, segments = true, segments[1:]
	}
	if segments[0] == "namespaces" && len(segments) > 1 {
		d.Namespace = segments[1]
		if len(segments) > 2 && segments[2] != "status" && segments[2] != "finalize" {
			segments = segments[2:]
		}
	}
	d.Resource = segments[0]
	if len(segments) > 1 {
		d.Name = segments[1]
	}
	if len(segments) > 2 {
		d.Subresource = segments[2]
	}
	if d.Verb = verb(req.Method, d.Name != ""); watch || d.Verb == "list" && wantsWatch(req.URL.RawQuery) {
		d.Verb = "watch"
	}
	classify(&d)
	if d.Name != "" && (d.Verb == "update" || d.Verb == "patch") && !d.Seatless {
		d.Overwrites = req.URL
	}
	return d
}

// guessPrefix finds the gateway path of a config whose Host changed after Wrap.
func guessPrefix(path string) string {
	for _, root := range [...]string{"/api/", "/apis/", "/openapi/", "/debug/", "/logs/"} {
		if strings.HasPrefix(path, root) {
			return ""
		}
	}
	i, j := strings.Index(path, "/api/v1/"), strings.Index(path, "/apis/")
	if i < 0 || j >= 0 && j < i {
		i = j
	}
	return path[:max(i, 0)]
}

func verb(method string, named bool) string {
	switch method {
	case http.MethodGet, http.MethodHead, "":
		if named {
			return "get"
		}
		return "list"
	case http.MethodPost:
		return "create"
	case http.MethodPut:
		return "update"
	case http.MethodPatch:
		return "patch"
	case http.MethodDelete:
		if named {
			return "delete"
		}
		return "deletecollection"
	default:
		return "other"
	}
}

func classify(d *headway.Request) {
	switch d.Subresource {
	case "attach", "exec", "portforward", "log", "proxy":
		d.Seatless = true
	}
	collection := d.Verb == "list" || d.Verb == "watch" || d.Verb == "deletecollection"
	switch {
	case collection:
	case d.Group == "coordination.k8s.io" && d.Resource == "leases":
		d.Class, d.Leader = headway.Critical, d.Namespace != "kube-node-lease"
	case d.Group == "" && d.Resource == "nodes" && d.Subresource == "status":
		d.Class = headway.Critical
	case (d.Group == "" || d.Group == "events.k8s.io") && d.Resource == "events":
		d.Class = headway.Background
	}
}

func wantsWatch(query string) bool {
	value, ok := queryValue(query, "watch")
	return ok && value != "0" && !strings.EqualFold(value, "false")
}

// queryValue returns the first value of key, still escaped.
func queryValue(query, key string) (string, bool) {
	for query != "" {
		var pair string
		pair, query, _ = strings.Cut(query, "&")
		if k, value, _ := strings.Cut(pair, "="); k == key {
			return value, true
		}
	}
	return "", false
}

// upgrades spots exec, attach and port-forward. Their dialers add the Upgrade
// header beneath us, so the protocol headers must do.
func upgrades(req *http.Request) bool {
	for _, name := range [...]string{"Upgrade", "X-Stream-Protocol-Version", "Sec-Websocket-Protocol", "Sec-WebSocket-Protocol"} {
		if len(req.Header[name]) > 0 {
			return true
		}
	}
	return false
}
