package run

import (
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headway/headway"
	"github.com/headway/headway/cmd/headway/internal/proxy"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newRun opens a run whose kubeconfig has the contexts "token", which is current, and "oidc".
func newRun(t *testing.T, choice proxy.Source) (*run, environment) {
	backend := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization")) }))
	t.Cleanup(backend.Close)
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "ca.crt"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: backend.Certificate().Raw})))
	writeFile(t, filepath.Join(dir, "config"), `current-context: token
clusters: [{name: c, cluster: {server: "`+backend.URL+`", certificate-authority: ca.crt, extensions: [{name: e, extension: {a: b}}]}}]
contexts: [{name: token, context: {cluster: c, user: token, extensions: [{name: e, extension: {kept: true}}]}}, {name: oidc, context: {cluster: c, user: oidc}}]
users: [{name: token, user: {token: secret}}, {name: oidc, user: {auth-provider: {name: oidc, config: {refresh-token: once}}}}]
`)
	for name, value := range map[string]string{"HOME": dir, "TMPDIR": dir, "HEADWAY": "", podVariable: ""} {
		t.Setenv(name, value)
	}
	r := &run{Options: Options{Source: choice, Quiet: true, LiftLimits: true, Pacer: must(headway.New(headway.Policy{}, headway.WithLogger(logr.Discard())))}}
	t.Cleanup(r.close)
	env := environment{"KUBECONFIG": filepath.Join(dir, "config"), "KUBERC": "off", "HTTPS_PROXY": "http://127.0.0.1:1", "no_proxy": "", podVariable: "pod"}
	if err := r.open(t.Context(), env, false); err != nil {
		t.Fatal(err)
	}
	return r, env
}

func (r *run) prepared(t *testing.T, env environment, name string, args ...string) *launch {
	t.Helper()
	l := &launch{name: name, args: args, env: maps.Clone(env)}
	if err := r.session.prepare(t.Context(), l); err != nil {
		t.Fatal(err)
	}
	return l
}

func TestUndoGivesBackTheUsersEnvironmentWithTheProgramsOwnChanges(t *testing.T) {
	r, users := newRun(t, proxy.Source{Context: "token"})
	l := r.prepared(t, users, "client")
	if _, inPod := l.env[podVariable]; !l.record.Paced || l.env["HELM_QPS"] == "" || l.env["no_proxy"] != "127.0.0.1" || inPod {
		t.Fatalf("got %+v", l)
	}
	l.env["KUBECONFIG"], l.env["HELM_QPS"] = joinPaths([]string{"extra", l.env["KUBECONFIG"]}), "3"
	users["KUBECONFIG"], users["HELM_QPS"] = joinPaths([]string{"extra", users["KUBECONFIG"]}), "3"
	r.session.undo(l.env)
	if diff := cmp.Diff(users, l.env); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCallsWithOneKubeconfigShareAStandInWithoutCredentials(t *testing.T) {
	r, env := newRun(t, proxy.Source{})
	first, second := r.prepared(t, env, "kubectl", "get", "pods"), r.prepared(t, env, "kubectl", "version", "--kubeconfig", env["KUBECONFIG"])
	path := first.env["KUBECONFIG"]
	if text := string(must(os.ReadFile(path))); path != second.env["KUBECONFIG"] || len(second.args) != 1 || strings.Contains(text, "secret") || !strings.Contains(text, "kept: true") {
		t.Errorf("got %+v and %+v, with\n%s", first, second, text)
	}
	cfg := must(clientcmd.BuildConfigFromFlags("", path))
	resp := must(must(rest.HTTPClientFor(cfg)).Get(cfg.Host + "/api"))
	defer resp.Body.Close()
	if got := string(must(io.ReadAll(resp.Body))); got != "Bearer secret" {
		t.Errorf("the server saw %q", got)
	}
}

// Its refresh token may be good for one use, so the new one must reach the real file.
func TestAnAuthProviderSavesItsTokensInTheRealFile(t *testing.T) {
	r, env := newRun(t, proxy.Source{})
	if diff := cmp.Diff(env, r.prepared(t, env, "kubectl", "get", "pods", "--context", "oidc").env); diff != "" {
		t.Errorf("(-the user's +got):\n%s", diff)
	}
	r, env = newRun(t, proxy.Source{Context: "oidc"})
	config := must((&clientcmd.ClientConfigLoadingRules{Precedence: r.prepared(t, env, "kubectl", "get", "pods").env.kubeconfigFiles()}).Load())
	if origin := config.AuthInfos["oidc"].LocationOfOrigin; origin != env["KUBECONFIG"] || config.CurrentContext != "oidc" {
		t.Errorf("the context is %q, and its user would be saved in %s", config.CurrentContext, origin)
	}
}

func TestACopySavedOverTheRealFileLosesNoClusterOrUser(t *testing.T) {
	r, env := newRun(t, proxy.Source{Context: "token"})
	l := &launch{name: "sh", kind: launcher, env: env}
	if err := r.session.prepare(t.Context(), l); err != nil {
		t.Fatal(err)
	}
	if config := must(clientcmd.LoadFromFile(l.env["KUBECONFIG"])); len(config.AuthInfos) != 2 || len(config.Contexts) != 2 || config.Contexts["oidc"] != nil {
		t.Errorf("got %+v", config)
	}
}

func TestControlPathsNeedTheSessionsToken(t *testing.T) {
	r, _ := newRun(t, proxy.Source{})
	stranger := *r.session.Proxy
	stranger.Token = "guess"
	if _, err := stranger.post(t.Context(), admitPath, nil); err == nil || !strings.Contains(err.Error(), "not the proxy's") {
		t.Errorf("got %v", err)
	}
}
