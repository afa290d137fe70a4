//go:build unix

package proxy

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// pacedShell is a paced program that does whatever a test needs, as a Python script might.
const pacedShell = "headway run --pace sh -- sh -c "

func TestARestoredKubeconfigIsWhole(t *testing.T) {
	w := newWorkstation(t, "kubectl")
	w.env = append(w.env, "KUBECONFIG="+w.kubeconfig)
	before := w.read(".kube/config")
	for _, flags := range []string{"", "--kubeconfig .kube/config", "--context staging", "--pace sh"} {
		w.sh("headway run "+flags, `rm -f backup; $RUN -- sh -c 'cp "$KUBECONFIG" backup'; $RUN -- sh -c 'cp backup "$KUBECONFIG"'`)
		if after := w.read(".kube/config"); after != before || !exists(w.path("backup")) {
			t.Errorf("with %q, the kubeconfig became:\n%s", flags, after)
		}
	}
}

func TestAnEditOfTheReadOnlyKubeconfigIsKeptAndReported(t *testing.T) {
	w := newWorkstation(t, "kubectl")
	before := w.read(".kube/config")
	// Root needs no chmod.
	r := w.sh("", `headway run -q --pace sh -- sh -c 'chmod u+w "$KUBECONFIG"; cat staging.yaml > "$KUBECONFIG"; kubectl'`)
	kept := regexp.MustCompile(`the edited file is "(.*?)"`).FindStringSubmatch(r.Stderr)
	if r.Stdout != "staging as dave\n" || kept == nil || string(must(os.ReadFile(kept[1]))) != w.read("staging.yaml") || w.read(".kube/config") != before {
		t.Errorf("got %+v", r)
	}
}

func TestExcludedProgramsGetTheUsersEnvironment(t *testing.T) {
	w := newWorkstation(t, "kubectl", "terraform", "tofu", "terragrunt", "pulumi", "argocd", "terraform_1.9.2")
	w.env = append(w.env, "PLAY=environment", "HTTPS_PROXY=http://127.0.0.1:1", "KUBE_CONFIG_PATH="+w.kubeconfig)
	w.write("deploy", "#!/usr/bin/env sh\npulumi up\n")
	shells := regexp.MustCompile(`(?m)^(_|SHLVL|OLDPWD)=.*\n`)
	want := shells.ReplaceAllString(w.sh("", "pulumi").Stdout, "")
	for _, command := range []string{
		"terraform apply", "tofu apply", "terragrunt apply", "pulumi up", "argocd cluster add", "terraform_1.9.2",
		"sh -c 'pulumi up'", "./deploy", "timeout 100 tofu apply", "env argocd",
		"--pace sh sh -c terraform", "--pace sh sh -c ./deploy", "--pace sh sh -c 'headway run -- ./deploy'", "headway run --pace sh sh -c pulumi",
	} {
		r := w.sh("", "headway run --lift-client-limits "+command)
		if diff := cmp.Diff(want, shells.ReplaceAllString(r.Stdout, "")); diff != "" || !strings.Contains(r.Stderr, "--pace") {
			t.Errorf("%s (-directly +under run):\n%s%s", command, diff, r.Stderr)
		}
	}
	// Without a shim in between, only PATH differs.
	path := regexp.MustCompile(`(?m)^(_|SHLVL|OLDPWD|PATH)=.*\n`)
	if diff := cmp.Diff(path.ReplaceAllString(want, ""), path.ReplaceAllString(w.sh("", `headway run --lift-client-limits -- sh -c '$BIN/pulumi'`).Stdout, "")); diff != "" {
		t.Errorf("by its full path (-directly +under run):\n%s", diff)
	}
	// Some shells drop a variable with such a name.
	if r := w.sh("", "headway run -- env TF_VAR_my-name=a terraform"); !strings.Contains(r.Stdout, "TF_VAR_my-name=a") {
		t.Errorf("got %+v", r)
	}
}

func TestTerraformKeepsItsCluster(t *testing.T) {
	w := newWorkstation(t, "terraform")
	w.same("staging as dave", `PLAY='kubectl provider' KUBE_CONFIG_PATH=staging.yaml $RUN terraform apply`)
	w.same("staging as dave", `PLAY='helm provider' BLOCK_CONFIG_PATHS=staging.yaml $RUN terraform apply saved-plan`)
	check(os.Remove(w.kubeconfig))
	w.same("staging as dave", `PLAY='kubectl provider' KUBE_CONFIG_PATH=staging.yaml $RUN terraform apply`)
}

