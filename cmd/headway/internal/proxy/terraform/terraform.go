// Package terraform decides which kubeconfig Terraform or OpenTofu gets under
// "headway run".
//
// Their Kubernetes and Helm providers ignore KUBECONFIG. They read the files in
// KUBE_CONFIG_PATH or KUBE_CONFIG_PATHS, and lay a block's own arguments over them.
// Either variable can outrank a block's config_path or config_paths, and a token in
// the file outranks its exec. So no value is right for every configuration, and we
// read the blocks to see whether the proxy's kubeconfig would change their meaning.
package terraform

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
)

// Variables returns the variables in which the providers look for kubeconfig files.
func Variables() []string { return []string{"KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS"} }

// Programs returns the names of the programs that load the providers.
func Programs() []string { return []string{"terraform", "tofu"} }

// Files returns the files in one of the [Variables], for a provider that runs in dir.
func Files(value, dir string) []string {
	files := filepath.SplitList(value)
	for i, file := range files {
		if rest, ok := strings.CutPrefix(file, "~/"); ok {
			home, _ := os.UserHomeDir() // Without one, the file just isn't found.
			file = filepath.Join(home, rest)
		}
		files[i] = within(dir, file)
	}
	return files
}

// A Setup is what "headway run" has to offer.
type Setup struct {
	// StandIns has the real files of each kubeconfig that leads to the proxy.
	StandIns map[string][]string
	// Default is the stand-in for a configuration that names no cluster at all.
	Default string
	// Replaced has those of the [Variables] that we have pointed at a stand-in.
	Replaced map[string]Replacement
	// Chosen says that our flags chose the cluster, so the real files would lead elsewhere.
	Chosen bool
	// InPod says that a block which names no cluster has the Pod's own.
	InPod bool
	// Lifted are the variables that we set to raise Helm's limiter.
	Lifted []string
}

// A Replacement is the user's value of a variable, and ours.
type Replacement struct{ Original, StandIn string }

// Prepare changes env for a run with args. It returns a warning if requests will
// miss the proxy, and an error if they would reach no cluster or the wrong one.
func (s Setup) Prepare(args []string, env map[string]string) (warning string, err error) {
	dir, subcommand := readArgs(args)
	c := configuration{env: env}
	// Terraform can explain a bad file better than we can, so we only stay out of the way.
	if c.modules, err = scan(dir, cmp.Or(env["TF_DATA_DIR"], ".terraform")); err != nil || subcommand == "test" {
		c.modules = []module{{blocks: map[provider]*block{{}: {kind: "helm", where: dir, sets: map[string]bool{"?": true}}}}}
	}
	paced := false
	if slices.ContainsFunc(Variables(), func(name string) bool { return env[name] != "" }) {
		paced, warning, err = s.redirect(c, dir)
	} else {
		paced, warning, err = s.supply(c)
	}
	if !paced || c.find(func(b *block) bool { return b.kind == "helm" && c.namesCluster(b) }) != nil {
		for _, name := range s.Lifted {
			delete(env, name)
		}
	}
	if !slices.Contains([]string{"plan", "apply", "destroy", "refresh", "import"}, subcommand) {
		return "", nil // No provider connects.
	}
	return warning, err
}

// supply gives the proxy's kubeconfig to a configuration that names no cluster.
// One block that does name one is enough to rule that out. Even a complete block
// falls back on the variable while its values are unknown, as during a plan.
func (s Setup) supply(c configuration) (paced bool, warning string, err error) {
	own := c.find(c.namesCluster)
	switch {
	case s.Default == "":
		return false, "", nil
	case own == nil:
		c.env["KUBE_CONFIG_PATH"] = s.Default
		return true, "", nil
	case s.InPod:
		return false, "", nil
	}
	const advice = "set config_path in its provider block, or export KUBE_CONFIG_PATH"
	if where := c.needsVariable(); where != "" {
		return false, "", fmt.Errorf("the resource at %s has no cluster, and giving it yours could redirect the block at %s: %s", where, own.where, advice)
	}
	return false, fmt.Sprintf("the block at %s names its own cluster, so no provider is paced; if another has no cluster, %s", own.where, advice), nil
}

