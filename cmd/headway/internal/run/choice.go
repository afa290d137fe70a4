package run

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/headway/headway/cmd/headway/internal/proxy"
)

// This file is about --kubeconfig, --context and -n: each process gets that choice,
// or is stopped.

// choiceFlag names the strongest of the flags that were given, or returns "".
func (s *session) choiceFlag() string {
	switch {
	case s.Choice.Context != "":
		return "--context"
	case s.Choice.Kubeconfig != "":
		return "--kubeconfig"
	case s.Choice.Namespace != "":
		return "--namespace"
	}
	return ""
}

func (s *session) choosesCluster() bool { return s.Choice.Context+s.Choice.Kubeconfig != "" }

// needsCopy reports whether the real files lack a part of the choice.
func (s *session) needsCopy() bool { return s.Choice.Context+s.Choice.Namespace != "" }

// hideOtherContexts makes a program that asks for another context than ours fail. They
// are renamed and not removed, in case a script saves this copy over the real file.
func (s *session) hideOtherContexts(config *clientcmdapi.Config) {
	const suffix = " (left out by headway run --context)"
	for name, context := range maps.Clone(config.Contexts) {
		if s.Choice.Context != "" && name != s.Choice.Context && !strings.HasSuffix(name, suffix) {
			delete(config.Contexts, name)
			config.Contexts[name+suffix] = context
		}
	}
}

// chooseFile checks --kubeconfig, and points env at it.
func (s *session) chooseFile(env environment) error {
	named := s.Choice.Kubeconfig
	if named == "" {
		return nil
	}
	if _, err := os.Stat(named); err != nil {
		return fmt.Errorf("the kubeconfig %q does not exist", named)
	}
	s.Choice.Kubeconfig = absolute(named)[0]
	// A pipe can be read only once, and KUBECONFIG can't hold a name with its separator.
	if !isRegular(named) || strings.ContainsRune(s.Choice.Kubeconfig, os.PathListSeparator) {
		data, err := os.ReadFile(named)
		if err != nil {
			return err
		}
		s.Choice.Kubeconfig = s.path("kubeconfig")
		if err := proxy.WriteWhole(s.Choice.Kubeconfig, data, 0o400); err != nil {
			return err
		}
	}
	env["KUBECONFIG"] = s.Choice.Kubeconfig
	return nil
}

// chooseInVariables overrules the variables by which a tool would prefer another
// context or namespace to the kubeconfig's.
func (s *session) chooseInVariables(env environment) {
	if s.Choice.Context != "" {
		// Terraform's providers and backend read this one. It reaches a Terraform that a
		// script starts by its full path, whichever file its blocks name.
		env["KUBE_CTX"] = s.Choice.Context
		if env["HELM_KUBECONTEXT"] != "" {
			env["HELM_KUBECONTEXT"] = s.Choice.Context
		}
	}
	if s.Choice.Namespace != "" && env["HELM_NAMESPACE"] != "" {
		env["HELM_NAMESPACE"] = s.Choice.Namespace
	}
}

// terraformVariables are where Terraform's providers look for a kubeconfig.
func terraformVariables() []string {
	return []string{"KUBE_CONFIG", "KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS"}
}

// checkTerraformVariables refuses a --context that could be in either of two kubeconfigs.
func (s *session) checkTerraformVariables(env environment) error {
	if s.Choice.Context == "" || s.Choice.Kubeconfig != "" {
		return nil
	}
	files := env.kubeconfigFiles()
	for _, name := range terraformVariables() {
		for _, file := range filepath.SplitList(env[name]) {
			if rest, ok := strings.CutPrefix(file, "~/"); ok { // as the providers do
				file = filepath.Join(env["HOME"], rest)
			}
			if !slices.ContainsFunc(files, func(own string) bool { return proxy.SameFile(own, file) }) {
				return fmt.Errorf("%s is %q, but --context is for %q: say which cluster you mean with --kubeconfig", name, env[name], joinPaths(files))
			}
		}
	}
	return nil
}

