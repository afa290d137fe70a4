package run

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headway/headway/cmd/headway/internal/child"
)

// A call is what a program's arguments and variables say about its cluster.
type call struct {
	// known is true of kubectl, oc and Helm, whose flags we can read. Of any other
	// program we know only that --kubeconfig is likely to name a file.
	known bool
	// kubeconfig, context, cluster and user are the values of those flags.
	kubeconfig, context, cluster, user string
	// server, token and connection are the names of the settings, if any, that give it
	// an address, a token, or other credentials or TLS settings of its own.
	server, token, connection string
	// config is the arguments of "kubectl config" that aren't flags, starting with that word.
	config []string
	// needsRealFile is true if it may edit the kubeconfig, or print what is in it.
	needsRealFile bool
}

// parseCall reads the arguments that follow a program's name.
func parseCall(name string, args arguments, env environment) call {
	switch name {
	case "kubectl", "oc":
		return parseKubectl(name, args, env)
	case "helm":
		return parseHelm(args, env)
	}
	return call{kubeconfig: cmp.Or(args.value("--kubeconfig"), args.value("-kubeconfig"))}
}

func parseKubectl(name string, args arguments, env environment) call {
	c := call{
		known:      true,
		kubeconfig: args.value("--kubeconfig"), context: args.value("--context"), cluster: args.value("--cluster"), user: args.value("--user"),
		server: args.first("--server"), token: args.first("--token"),
		connection: args.first("--client-certificate", "--client-key", "--username", "--password",
			"--certificate-authority", "--insecure-skip-tls-verify", "--tls-server-name"),
	}
	words := append(args.words(), "", "")
	verb, object := words[0], words[1]
	if isPlugin(name, args) {
		c.needsRealFile = true
		return c
	}
	if slices.ContainsFunc(args.own(), func(arg string) bool { return strings.HasPrefix(arg, "-s") }) {
		c.server = "-s"
	}
	switch verb {
	case "config":
		c.config, c.needsRealFile = args.words(), true
	case "cluster-info", "login", "logout", "project", "new-project", "whoami": // All but the first are oc's.
		c.needsRealFile = true
	case "create", "set":
		if strings.HasSuffix(object, "rolebinding") || object == "subject" {
			c.user = "" // Here --user says whom to bind.
		}
	}
	if name == "kubectl" {
		c.applyKuberc(cmp.Or(args.value("--kuberc"), env["KUBERC"], filepath.Join(clientcmd.RecommendedConfigDir, "kuberc")), verb)
	}
	return c
}

// isPlugin reports whether kubectl would find a plug-in for the arguments. It tries
// kubectl-a, then kubectl-a-b, and so on, up to the first flag.
func isPlugin(name string, args arguments) bool {
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") || strings.ContainsAny(arg, `/\`) {
			break
		}
		name += "-" + strings.ReplaceAll(arg, "-", "_")
		if _, err := child.Find(name); err == nil {
			return true
		}
	}
	return false
}

// applyKuberc notes what kubectl's preferences add to the arguments. An alias may
// stand for anything, "config" included.
func (c *call) applyKuberc(path, verb string) {
	var kuberc struct {
		Aliases  []struct{ Name string }
		Defaults []struct {
			Command string
			Options []struct{ Name string }
		}
	}
	if !isRegular(path) {
		return
	}
	data, _ := os.ReadFile(path)
	_ = yaml.Unmarshal(data, &kuberc) // kubectl reports a file that it can't read.
	for _, alias := range kuberc.Aliases {
		c.needsRealFile = c.needsRealFile || alias.Name == verb
	}
	for _, defaults := range kuberc.Defaults {
		if first, _, _ := strings.Cut(defaults.Command, " "); first != verb {
			continue
		}
		for _, option := range defaults.Options {
			switch option.Name {
			case "kubeconfig", "context", "cluster", "server":
				c.server = "the kuberc's default for --" + option.Name
			case "user", "token", "client-certificate", "certificate-authority", "insecure-skip-tls-verify", "tls-server-name":
				c.connection = "the kuberc's default for --" + option.Name
			}
		}
	}
}

func parseHelm(args arguments, env environment) call {
	setting := func(flag, variable string) string {
		// Helm passes every variable to its plug-ins, as "" or "false" if it isn't set.
		if value := env[variable]; value != "" && value != "false" {
			return variable
		}
		return args.first(flag)
	}
	return call{
		known:      true,
		kubeconfig: args.value("--kubeconfig"), context: cmp.Or(args.value("--kube-context"), env["HELM_KUBECONTEXT"]),
		server: setting("--kube-apiserver", "HELM_KUBEAPISERVER"), token: setting("--kube-token", "HELM_KUBETOKEN"),
		connection: cmp.Or(setting("--kube-ca-file", "HELM_KUBECAFILE"), setting("--kube-tls-server-name", "HELM_KUBETLS_SERVER_NAME"),
			setting("--kube-insecure-skip-tls-verify", "HELM_KUBEINSECURE_SKIP_TLS_VERIFY")),
	}
}

// arguments are those after a program's name, in the syntax of package pflag.
type arguments []string

// own returns those before "--". The rest are for a program in a container.
func (a arguments) own() arguments {
	if end := slices.Index(a, "--"); end >= 0 {
		return a[:end]
	}
	return a
}

// first returns the first of the flags that is present, or "".
func (a arguments) first(flags ...string) string {
	for _, arg := range a.own() {
		if name, value, _ := strings.Cut(arg, "="); slices.Contains(flags, name) && value != "false" {
			return name
		}
	}
	return ""
}

// value returns the last value of a flag, or "".
func (a arguments) value(flag string) string {
	value, _ := a.cut(flag)
	return value
}

// cut returns the last value of a flag, and the arguments without that flag.
func (a arguments) cut(flag string) (value string, rest arguments) {
	own := a.own()
	for i := 0; i < len(own); i++ {
		if joined, ok := strings.CutPrefix(own[i], flag+"="); ok {
			value = joined
		} else if own[i] == flag && i+1 < len(own) {
			i++
			value = own[i]
		} else {
			rest = append(rest, own[i])
		}
	}
	return value, append(rest, a[len(own):]...)
}

// words returns kubectl's arguments that are neither flags nor their values. As cobra
// does when it looks for the subcommand, it takes a flag to have a value unless it is
// one of the global switches.
func (a arguments) words() (words []string) {
	switches := []string{"--insecure-skip-tls-verify", "--match-server-version", "--warnings-as-errors", "--disable-compression"}
	own := a.own()
	for i := 0; i < len(own); i++ {
		switch arg := own[i]; {
		case !strings.HasPrefix(arg, "-"):
			words = append(words, arg)
		case strings.Contains(arg, "=") || slices.Contains(switches, arg):
		case strings.HasPrefix(arg, "--") || len(arg) == 2:
			i++
		}
	}
	return words
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