// redirect points the user's variables at the stand-ins of their files, unless a
// block mixes those files with settings of its own.
func (s Setup) redirect(c configuration, dir string) (paced bool, warning string, err error) {
	for _, name := range Variables() {
		value, standIn := c.env[name], c.env[name]
		switch {
		case value == "":
			continue
		case value == s.Replaced[name].StandIn:
			value = s.Replaced[name].Original
		case s.StandIns[value] != nil: // A script has copied it from KUBECONFIG.
			value = strings.Join(s.StandIns[value], string(os.PathListSeparator))
		}
		files := Files(value, dir)
		if !s.Chosen {
			standIn = s.StandInFor(files)
		}
		c.env[name] = value
		if s.StandIns[standIn] == nil {
			continue
		}
		mixer := c.find(func(b *block) bool { return c.mixes(b, files) })
		if mixer == nil {
			c.env[name], paced = standIn, true
			continue
		}
		warning = fmt.Sprintf("the block at %s mixes its own settings with the files in %s, so no provider is paced", mixer.where, name)
		if s.Chosen {
			err = fmt.Errorf("the block at %s mixes its own settings with the files in %s, so --context and --kubeconfig can't apply: unset the variable, or drop the flag", mixer.where, name)
		}
	}
	return paced && warning == "", warning, err
}

// StandInFor returns the stand-in of exactly these files, or "".
func (s Setup) StandInFor(files []string) string {
	for standIn, real := range s.StandIns {
		if slices.Equal(canonical(real), canonical(files)) {
			return standIn
		}
	}
	return ""
}

func canonical(files []string) (out []string) {
	for _, file := range files {
		if absolute, err := filepath.Abs(file); err == nil {
			file = absolute
		}
		if target, err := filepath.EvalSymlinks(file); err == nil {
			file = target
		}
		out = append(out, file)
	}
	return out
}

func readArgs(args []string) (dir, subcommand string) {
	dir = "."
	for _, arg := range args {
		if !strings.HasPrefix(arg, "-") {
			return dir, arg
		}
		if value, ok := strings.CutPrefix(arg, "-chdir="); ok {
			dir = value
		}
	}
	return dir, ""
}

// A configuration is the modules of one run, root first, and its environment.
type configuration struct {
	modules []module
	env     map[string]string
}

// find returns the first block that matches, or nil.
func (c configuration) find(match func(*block) bool) *block {
	for _, m := range c.modules {
		blocks := slices.SortedFunc(maps.Values(m.blocks), func(a, b *block) int { return cmp.Compare(a.where, b.where) })
		if i := slices.IndexFunc(blocks, match); i >= 0 {
			return blocks[i]
		}
	}
	// A provider without a block still reads the variables.
	if implied := (&block{where: "$KUBE_*"}); match(implied) {
		return implied
	}
	return nil
}

// has reports whether the block or the environment sets any of the arguments.
func (c configuration) has(b *block, arguments ...string) bool {
	variables := connectionArguments()
	return slices.ContainsFunc(arguments, func(name string) bool { return b.sets[name] || c.env[variables[name]] != "" })
}

// overrides reports whether a block has any part of a server or a login of its own.
func (c configuration) overrides(b *block) bool {
	return c.has(b, "?", "host", "cluster_ca_certificate", "tls_server_name", "proxy_url", "token", "username", "password", "exec", "client_certificate", "client_key")
}

func (c configuration) namesCluster(b *block) bool {
	return c.overrides(b) || c.has(b, "config_path", "config_paths")
}

// mixes reports whether a block with settings of its own takes anything from the
// files, which would then differ between the real ones and their stand-in.
func (c configuration) mixes(b *block, files []string) bool {
	switch {
	case c.has(b, "config_paths"):
		return true // The Helm provider merges the two lists.
	case !c.overrides(b):
		return false
	case !c.has(b, "host") || !c.has(b, "cluster_ca_certificate") || c.has(b, "?", "config_context", "config_context_cluster", "config_context_auth_info"):
		return true
	}
	config, err := (&clientcmd.ClientConfigLoadingRules{Precedence: files}).Load()
	if err != nil || config.Contexts[config.CurrentContext] == nil {
		return err != nil
	}
	context := config.Contexts[config.CurrentContext]
	cluster, user := config.Clusters[context.Cluster], config.AuthInfos[context.AuthInfo]
	if cluster == nil || user == nil || cluster.ProxyURL != "" || user.TokenFile+user.Username+user.ClientCertificate != "" || len(user.ClientCertificateData) > 0 {
		return true
	}
	// A token replaces a token, and a token or a plug-in replaces a plug-in.
	return !c.has(b, "token") && (!c.has(b, "exec") || user.Exec == nil || user.Token != "")
}

// needsVariable returns the place of a resource in the root module whose provider
// names no cluster, or "".
func (c configuration) needsVariable() string {
	var places []string
	root := c.modules[0]
	for p, where := range root.needs {
		if kind := root.typeOf(p.name); (kind == "kubernetes" || kind == "helm") && !c.namesCluster(cmp.Or(root.blocks[p], &block{})) {
			places = append(places, where)
		}
	}
	slices.Sort(places)
	return cmp.Or(places...)
}
