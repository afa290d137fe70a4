package run

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestParseCallFindsWhatChoosesTheCluster(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	kuberc := filepath.Join(dir, "kuberc")
	writeFile(t, kuberc, "\ufeffaliases:\r\n- {name: ctx, command: config}\r\ndefaults:\r\n- command: drain\r\n  options: [{name: server, default: x}]\r\n")
	for line, want := range map[string]call{
		"kubectl get pods": {},
		"kubectl --context=a get --context b --kubeconfig f": {context: "b", kubeconfig: "f"},
		"kubectl exec a -- kubectl --server x config":        {},
		"kubectl get configmap config":                       {},
		"kubectl -n config get pods":                         {},
		"kubectl -nteam --warnings-as-errors config view":    {config: []string{"config", "view"}, needsRealFile: true},
		"kubectl -shttps://a get pods":                       {server: "-s"},
		"kubectl get pods --server-print=false --user u":     {user: "u"},
		"kubectl create rolebinding a --user u":              {},
		"kubectl get pods --insecure-skip-tls-verify":        {connection: "--insecure-skip-tls-verify"},
		"kubectl get pods --insecure-skip-tls-verify=false":  {},
		"kubectl get pods --token=secret":                    {token: "--token"},
		"kubectl cluster-info":                               {needsRealFile: true},
		"kubectl ctx":                                        {needsRealFile: true},
		"kubectl drain a":                                    {server: "the kuberc's default for --server"},
		"oc project team":                                    {needsRealFile: true},
		"helm list --kube-context a --username u":            {context: "a"},
		"helm list --kube-apiserver=x":                       {context: "ambient", server: "--kube-apiserver"},
	} {
		words := strings.Fields(line)
		want.known = true
		got := parseCall(words[0], words[1:], environment{"KUBERC": kuberc, "HELM_KUBECONTEXT": "ambient", "HELM_KUBEINSECURE_SKIP_TLS_VERIFY": "false"})
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(call{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", line, diff)
		}
	}
}

func FuzzCutKeepsTheOtherArguments(f *testing.F) {
	f.Add("get --kubeconfig a -n b --kubeconfig=c -- --kubeconfig d")
	f.Add("--kubeconfig")
	f.Fuzz(func(t *testing.T, line string) {
		args := arguments(strings.Split(line, " "))
		before := slices.Clone(args)
		_, rest := args.cut("--kubeconfig")
		args.words()
		if !slices.Equal(args, before) || !slices.Equal(rest[len(rest.own()):], args[len(args.own()):]) || rest.value("--kubeconfig") != "" {
			t.Errorf("%q became %q", before, rest)
		}
		if !strings.Contains(line, "--kubeconfig") && !slices.Equal(rest, args) {
			t.Errorf("%q became %q", before, rest)
		}
	})
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}
