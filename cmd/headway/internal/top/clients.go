package top

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// A client, in this package, is a user or a group. The dumps give no groups, so
// top knows only those that follow from a user's name.
const (
	serviceAccountPrefix = "system:serviceaccount:"
	accountGroupPrefix   = "system:serviceaccounts:"
	nodePrefix           = "system:node:"
	nodeGroup            = "system:nodes"

	// smallestFleet is how many members must be seen before their group is blamed.
	smallestFleet = 3
)

// splitAccount reports whether user is a service account.
func splitAccount(user string) (namespace, name string, ok bool) {
	rest, ok := strings.CutPrefix(user, serviceAccountPrefix)
	namespace, name, _ = strings.Cut(rest, ":")
	if !ok || len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", "", false
	}
	return namespace, name, true
}

// groupOf returns "" for a user who is neither a service account nor a node.
func groupOf(user string) string {
	if rest, ok := strings.CutPrefix(user, serviceAccountPrefix); ok {
		namespace, _, _ := strings.Cut(rest, ":")
		return accountGroupPrefix + namespace
	}
	if strings.HasPrefix(user, nodePrefix) {
		return nodeGroup
	}
	return ""
}

func isGroup(client string) bool {
	return strings.HasPrefix(client, accountGroupPrefix) || client == nodeGroup
}

func belongsTo(user, client string) bool {
	return client != "" && (user == client || isGroup(client) && groupOf(user) == client)
}

func members(users map[string]demand, group string) (n int) {
	for user := range users {
		if belongsTo(user, group) {
			n++
		}
	}
	return n
}

func clientName(client string) string {
	if isGroup(client) {
		return "the group " + quote(client)
	}
	return quote(client)
}

// isControlPlane reports whether a fence around client may slow the cluster
// itself. Kubernetes' controllers run as service accounts of kube-system, under
// names that change with each release, so all of that namespace counts.
func isControlPlane(client string) bool {
	if group := groupOf(client); group != "" {
		client = group
	}
	if namespace, ok := strings.CutPrefix(client, accountGroupPrefix); ok {
		return namespace == "kube-system"
	}
	return strings.HasPrefix(client, "system:") && client != "system:anonymous"
}

// dominantClient returns the user who stands out, or else the group that does, or "".
func dominantClient(users map[string]demand, whole demand) string {
	if user := dominant(users, whole); user != "" {
		return user
	}
	groups := map[string]demand{}
	for user, d := range users {
		if group := groupOf(user); group != "" {
			user = group
		}
		groups[user] = groups[user].plus(d)
	}
	if group := dominant(groups, whole); isGroup(group) && members(users, group) >= smallestFleet {
		return group
	}
	return ""
}

// dominant returns the key that has at least a third of the whole, and twice as
// much as any other key, or "".
func dominant(parts map[string]demand, whole demand) string {
	top := heaviest(parts, 2)
	if len(top) == 0 {
		return ""
	}
	first := parts[top[0]].weight()
	if 3*first < whole.weight() || len(top) == 2 && first < 2*parts[top[1]].weight() {
		return ""
	}
	return top[0]
}