func TestTerraformGetsTheChoiceOrIsStopped(t *testing.T) {
	w := newWorkstation(t, "terraform")
	w.env = append(w.env, "PLAY=kubernetes backend", "KUBE_CONFIG_PATH="+w.kubeconfig)
	for _, flags := range []string{"--context staging", "--kubeconfig staging.yaml"} {
		for _, command := range []string{"terraform apply", "terraform init", "terraform state rm a.b", "sh -c 'terraform force-unlock 1'", "env HEADWAY=off terraform workspace delete old"} {
			if r := w.sh("", "headway run "+flags+" -- "+command); r.Status != 1 || r.Stdout != "" || !strings.Contains(r.Stderr, "won't run terraform with") {
				t.Errorf("%s %s: got %+v", flags, command, r)
			}
		}
		if r := w.sh("", "headway run "+flags+` -- sh -c '$BIN/terraform init'`); !strings.HasPrefix(r.Stdout, "staging as") {
			t.Errorf("%s, by its full path: got %+v", flags, r)
		}
	}
}

func TestTheProxyRefusesAnExcludedProgramThatHasNoShim(t *testing.T) {
	w := newWorkstation(t, "terraform", "pulumi", "argocd")
	for name, want := range map[string]string{"terraform": "Terraform and OpenTofu are not served", "pulumi": "Pulumi is not served", "argocd": "argocd is not served"} {
		if r := w.sh("", pacedShell+`'$BIN/`+name+`'`); r.Status != 1 || !strings.Contains(r.Stderr, "403 Forbidden") || !strings.Contains(r.Stderr, want) {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}

func TestOnlyShimmedProgramsInAScriptArePaced(t *testing.T) {
	w := newWorkstation(t, "kubectl", "helm", "flux")
	w.write("script", "#!/bin/sh -e\nkubectl version; helm list; flux check\n")
	for line, want := range map[string]string{
		"-- sh -c 'kubectl version'": "1 request,", "-- ./script": "2 requests,", "--pace flux -- ./script": "3 requests,", "-- flux": "1 request,",
		"-- timeout 100 flux": "nothing was paced", "--pace flux,absent -- timeout 100 flux": `--pace "absent" has no effect`,
	} {
		if r := w.sh("", "headway run "+line); r.Status != 0 || !strings.HasPrefix(r.Stdout, "prod as alice") || !strings.Contains(r.Stderr, want) {
			t.Errorf("%s: got %+v, want %q", line, r, want)
		}
	}
	w.same("missing", `$RUN sh -c 'command -v argocd || echo missing'`)
}

func TestAScriptNeedsNoKubeconfigAtItsStart(t *testing.T) {
	w := newWorkstation(t, "kubectl")
	if said := w.same("staging as dave", `rm -f new; KUBECONFIG=new $RUN sh -c 'cp staging.yaml new; kubectl'`); !strings.Contains(said, "1 request,") {
		t.Errorf("it wasn't paced: %s", said)
	}
}

// A version manager's kubectl looks on PATH for the next one.
func TestAWrapperWithTheToolsNameDoesNotFindTheShimAgain(t *testing.T) {
	w := newWorkstation(t, "kubectl")
	w.write("wrappers/kubectl", "#!/bin/sh\necho wrapper\nPATH=$(echo \"$PATH\" | sed \"s|$HOME/wrappers:||\")\nexec kubectl\n")
	for _, command := range []string{"kubectl", "sh -c kubectl"} {
		if said := w.same("wrapper\nprod as alice", `PATH=$HOME/wrappers:$PATH; $RUN `+command); !strings.Contains(said, "1 request,") {
			t.Errorf("%s wasn't paced once: %s", command, said)
		}
	}
}

func TestAShimWorksFromAFolderWithASpace(t *testing.T) {
	w := newWorkstation(t, "kubectl")
	r := w.sh("", `mkdir "it's here"; cp $BIN/headway "it's here/"; TMPDIR="$HOME/it's here" "it's here/headway" run -- sh -c kubectl`)
	if r.Stdout != "prod as alice\n" || !strings.Contains(r.Stderr, "1 request,") {
		t.Errorf("got %+v", r)
	}
}

func TestKubectlConfigAndPluginsSeeTheRealFile(t *testing.T) {
	w := newWorkstation(t).install("kubectl")
	w.write("../bin/kubectl-show-the_file", "#!/bin/sh\necho \"${KUBECONFIG-unset}\"\n")
	w.write(".kube/kuberc", "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\naliases:\n- {name: cfg, command: config, prependArgs: [view]}\n")
	view := strings.TrimSpace(w.sh("", "kubectl config view --raw").Stdout)
	for _, command := range []string{"kubectl config view --raw", "sh -c 'kubectl -v 0 --context=prod config view --raw'"} {
		w.same(view, "$RUN "+command)
	}
	w.same(strings.TrimSpace(w.sh("", "kubectl config view").Stdout), "$RUN kubectl cfg")
	w.same("unset", "$RUN sh -c 'kubectl show the-file'")
	if r := w.sh("", pacedShell+`'kubectl show the-file; kubectl --kubeconfig "$KUBECONFIG" config view --raw'`); r.Stdout != "unset\n"+view+"\n" {
		t.Errorf("under a paced program, got %+v", r)
	}
}

func TestAPacedProgramsKubeconfigFollowsTheRealOne(t *testing.T) {
	w := newWorkstation(t, "client").install("kubectl")
	r := w.sh("", pacedShell+`'client; kubectl config use-context staging >&2; client
cp staging.yaml .kube/config; until grep -q "current-context: other" "$KUBECONFIG"; do sleep 0.02; done; client'`)
	if r.Stdout != "prod as alice\nstaging as bob\nstaging as dave\n" || !strings.Contains(r.Stderr, "3 requests,") {
		t.Errorf("got %+v", r)
	}
}

func TestAKubercsPolicyOnPluginsHolds(t *testing.T) {
	w := newWorkstation(t, "kubectl")
	w.editConfig(func(c *clientcmdapi.Config) { c.CurrentContext = "plugin" })
	for _, command := range []string{"kubectl", "sh -c kubectl"} {
		if said := w.same("staging as carol", "KUBERC_ALLOWS=login $RUN "+command); !strings.Contains(said, "1 request,") {
			t.Errorf("%s wasn't paced: %s", command, said)
		}
		if said := w.same("", "KUBERC_ALLOWS=true $RUN "+command); !strings.Contains(said, "not permitted by the credential plugin allowlist") {
			t.Errorf("%s: got %s", command, said)
		}
	}
}

func TestAPluginSeesWhatItWouldDirectly(t *testing.T) {
	w := newWorkstation(t, "kubectl", "client")
	w.write("../bin/login", strings.Replace(loginScript, "\n", "\necho \"$KUBECONFIG $KUBECACHEDIR $KUBERNETES_EXEC_INFO\" > ~/seen\n", 1))
	w.env = append(w.env, "KUBECONFIG="+w.kubeconfig, "KUBECACHEDIR=/cache")
	w.editConfig(func(c *clientcmdapi.Config) { c.CurrentContext = "plugin" })
	if w.same("staging as carol", "$RUN kubectl"); !strings.HasPrefix(w.read("seen"), w.kubeconfig+" /cache ") {
		t.Errorf("the plug-in saw %s", w.read("seen"))
	}

	w.editConfig(func(c *clientcmdapi.Config) { c.AuthInfos["plugin"].Exec.ProvideClusterInfo = true })
	said := w.same("staging as carol", "$RUN kubectl")
	if !strings.Contains(w.read("seen"), w.clusters["staging"].Server) || !strings.Contains(said, "kubectl is not paced, because its exec plug-in depends on the cluster's real address") {
		t.Errorf("the plug-in saw %s, and headway said %s", w.read("seen"), said)
	}
	w.editConfig(func(c *clientcmdapi.Config) { c.CurrentContext = "prod" })
	if w.same("staging as carol", "USE_CONTEXT=plugin $RUN client"); !strings.Contains(w.read("seen"), w.clusters["staging"].Server) {
		t.Errorf("in another context than the current one, the plug-in saw %s", w.read("seen"))
	}
}
