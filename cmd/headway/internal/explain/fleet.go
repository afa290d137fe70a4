package explain

import (
	"strings"
)

const (
	// minFleet is how many users of one program it takes to be shown as one.
	minFleet = 5
	// maxMembers bounds the users that are counted in one fleet.
	maxMembers = 5000

	nodePrefix    = "system:node:"
	accountPrefix = "system:serviceaccount:"
)

// fleetsOf returns the fleets that a client would be part of, if enough others
// were. Each is a client whose user has a "*" in it. One of a fleet sends
// little, but all of them can be the main load.
func fleetsOf(c client) []client {
	agent := c.agent
	if name, version, ok := strings.Cut(agent, "/"); ok && strings.ContainsAny(name, "-_") {
		agent = withoutNumbers(name) + "/" + version
	}
	account, isAccount := strings.CutPrefix(c.user, accountPrefix)
	namespace, name, _ := strings.Cut(account, ":")
	switch pattern := withoutNumbers(c.user); {
	case strings.HasPrefix(c.user, nodePrefix):
		return []client{{nodePrefix + "*", c.agent}}
	case isAccount && namespace == "kube-system" && strings.HasPrefix(agent, "kube-controller-manager"):
		return nil // these are different controllers
	case isAccount:
		return []client{{accountPrefix + namespace + ":*", agent}, {accountPrefix + "*:" + withoutNumbers(name), agent}}
	case pattern != c.user:
		return []client{{pattern, agent}}
	}
	return nil
}

// withoutNumbers replaces each part of a name that has a digit with "*", so
// that runner-17 and runner-4f2a become runner-*, and an address becomes "*".
func withoutNumbers(name string) string {
	const separators = ":.-_@/[]"
	if strings.Trim(name, "0123456789abcdef.:[]") == "" && strings.ContainsAny(name, ".:") {
		return "*"
	}
	var out strings.Builder
	for name != "" {
		end := strings.IndexAny(name, separators)
		if end < 0 {
			end = len(name)
		}
		if part := name[:end]; strings.ContainsAny(part, "0123456789") && part != "k8s" {
			out.WriteString("*")
		} else {
			out.WriteString(part)
		}
		out.WriteString(name[end:min(end+1, len(name))])
		name = name[min(end+1, len(name)):]
	}
	return out.String()
}
