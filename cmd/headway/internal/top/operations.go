package top

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// notableRate is the requests a second from which a verdict of "none" describes
// the load, and from which requests like top's own are listed.
const notableRate = 50

// operationName writes "PUT pods/status" or "GET /metrics".
func operationName(verb, resource, subresource string) string {
	if resource != "" && subresource != "" {
		resource += "/"
	}
	return strings.TrimSpace(verb + " " + resource + subresource)
}

func (o Operation) name() string {
	return operationName(o.Verb, qualified(o.Resource, o.Group), o.Subresource)
}

// qualified writes a resource as kubectl does: "pods", "deployments.apps".
func qualified(resource, group string) string { return strings.TrimSuffix(resource+"."+group, ".") }

// isFailure leaves out 404, which is the usual answer to many reads, and 429, which is counted apart.
func isFailure(code int) bool {
	return code == http.StatusConflict || code >= http.StatusInternalServerError
}

// allOperations adds up the rates of the apiservers. The most frequent comes first.
func (m *measures) allOperations() []Operation {
	rates := map[Operation]float64{}
	for _, server := range m.servers {
		for a, n := range server.answered {
			if rate := n / server.span.Seconds(); server.span > 0 && (!isLikeTops(a.Operation) || rate >= notableRate) {
				rates[Operation{Verb: a.Verb, Group: a.Group, Resource: a.Resource, Subresource: a.Subresource, Code: a.Code}] += rate
			}
		}
	}
	list := []Operation{}
	for op, rate := range rates {
		op.PerSecond = rate
		list = append(list, op)
	}
	slices.SortFunc(list, func(a, b Operation) int {
		return cmp.Or(cmp.Compare(b.PerSecond, a.PerSecond), cmp.Compare(a.name(), b.name()), cmp.Compare(a.Code, b.Code))
	})
	return list
}

func (m *measures) operations() []Operation {
	list := m.allOperations()
	return list[:min(len(list), mostRows)]
}

// describeLoad says what a server that keeps up is busy with, or "" if it is quiet.
func (m *measures) describeLoad() string {
	list := m.allOperations()
	var total float64
	for _, op := range list {
		total += op.PerSecond
	}
	if total < notableRate {
		return ""
	}
	load := fmt.Sprintf("The server answers %s requests a second, and the most frequent is %s.", amount(total), list[0].name())
	i := slices.IndexFunc(list, func(op Operation) bool { return op.Code >= http.StatusBadRequest })
	if i >= 0 && 10*list[i].PerSecond >= total {
		load += fmt.Sprintf(" It answers %s with %s %s times a second.", list[i].name(), statusName(list[i].Code), amount(list[i].PerSecond))
	}
	return load
}

func statusName(code int) string {
	return strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code)))
}
