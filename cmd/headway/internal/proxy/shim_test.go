package proxy

import (
	"os"
	"path/filepath"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/headway/headway/cmd/headway/internal/proxy/terraform"
)

// The block is safe beside a context that has a plug-in, and not beside one with a token.
func TestAShimSeesTheContextThatTheScriptHasJustChosen(t *testing.T) {
	config := twoClusters(t)
	config.AuthInfos["bob"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "login", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}}
	r := &run{ready: make(chan struct{})}
	r.server = startServer(t, Options{Settle: r.settle})
	m, real := newMirror(r.server, t, config, Source{})
	r.mirrors = []*mirror{m}
	close(r.ready)
	dir := t.TempDir()
	check(os.WriteFile(filepath.Join(dir, "main.tf"), []byte(`provider "kubernetes" {
  host                   = var.host
  cluster_ca_certificate = var.ca
  exec { command = "login" }
}
`), 0o600))
	shim := r.shimSetup(terraform.Setup{StandIns: map[string][]string{m.path: {real}}}, "")

	for _, step := range []struct{ context, want string }{{"b", m.path}, {"a", real}} {
		editFile(m.path, func(c *clientcmdapi.Config) { c.CurrentContext = step.context })
		m.done = nil // A coarse clock may give both edits one stamp.
		env := environment{"KUBE_CONFIG_PATH": real}
		must(shim.prepare(t.Context(), []string{"-chdir=" + dir, "apply"}, env))
		if got := env["KUBE_CONFIG_PATH"]; got != step.want {
			t.Errorf("in context %s, Terraform got %s, want %s", step.context, got, step.want)
		}
	}
}
