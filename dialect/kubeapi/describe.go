// Package kubeapi names and judges requests to the Kubernetes API. It works on net/http
// values and needs no client-go, so that an adapter and a proxy can share it.
package kubeapi

import (
	"net/http"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/kubepath"
)

// The resources that stand in for paths outside the resource API.
const (
	Discovery   = "discovery"
	NonResource = "other"
)

// Describe names a request's operation and class. prefix is the path of a gateway in
// front of the server, such as Rancher's /k8s/clusters/ID, or "" if it isn't known.
// Without a gateway it allocates nothing.
func Describe(req *http.Request, prefix string) headway.Request {
	r := kubepath.Parse(req.Method, req.URL.Path, req.URL.RawQuery, prefix)
	d := headway.Request{
		Host: req.URL.Host + r.Prefix, // Clusters behind one gateway are different servers.
		Verb: r.Verb, Group: r.Group, Resource: r.Resource, Subresource: r.Subresource,
		Namespace: r.Namespace, Name: r.Name,
		Patience: headway.Endless,
	}
	switch r.Kind {
	case kubepath.Resource:
		if r.Verb == "watch" && kubepath.Enabled(req.URL.RawQuery, "sendInitialEvents") {
			// A streaming list costs the server what a list does, and then is a watch.
			d.Verb, d.AlsoVerb = "list", "watch"
		}
		classify(&d)
	case kubepath.Discovery:
		d.Resource = Discovery
	default:
		d.Resource = NonResource
	}
	if r.Streams() {
		d.Limit = headway.Unlimited
	} else if d.Name != "" && (d.Verb == "update" || d.Verb == "patch") {
		d.Overwrites = req.URL
	}
	return d
}

// Watches reports whether d is a watch or a streaming list.
func Watches(d *headway.Request) bool { return d.Verb == "watch" || d.AlsoVerb == "watch" }

func classify(d *headway.Request) {
	collection := d.Verb == "list" || d.Verb == "watch" || d.Verb == "deletecollection"
	switch {
	case collection:
	case d.Group == "coordination.k8s.io" && d.Resource == "leases":
		d.Class, d.Role = headway.Critical, headway.Leader
		if d.Namespace == "kube-node-lease" {
			d.Role = headway.Heartbeat
		}
	case d.Group == "" && d.Resource == "nodes" && d.Subresource == "status":
		d.Class = headway.Critical
	case (d.Group == "" || d.Group == "events.k8s.io") && d.Resource == "events":
		d.Class = headway.Background
	}
}

// Upgrades spots exec, attach and port-forward, which must pass untouched. client-go's
// dialers add the Upgrade header late, so their protocol headers count too.
func Upgrades(req *http.Request) bool {
	for _, name := range [...]string{"Upgrade", "X-Stream-Protocol-Version", "Sec-Websocket-Protocol", "Sec-WebSocket-Protocol"} {
		if len(req.Header[name]) > 0 {
			return true
		}
	}
	return false
}
