package proxy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// limitVariables are the variables that tools document for their own limiters.
func limitVariables() []string {
	return []string{
		"HELM_QPS", "HELM_BURST_LIMIT",
		"ARGOCD_K8S_CLIENT_QPS", "ARGOCD_K8S_CLIENT_BURST",
		"PULUMI_K8S_CLIENT_QPS", "PULUMI_K8S_CLIENT_BURST",
	}
}

// liftedLimit is as good as none. Not every tool takes a negative number.
const liftedLimit = "10000"

// environment returns ours, changed to point at the proxy. Of two entries for one
// variable, os/exec passes the last.
func environment(kubeconfig, cacheDir string, liftLimits bool) []string {
	// Terraform's providers read KUBE_CONFIG_PATH, and some let KUBE_CONFIG_PATHS win.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "KUBE_CONFIG_PATHS=") })
	env = append(env, "KUBECONFIG="+kubeconfig, "KUBE_CONFIG_PATH="+kubeconfig, "KUBECACHEDIR="+cacheDir)
	for _, name := range limitVariables() {
		if liftLimits && os.Getenv(name) == "" {
			env = append(env, name+"="+liftedLimit)
		}
	}
	// Go never sends loopback through an HTTP proxy, but other languages do.
	if os.Getenv("HTTPS_PROXY")+os.Getenv("https_proxy") != "" {
		for _, names := range [][2]string{{"NO_PROXY", "no_proxy"}, {"no_proxy", "NO_PROXY"}} {
			hosts := os.Getenv(names[0])
			if hosts == "" {
				hosts = os.Getenv(names[1])
			}
			if hosts != "*" {
				env = append(env, names[0]+"="+strings.TrimPrefix(hosts+",127.0.0.1", ","))
			}
		}
	}
	return env
}

// checkTerraformConfig keeps us from moving Terraform to another cluster: it finds
// its kubeconfig through variables that kubectl's conventions know nothing of.
func checkTerraformConfig(up *Upstream) error {
	for _, name := range []string{"KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS"} {
		paths := filepath.SplitList(os.Getenv(name))
		for i, path := range paths {
			if rest, ok := strings.CutPrefix(path, "~/"); ok {
				home, _ := os.UserHomeDir() // Without one, the paths just differ.
				paths[i] = filepath.Join(home, rest)
			}
		}
		if len(paths) > 0 && !slices.EqualFunc(paths, up.Files, sameFile) {
			return fmt.Errorf("%s is %q, but the proxy would use %q: say which cluster you mean with --kubeconfig", name, os.Getenv(name), joinPaths(up.Files))
		}
	}
	return nil
}
