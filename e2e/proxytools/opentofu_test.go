//go:build unix

package proxytools

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/proxy/world"
)

const (
	variables = `variable "name" {}
variable "staging" {}
variable "token" {}
`
	// stagingServer and stagingPlugin together are the usual form on EKS.
	stagingServer = `
  host                   = var.staging
  cluster_ca_certificate = file("~/staging.crt")
`
	stagingPlugin = `
  exec {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = "login"
    env         = { PROFILE = "other" }
  }
`
	release = `resource "helm_release" "a" {
  name  = "${var.name}release"
  chart = pathexpand("~/chart")
  set   = [{ name = "name", value = "${var.name}a" }]
}
`
)

// object is a ConfigMap with a provider block of its own.
func object(suffix, block string) string {
	return fmt.Sprintf(`provider "kubernetes" {
  alias = %[1]q
  %[2]s
}
resource "kubernetes_config_map_v1" %[1]q {
  provider = kubernetes.%[1]s
  metadata { name = "${var.name}%[1]s" }
}
`, suffix, block)
}

func testOpenTofu(t *testing.T, w *world.World) {
	const apply = "tofu -chdir=infra apply -auto-approve -no-color"
	mirror := providerMirror(t)
	for _, tc := range []struct {
		name, config, before, command string
		want                          string
	}{
		{name: "host and exec", config: object("a", stagingServer+stagingPlugin), want: "a: staging/default as other"},
		{name: "config_paths", config: object("a", `config_paths = ["~/staging.yaml"]`), command: `sh -c "` + apply + `"`, want: "a: staging/default as user"},
		{name: "Helm with config_paths", config: helmOnStaging, want: "a: staging/default as user"},
		{name: "Helm from the environment", before: `export KUBE_CONFIG_PATHS=~/staging.yaml:$KUBECONFIG`, config: release, want: "a: staging/default as user"},
		{name: "environment beside host and exec", before: `export KUBE_CONFIG_PATH=$KUBECONFIG`,
			config:  object("a", "") + object("b", stagingServer+stagingPlugin) + object("c", `config_context = "prod"`),
			command: `sh -c "kubectl config use-context plugin; ` + apply + `"`,
			want:    "a: staging/default as user, b: staging/default as other, c: prod/default as user"},
		{name: "environment under a token", before: `export KUBE_CONFIG_PATH=~/staging.yaml`, config: object("a", "token = var.token"), want: "a: staging/default as tenant-1"},
		{name: "saved plan", config: helmOnStaging, before: `tofu -chdir=infra plan -out saved > plan.log; rm infra/main.tf`,
			command: "tofu -chdir=infra apply -no-color saved", want: "a: staging/default as user"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			for _, prefix := range []string{"headway run --", ""} {
				got := newTofuShell(t, w, mirror, tc.config).Run(prefix, initialize+tc.before+"\n$RUN "+cmp.Or(tc.command, apply))
				if got.Landed != tc.want || got.Status != 0 || prefix != "" && !strings.Contains(got.Output, "nothing was paced") {
					t.Fatalf("with the prefix %q, got %+v\nwant %s, unpaced", prefix, got, tc.want)
				}
			}
		})
	}

	const backend = "terraform {\n  backend \"kubernetes\" { secret_suffix = \"state\" }\n}\n"
	// A paced program starts it by its full path, and passes its own kubeconfig on.
	const handedOn = `headway run --pace sh -- sh -c 'KUBE_CONFIG_PATH=$KUBECONFIG ~/bin/`
	for _, tc := range []struct{ name, config, script, want, says string }{
		{"through headway proxy", object("a", ""), initialize + viaProxy + apply, "a: prod/default as user", "Stopped"},
		{"with a choice", object("a", ""), initialize + `KUBE_CONFIG_PATH=$KUBECONFIG headway run --context staging -- sh -c "` + apply + `"`, "", "won't run tofu with --context"},
		{"with a choice, by its full path", object("a", `config_path = "~/.kube/config"`),
			initialize + `headway run --context plugin -- sh -c '~/bin/` + apply + `'`, "a: staging/default as user", ""},
		{"provider with a stand-in", object("a", ""), initialize + handedOn + apply + `'`, "", "Terraform and OpenTofu are not served"},
		{"Helm with a stand-in", release, initialize + handedOn + apply + `'`, "", "Terraform and OpenTofu are not served"},
		{"backend with a stand-in", backend, handedOn + `tofu -chdir=infra init -no-color'`, "", "Terraform and OpenTofu are not served"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			got := newTofuShell(t, w, mirror, tc.config).Run("", tc.script)
			if got.Landed != tc.want || (got.Status == 0) != (tc.want != "") || !strings.Contains(got.Output, tc.says) {
				t.Errorf("got %+v\nwant %q and %q", got, tc.want, tc.says)
			}
		})
	}
}

const (
	helmOnStaging = `provider "helm" { kubernetes = { config_paths = ["~/staging.yaml"] } }` + "\n" + release
	initialize    = `export TF_VAR_name=$NAME TF_VAR_staging=$STAGING TF_VAR_token=$STAGING_TOKEN
tofu -chdir=infra init -no-color > init.log
`
	// viaProxy is the recipe in the docs.
	viaProxy = `rm -f paced.yaml
headway proxy --write-kubeconfig paced.yaml &
while [ ! -e paced.yaml ] && kill -0 $! 2>/dev/null; do sleep 0.1; done
trap "kill $!; wait" EXIT
[ -e paced.yaml ] && KUBE_CONFIG_PATH=$PWD/paced.yaml `
)

func newTofuShell(t *testing.T, w *world.World, mirror, config string) *world.Shell {
	sh := w.NewShell(t, "tofu")
	sh.Write("infra/main.tf", variables+config)
	sh.Write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n")
	sh.Write("chart/templates/map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Values.name }} }\n")
	sh.Write("tofurc", fmt.Sprintf("disable_checkpoint = true\nprovider_installation {\n  filesystem_mirror { path = %q }\n}\n", mirror))
	// A provider's socket must have a short path.
	sh.Env = append(sh.Env, "TF_CLI_CONFIG_FILE="+sh.Path("tofurc"), "CHECKPOINT_DISABLE=1", "TF_INPUT=0", "TMPDIR="+shortTempDir(t))
	return sh
}

// providerMirror lays the providers out as a filesystem_mirror, so that nothing is downloaded.
func providerMirror(t *testing.T) string {
	mirror := t.TempDir()
	for _, name := range []string{"kubernetes", "helm"} {
		program := "terraform-provider-" + name
		dir := filepath.Join(mirror, "registry.opentofu.org", "hashicorp", name, "3.0.0", runtime.GOOS+"_"+runtime.GOARCH)
		// A script, since "init" hashes every byte of a provider.
		script := fmt.Sprintf("#!/bin/sh\nexec '%s' \"$@\"\n", world.Must(cluster.Tool(program)))
		world.Check(world.WriteExecutable(filepath.Join(dir, program), script))
	}
	return mirror
}

func shortTempDir(t *testing.T) string {
	dir := world.Must(os.MkdirTemp("", "tofu-"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}
