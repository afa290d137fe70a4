//go:build unix

package proxy

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/headway/headway/e2e/proxy/world"
)

// A workstation is a home folder, two simulated clusters, and tools that [play] stands in for.
//
// ~/.kube/config has the contexts prod (alice, and current), staging (bob), and plugin
// (staging, as $PROFILE or else carol). ~/staging.yaml has only the context other (staging, dave).
// A cluster answers "CLUSTER as USER". For /hold?until=FILE it first creates
// ~/FILE.held and waits for ~/FILE; if the client goes away, it creates ~/FILE.left.
type workstation struct {
	*user
	clusters map[string]*clientcmdapi.Cluster
}

const loginScript = `#!/bin/sh
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'${PROFILE:-carol}'"}}'
`

// await is a shell function that waits for a file, for two minutes at most.
const await = `await() { n=0; while [ ! -e "$1" ] && [ $((n += 1)) -lt 6000 ]; do sleep 0.02; done; }; `

func newWorkstation(t *testing.T, players ...string) *workstation {
	dir := t.TempDir()
	w := &workstation{user: &user{TB: t, dir: filepath.Join(dir, "home"), tmp: filepath.Join(dir, "tmp")}, clusters: map[string]*clientcmdapi.Cluster{}}
	w.home, w.kubeconfig = w.dir, filepath.Join(w.dir, ".kube/config")
	bin := filepath.Join(dir, "bin")
	w.env = []string{"HOME=" + w.home, "TMPDIR=" + w.tmp, "BIN=" + bin, "PATH=" + bin + ":/usr/bin:/bin"}
	check(os.Mkdir(w.tmp, 0o700))
	check(world.WriteExecutable(filepath.Join(bin, "login"), loginScript))
	check(os.Symlink(headway, filepath.Join(bin, "headway")))
	for _, name := range players {
		check(os.Symlink(must(os.Executable()), filepath.Join(bin, name)))
		w.env = append(w.env, "PLAY=client")
	}
	for _, name := range []string{"prod", "staging"} {
		server := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if file := r.URL.Query().Get("until"); file != "" {
				w.write(file+".held", "")
				eventually(t, file, func() bool { return exists(w.path(file)) || r.Context().Err() != nil })
				if r.Context().Err() != nil {
					w.write(file+".left", "")
				}
			}
			fmt.Fprint(rw, name, " as ", strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		}))
		t.Cleanup(func() {
			server.CloseClientConnections()
			server.Close()
		})
		ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		w.clusters[name] = &clientcmdapi.Cluster{Server: server.URL, CertificateAuthorityData: ca}
	}
	// Without this, a kubectl that finds no cluster would try localhost:8080.
	w.env = append(w.env, "KUBERNETES_MASTER="+w.clusters["prod"].Server)
	w.reset()
	return w
}

// reset makes the home folder anew.
func (w *workstation) reset() {
	check(os.RemoveAll(w.home))
	plugin := &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1", Command: "login", InteractiveMode: clientcmdapi.NeverExecInteractiveMode}
	w.write(".kube/config", "# A comment that any rewrite would drop.\n"+string(must(clientcmd.Write(clientcmdapi.Config{
		CurrentContext: "prod", Clusters: w.clusters,
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"alice": {Token: "alice"}, "bob": {Token: "bob"}, "plugin": {Exec: plugin}},
		Contexts: map[string]*clientcmdapi.Context{
			"prod": {Cluster: "prod", AuthInfo: "alice"}, "staging": {Cluster: "staging", AuthInfo: "bob"}, "plugin": {Cluster: "staging", AuthInfo: "plugin"},
		},
	}))))
	w.write("staging.yaml", string(must(clientcmd.Write(clientcmdapi.Config{
		CurrentContext: "other", Clusters: map[string]*clientcmdapi.Cluster{"other": w.clusters["staging"]},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"dave": {Token: "dave"}},
		Contexts:  map[string]*clientcmdapi.Context{"other": {Cluster: "other", AuthInfo: "dave"}},
	}))))
}

// install puts a real tool on PATH.
func (w *workstation) install(name string) *workstation {
	check(os.Symlink(tool(w, name), w.path("../bin/"+name)))
	return w
}

func (w *workstation) path(name string) string { return filepath.Join(w.home, name) }

func (w *workstation) read(name string) string { return string(must(os.ReadFile(w.path(name)))) }

// sh runs a line in the home folder. In it, $RUN is replaced by prefix.
func (w *workstation) sh(prefix, line string) result {
	return w.run("sh", "-c", strings.ReplaceAll(line, "$RUN", prefix))
}

// same wants a line to print want both directly and under run, and returns what headway said.
func (w *workstation) same(want, line string) (said string) {
	w.Helper()
	for _, prefix := range []string{"", "headway run --"} {
		r := w.sh(prefix, line)
		if said = r.Stderr; strings.TrimSpace(r.Stdout) != want {
			w.Errorf("%s\nwith the prefix %q, got %+v, want %q", line, prefix, r, want)
		}
	}
	return said
}

func (w *workstation) awaitCleanUp() {
	w.Helper()
	eventually(w, "the temporary folder to be empty", func() bool { return len(must(os.ReadDir(w.tmp))) == 0 })
}
