package run

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
)

// An environment is the variables of a process.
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

func (env environment) list() []string {
	entries := []string{} // To os/exec, nil means our own environment.
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	return entries
}

// A setting is the state of one variable.
type setting struct {
	Value string `json:",omitempty"`
	Set   bool   `json:",omitempty"`
}

func (env environment) get(name string) setting {
	value, set := env[name]
	return setting{value, set}
}

func (env environment) put(name string, s setting) {
	if delete(env, name); s.Set {
		env[name] = s.Value
	}
}

// A change is how one variable differs between two environments.
type change struct{ Was, Is setting }

func (env environment) changesSince(was environment) map[string]change {
	changes := map[string]change{}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(env)) {
		if c := (change{was.get(name), env.get(name)}); c.Was != c.Is {
			changes[name] = c
		}
	}
	return changes
}

// kubeconfigFiles returns the files that client-go would read, with absolute paths.
func (env environment) kubeconfigFiles() []string {
	return absolute(filepath.SplitList(cmp.Or(env["KUBECONFIG"], clientcmd.RecommendedHomeFile))...)
}

func absolute(files ...string) (paths []string) {
	for _, file := range files {
		if path, err := filepath.Abs(file); err == nil && file != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

func joinPaths(paths []string) string { return strings.Join(paths, string(os.PathListSeparator)) }

// liftLimits raises Helm's limiter, unless the user has set it.
func (env environment) liftLimits() {
	// This is as good as no limit. Not every version takes a negative number.
	const lifted = "10000"
	for _, name := range []string{"HELM_QPS", "HELM_BURST_LIMIT"} {
		env[name] = cmp.Or(env[name], lifted)
	}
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

// trustedRoots returns the variables that say which CAs to trust for a cluster that names none.
func (env environment) trustedRoots() [2]string {
	return [2]string{env["SSL_CERT_FILE"], env["SSL_CERT_DIR"]}
}
