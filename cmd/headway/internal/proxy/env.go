package proxy

import (
	"cmp"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// An environment is the variables of a command.
type environment map[string]string

func parseEnvironment(entries []string) environment {
	env := environment{}
	for _, entry := range entries {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "" {
			if runtime.GOOS == "windows" {
				name = strings.ToUpper(name)
			}
			env[name] = value
		}
	}
	return env
}

func (env environment) list() (entries []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	return entries
}

// liftedLimit is as good as none. Not every tool takes a negative number.
const liftedLimit = "10000"

// liftLimits raises the limiters of tools that find their cluster through
// KUBECONFIG, and returns the variables that it set. Argo CD has such variables
// too, but its requests don't come through the proxy, so nothing would pace them.
func (env environment) liftLimits() (lifted []string) {
	for _, name := range []string{"HELM_QPS", "HELM_BURST_LIMIT", "PULUMI_K8S_CLIENT_QPS", "PULUMI_K8S_CLIENT_BURST"} {
		if env[name] == "" {
			env[name], lifted = liftedLimit, append(lifted, name)
		}
	}
	return lifted
}

// exemptLoopback keeps requests for the proxy away from an HTTP proxy. Go does that
// by itself, but other languages don't.
func (env environment) exemptLoopback() {
	if env["HTTPS_PROXY"]+env["https_proxy"] == "" {
		return
	}
	upper, lower := cmp.Or(env["NO_PROXY"], env["no_proxy"]), cmp.Or(env["no_proxy"], env["NO_PROXY"])
	for name, hosts := range map[string]string{"NO_PROXY": upper, "no_proxy": lower} {
		if hosts != "*" {
			env[name] = strings.TrimPrefix(hosts+",127.0.0.1", ",")
		}
	}
}

func programName(command string) string {
	return strings.TrimSuffix(strings.ToLower(filepath.Base(command)), ".exe")
}

// ownServer returns the setting with which kubectl or Helm is told to go to a
// server of its own, or "". It would take the proxy's CA and token there.
func ownServer(command []string, env environment) string {
	switch programName(command[0]) {
	case "kubectl", "oc":
		if !slices.Contains(command, "config") {
			return findFlag(command, "--server", "-s")
		}
	case "helm":
		if env["HELM_KUBEAPISERVER"] != "" {
			return "HELM_KUBEAPISERVER"
		}
		return findFlag(command, "--kube-apiserver")
	}
	return ""
}

// findFlag returns the first of the flags that a command has, or "".
func findFlag(command []string, flags ...string) string {
	for _, arg := range command[1:] {
		if name, _, _ := strings.Cut(arg, "="); slices.Contains(flags, name) {
			return name
		} else if arg == "--" {
			break
		}
	}
	return ""
}
