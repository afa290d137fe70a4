package kubeapi

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/headway/headway"
)

func TestDescribe(t *testing.T) {
	type r = headway.Request
	const leases = "coordination.k8s.io"
	for line, want := range map[string]r{
		"GET /api/v1/pods":                             {Verb: "list", Resource: "pods"},
		"GET /api/v1/pods?watch=1":                     {Verb: "watch", Resource: "pods"},
		"GET /api/v1/pods?watch=1&sendInitialEvents=1": {Verb: "list", AlsoVerb: "watch", Resource: "pods"},
		"GET /api/v1/pods?watch=1&sendInitialEvents=0": {Verb: "watch", Resource: "pods"},
		"GET /api/v1/pods?watch":                       {Verb: "watch", Resource: "pods"},
		"GET /api/v1/pods?a=watch&watch=False":         {Verb: "list", Resource: "pods"},
		"GET /api/v1/watch/namespaces/n/pods/a":        {Verb: "watch", Resource: "pods", Namespace: "n", Name: "a"},
		"GET /api/v1/namespaces/n/pods/log?watch=1":    {Verb: "get", Resource: "pods", Namespace: "n", Name: "log"},
		"GET /api/v1/namespaces/n/pods/a/log":          {Verb: "get", Resource: "pods", Namespace: "n", Name: "a", Subresource: "log", Limit: headway.Unlimited},
		"PUT /api/v1/nodes/a/proxy/x/y/z/1/2/3/4":      {Verb: "update", Resource: "nodes", Name: "a", Subresource: "proxy", Limit: headway.Unlimited},
		"GET /api/v1/namespaces":                       {Verb: "list", Resource: "namespaces"},
		"DELETE /api/v1/namespaces/n":                  {Verb: "delete", Resource: "namespaces", Namespace: "n", Name: "n"},
		"PUT /api/v1/namespaces/n/finalize":            {Verb: "update", Resource: "namespaces", Namespace: "n", Name: "n", Subresource: "finalize"},
		"DELETE /apis/apps/v1/namespaces/n/daemonsets": {Verb: "deletecollection", Group: "apps", Resource: "daemonsets", Namespace: "n"},
		"PATCH /api/v1/nodes/a/status":                 {Verb: "patch", Resource: "nodes", Name: "a", Subresource: "status", Class: headway.Critical},
		"PATCH /api/v1/nodes/status":                   {Verb: "patch", Resource: "nodes", Name: "status"},
		"POST /api/v1/namespaces/n/events":             {Verb: "create", Resource: "events", Namespace: "n", Class: headway.Background},
		"POST /apis/example.com/v1/events":             {Verb: "create", Group: "example.com", Resource: "events"},
		"GET /apis/" + leases + "/v1/leases":           {Verb: "list", Group: leases, Resource: "leases"},

		"PUT /apis/" + leases + "/v1/namespaces/n/leases/a": {
			Verb: "update", Group: leases, Resource: "leases", Namespace: "n", Name: "a", Class: headway.Critical, Role: headway.Leader,
		},
		"PUT /apis/" + leases + "/v1/namespaces/kube-node-lease/leases/a": {
			Verb: "update", Group: leases, Resource: "leases", Namespace: "kube-node-lease", Name: "a", Class: headway.Critical, Role: headway.Heartbeat,
		},

		"GET /apis/" + leases + "/v1/namespaces/n/leases/a": {
			Verb: "get", Group: leases, Resource: "leases", Namespace: "n", Name: "a", Class: headway.Critical, Role: headway.Leader,
		},
		"POST /apis/authorization.k8s.io/v1/subjectaccessreviews": {
			Verb: "create", Group: "authorization.k8s.io", Resource: "subjectaccessreviews",
		},

		"GET /apis/apps/v1":               {Verb: "get", Resource: Discovery},
		"GET /openapi/v3/apis/apps/v1":    {Verb: "get", Resource: Discovery},
		"GET /":                           {Verb: "get", Resource: NonResource},
		"GET /debug/pprof/profile":        {Verb: "get", Resource: NonResource, Limit: headway.Unlimited},
		"GET /gateway/api/v1/pods":        {Host: "/gateway", Verb: "list", Resource: "pods"},
		"GET /gateway/version":            {Host: "/gateway", Verb: "get", Resource: Discovery},
		"GET /clusters/b/apis/g/v1/kinds": {Host: "/clusters/b", Verb: "list", Group: "g", Resource: "kinds"},
	} {
		method, target, _ := strings.Cut(line, " ")
		u, err := url.Parse(target)
		if err != nil {
			t.Fatal(err)
		}
		got := Describe(&http.Request{Method: method, URL: u}, "/gateway")
		want.Patience = headway.Endless
		if overwrites := (method == "PUT" || method == "PATCH") && want.Limit != headway.Unlimited; overwrites {
			want.Overwrites = u
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: -want +got:\n%s", line, diff)
		}
	}
}

func FuzzDescribeAnyPath(f *testing.F) {
	for _, path := range []string{"", "//", "/api/v1/watch", "/apis/g/v1/watch/namespaces", "/x/api/v1//a//", "/x/apis/"} {
		f.Add("GET", path, "watch=1", "/x")
	}
	f.Fuzz(func(t *testing.T, method, path, query, prefix string) {
		d := Describe(&http.Request{Method: method, URL: &url.URL{Host: "host", Path: path, RawQuery: query}}, prefix)
		if d.Verb == "" || !strings.HasPrefix("host"+path, d.Host) || strings.Contains(d.Group+d.Resource+d.Subresource+d.Namespace+d.Name, "/") {
			t.Errorf("got %+v", d)
		}
	})
}

// Whatever client-go puts into a path, describe takes out again.
func FuzzDescribeReadsWhatClientGoWrites(f *testing.F) {
	f.Add("", "ns", "pods", "log", "")
	f.Add("apps", "namespaces", "deployments", "watch", "status")
	f.Add("api", "", "apis", "a b?c", "scale")
	f.Fuzz(func(t *testing.T, group, namespace, resource, name, subresource string) {
		for _, segment := range []string{group, namespace, resource, name, subresource} {
			if len(rest.IsValidPathSegmentName(segment)) > 0 {
				t.Skip()
			}
		}
		switch resource {
		case "", "watch", "namespaces", "status", "finalize":
			t.Skip() // The apiserver can't serve a resource with such a name either.
		}
		if name == "" {
			subresource = ""
		}
		version, root := schema.GroupVersion{Group: group, Version: "v1"}, "/apis"
		if group == "" {
			root = "/api"
		}
		req := rest.NewRequestWithClient(&url.URL{Host: "host"}, rest.DefaultVersionedAPIPath(root, version), rest.ClientContentConfig{}, nil).
			NamespaceIfScoped(namespace, namespace != "").Resource(resource)
		if name != "" {
			req.Name(name).SubResource(subresource)
		}
		d := Describe(&http.Request{URL: req.URL()}, "")
		got, want := [...]string{d.Group, d.Namespace, d.Resource, d.Name, d.Subresource}, [...]string{group, namespace, resource, name, subresource}
		if got != want {
			t.Errorf("%s: got %q, want %q", req.URL(), got, want)
		}
	})
}
