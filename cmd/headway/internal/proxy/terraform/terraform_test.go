package terraform

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	resource   = "resource \"kubernetes_config_map_v1\" \"a\" {}\n"
	emptyBlock = "provider \"kubernetes\" {}\n"
	ownServer  = "  host = var.host\n  cluster_ca_certificate = var.ca\n"
	withToken  = ownServer + "  token = var.token\n"
	withExec   = ownServer + "  exec {\n    command = \"login\"\n  }\n"

	kubeconfig = `{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
"clusters": [{"name": "c", "cluster": {"server": "https://c.invalid"}}], "users": [{"name": "u", "user": USER}]}`
)

func aliased(body string) string {
	return "provider \"kubernetes\" {\n  alias = \"own\"\n" + body + "}\n"
}

func TestPrepare(t *testing.T) {
	const (
		paced, direct, stopped = "paced", "direct", "stopped"
		plugin                 = `{"exec": {"command": "login"}}`
	)
	type files = map[string]string
	for _, tc := range []struct {
		name, main, args string
		more             files
		// user is in the file that KUBE_CONFIG_PATH names. Without one the variable isn't set.
		user, variable string
		chosen, inPod  bool
		want           string
		keepsLimiter   bool
	}{
		{name: "empty block", main: emptyBlock + resource, want: paced},
		{name: "no block", main: resource, want: paced},
		{name: "only a context", main: "provider \"kubernetes\" {\n  config_context = \"b\"\n}\n", want: paced},
		{name: "other providers' hosts", main: emptyBlock + "provider \"postgresql\" {\n  host = \"db\"\n}\n# provider \"helm\" { host = 1 }\n", want: paced},
		{name: "host and exec", main: aliased(withExec), want: direct},
		{name: "config_path", main: aliased("config_path = \"x\"\n"), want: direct},
		{name: "Helm 3", main: "provider \"helm\" {\n  kubernetes = { config_paths = [\"x\"] }\n}\n", want: direct},
		{name: "Helm 3, empty", main: "provider \"helm\" {\n  kubernetes = {}\n}\n", want: paced},
		{name: "Helm 3, from a variable", main: "provider \"helm\" {\n  kubernetes = local.cluster\n}\n", want: direct},
		{name: "Helm 2", main: "provider \"helm\" {\n  kubernetes {\n" + withExec + "}\n}\n", want: direct},
		{name: "dynamic exec", main: aliased("dynamic \"exec\" {\n}\n"), want: direct},
		{name: "another local name", main: "terraform {\n  required_providers {\n    k8s = { source = \"hashicorp/kubernetes\" }\n  }\n}\nprovider \"k8s\" {\n" + withToken + "}\n", want: direct},
		{name: "JSON", more: files{"main.tf.json": `{"provider": {"helm": [{"kubernetes": {"config_paths": ["x"]}}]}}`}, want: direct},
		{name: "JSON, empty", more: files{"main.tf.json": `{"provider": {"kubernetes": {}}}`}, want: paced},
		{name: "byte order mark and CRLF", main: "\ufeff" + strings.ReplaceAll(emptyBlock+resource, "\n", "\r\n"), want: paced},
		{name: "override file", main: emptyBlock + resource, more: files{"override.tofu": "provider \"kubernetes\" {\n" + withToken + "}\n"}, want: direct},
		{name: "module", main: emptyBlock, more: files{".terraform/modules/modules.json": `{"Modules": [{"Key": "m", "Dir": "m"}, {"Key": "old", "Dir": "old"}]}`, "m/main.tf": aliased(withToken)}, want: direct},
		{name: "chdir", main: emptyBlock, args: "-chdir=sub apply", more: files{"sub/main.tf": aliased(withToken)}, want: direct},
		{name: "state in a cluster", main: "terraform {\n  backend \"kubernetes\" {}\n}\n", want: direct},
		{name: "bad syntax", main: "provider {", want: direct},
		{name: "host in the environment", main: emptyBlock + resource, variable: "KUBE_HOST", want: direct},
		{name: "empty beside own", main: emptyBlock + resource + aliased(withToken), want: stopped},
		{name: "empty beside own, for init", main: emptyBlock + resource + aliased(withToken), args: "init", want: direct},
		{name: "empty beside own, in a Pod", main: emptyBlock + resource + aliased(withToken), inPod: true, want: direct},
		{name: "unused empty beside own", main: emptyBlock + aliased(withToken) + "resource \"kubernetes_secret\" \"a\" {\n  provider = kubernetes.own\n}\n", want: direct},

		{name: "variable", main: emptyBlock, user: `{"token": "t"}`, want: paced},
		{name: "variable, token over token", main: emptyBlock + aliased(withToken), user: `{"token": "t"}`, want: paced},
		{name: "variable, exec over exec", main: emptyBlock + aliased(withExec), user: plugin, want: paced},
		{name: "variable, Helm with its own server", main: "provider \"helm\" {\n  kubernetes {\n" + withToken + "}\n}\n", user: plugin, want: paced, keepsLimiter: true},
		{name: "variable, exec under token", main: aliased(withExec), user: `{"token": "t"}`, want: direct},
		{name: "variable, token under certificate", main: aliased(withToken), user: `{"client-certificate": "c"}`, want: direct},
		{name: "variable, only a host", main: aliased("host = var.host\n"), user: plugin, want: direct},
		{name: "variable, only a token", main: aliased("token = var.token\n"), user: plugin, want: direct},
		{name: "variable, only a token, with --context", main: aliased("token = var.token\n"), user: plugin, chosen: true, want: stopped},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir := t.TempDir()
			t.Chdir(dir)
			write := func(name, content string) {
				if err := cmp.Or(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o600)); err != nil {
					t.Fatal(err)
				}
			}
			write("main.tf", tc.main)
			for name, content := range tc.more {
				write(name, content)
			}
			real := filepath.Join(dir, "config")
			setup := Setup{StandIns: map[string][]string{"stand-in": {real}}, Default: "stand-in", Chosen: tc.chosen, InPod: tc.inPod, Lifted: []string{"HELM_QPS"}}
			env, original := map[string]string{"HELM_QPS": "10000", tc.variable: "value"}, ""
			delete(env, "")
			if tc.user != "" {
				write(real, strings.Replace(kubeconfig, "USER", tc.user, 1))
				env["KUBE_CONFIG_PATH"], original = "stand-in", real
				setup.Replaced = map[string]Replacement{"KUBE_CONFIG_PATH": {real, "stand-in"}}
			}
			_, err := setup.Prepare(strings.Fields(cmp.Or(tc.args, "apply")), env)
			got := map[string]string{"stand-in": paced, original: direct}[env["KUBE_CONFIG_PATH"]]
			if err != nil {
				got = stopped
			}
			if lifted := env["HELM_QPS"] != ""; got != tc.want || lifted != (got == paced && !tc.keepsLimiter) {
				t.Errorf("got %s, want %s; the environment is %v and the error %v", got, tc.want, env, err)
			}
		})
	}
}
