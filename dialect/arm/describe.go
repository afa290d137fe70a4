// Package arm names requests to Azure Resource Manager and judges their answers. It
// works on net/http values and needs no SDK, so that the adapter in module azure and
// a proxy treat a call alike. Programs that use the SDK need only that adapter.
package arm

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/headway/headway"
)

// Describe names a request's operation. It reports false for one that is not to
// Resource Manager, such as the token request of a credential with the same options.
func Describe(req *http.Request) (headway.Request, bool) {
	path := strings.ToLower(strings.Trim(req.URL.Path, "/"))
	parts := strings.Split(path, "/")
	start := slices.IndexFunc(parts, func(s string) bool { return s == "subscriptions" || s == "providers" || s == "tenants" })
	if start < 0 {
		return headway.Request{}, false
	}
	d := headway.Request{Host: strings.ToLower(cmp.Or(req.URL.Host, req.Host)), Limit: headway.PerSecond}

	// A path is pairs of a type and a name, and may end in a type or an action.
	var types []string
	named := false
	for pair := range slices.Chunk(parts[start:], 2) {
		if named = len(pair) == 2; !named {
			types = append(types, pair[0])
			break
		}
		switch first := d.Group == ""; {
		case pair[0] == "providers":
			d.Group, d.Name, types = pair[1], "", nil
		case first && pair[0] == "subscriptions":
			d.Host += "/subscriptions/" + pair[1]
		case first && pair[0] == "resourcegroups":
			d.Namespace = pair[1]
		default:
			d.Name, types = pair[1], append(types, pair[0])
		}
	}
	switch {
	case len(types) > 0:
		d.Resource, d.Subresource = types[0], strings.Join(types[1:], "/")
	case d.Group != "":
		d.Resource, d.Name = "providers", d.Group
	case d.Namespace != "":
		d.Resource, d.Name = "resourcegroups", d.Namespace
	default:
		d.Resource, d.Name = "subscriptions", parts[len(parts)-1]
	}

	switch reads := req.Method == http.MethodGet || req.Method == http.MethodHead; {
	case reads && named && slices.ContainsFunc(types, isOperation):
		d.Verb = "poll"
	case reads && (named || types[len(types)-1] == "instanceview"):
		d.Verb = "get"
	case reads:
		d.Verb, d.Name = "list", ""
	case req.Method == http.MethodPut:
		d.Verb = "update"
	default:
		d.Verb = strings.ToLower(req.Method)
	}
	d.SlowStart, d.Scope = slowStart(&d), Principal(req)
	return d, true
}

// isOperation spots the types under which providers report on long-running
// operations: operations, operationResults, asyncOperations and the like.
func isOperation(kind string) bool { return strings.Contains(kind, "operation") }