// closeOtherWays keeps a program that we don't know from finding another cluster
// than that of the kubeconfig file.
func (s *session) closeOtherWays(env environment, file string) {
	if !s.choosesCluster() {
		return
	}
	for _, name := range terraformVariables() {
		if env[name] != "" {
			env[name] = file
		}
	}
	// Many programs try the Pod's service account before KUBECONFIG.
	delete(env, podVariable)
}

// podVariable is how client-go knows that it runs in a Pod.
const podVariable = "KUBERNETES_SERVICE_HOST"

func (s *session) stopExcluded(name string) error {
	return fmt.Errorf("won't run %s with %s: it always gets your own environment, so it could reach another cluster or namespace than you chose. "+
		"Leave the flag out, and choose in its own configuration", name, s.choiceFlag())
}

// checkCall stops a call that would leave the chosen cluster. files are those that it would read.
func (s *session) checkCall(name string, c call, files []string) error {
	if !s.choosesCluster() {
		return nil
	}
	stop := func(reason string) error {
		return fmt.Errorf("stopped %s: %s, but headway was started with %s", name, reason, s.choiceFlag())
	}
	chosenFile := func(file string) bool {
		return proxy.SameFile(file, s.Choice.Kubeconfig) || s.holds(file) || isGenerated(file)
	}
	context := cmp.Or(c.context, s.switchedTo(), s.Choice.Context)
	switch {
	case c.server != "":
		return stop(c.server + " may name another cluster")
	case s.Choice.Kubeconfig != "" && (len(files) == 0 || !chosenFile(files[0])):
		return stop(fmt.Sprintf("it would read %q", joinPaths(files)))
	case s.Choice.Context != "" && context != s.Choice.Context:
		return s.stopContext(name, context)
	}
	return nil
}

// checkEntries is the part of checkCall that needs the kubeconfig.
func (s *session) checkEntries(name string, c call, real *proxy.Kubeconfig) error {
	if s.Choice.Context == "" {
		return nil
	}
	chosen, current := real.Config.Contexts[s.Choice.Context], real.Config.CurrentContext
	switch {
	case cmp.Or(c.cluster, chosen.Cluster) != chosen.Cluster || cmp.Or(c.user, chosen.AuthInfo) != chosen.AuthInfo:
		return fmt.Errorf("stopped %s: its --cluster or --user is not that of the context %q, and headway was started with --context", name, s.Choice.Context)
	case c.context == "" && current != s.Choice.Context && slices.ContainsFunc(real.Files(), s.holdsGenerated):
		// Something has switched contexts in the file that we gave it.
		return s.stopContext(name, current)
	}
	return nil
}

func (s *session) holdsGenerated(path string) bool { return filepath.Dir(path) == s.path(generatedDir) }

func (s *session) stopContext(name, context string) error {
	return fmt.Errorf("stopped %s: context %q is not served, because headway was started with --context: leave that flag out to use every context", name, context)
}

// A script that switches to another context means its later commands for that one. They
// must not carry on in ours, so the switch is noted in a file.
const switchedFile = "switched"

func (s *session) switchedTo() string {
	if s.Choice.Context == "" {
		return ""
	}
	name, _ := os.ReadFile(s.path(switchedFile)) // Usually there is none.
	return string(name)
}

// chooseInConfig applies the choice to "kubectl config", which works on the real files.
// It reports whether the call only asks where requests go, and so must see the choice.
func (s *session) chooseInConfig(words []string, args arguments, files []string) (asks bool, err error) {
	if !s.needsCopy() || !slices.Equal(files, s.Files) {
		return false, nil
	}
	words = append(slices.Clone(words), "", "", "")
	switchTo := ""
	switch words[1] {
	case "current-context":
		return s.switchedTo() == "", nil
	case "view":
		return s.switchedTo() == "" && args.first("--minify") != "" && args.first("--context") == "", nil
	case "use-context", "use":
		switchTo = words[2]
	case "set":
		if words[2] == "current-context" {
			switchTo = words[3]
		}
	case "set-context":
		if i := slices.Index(args, "--current"); i >= 0 && s.Choice.Context != "" && s.switchedTo() == "" {
			args[i] = s.Choice.Context
		}
	}
	if switchTo == "" || s.Choice.Context == "" {
		return false, nil
	}
	return false, proxy.WriteWhole(s.path(switchedFile), []byte(switchTo), 0o600)
}
