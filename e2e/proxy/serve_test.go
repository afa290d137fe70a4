//go:build unix

package proxy

import (
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/kubernetes"
)

const configMaps = "/api/v1/namespaces/default/configmaps"

func (p *proxy) get(t *testing.T, path string) error {
	return must(kubernetes.NewForConfig(p.config)).RESTClient().Get().AbsPath(path).Do(t.Context()).Error()
}

func page(addr, path string) (int, string) {
	resp, err := http.Get("http://" + addr + path)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

func TestProxyDrainsOnSIGTERM(t *testing.T) {
	for _, impatient := range []bool{false, true} {
		arrived, release := make(chan struct{}), make(chan struct{})
		admin := freeAddr()
		p := newUser(t, backend(t, func(_ http.ResponseWriter, r *http.Request) {
			close(arrived)
			select {
			case <-release:
			case <-r.Context().Done():
			}
		})).startProxy("--admin-listen", admin, "--drain-timeout", patience.String())
		if mode := must(os.Stat(p.kubeconfig)).Mode(); mode != 0o600 {
			t.Errorf("the kubeconfig has mode %v", mode)
		}
		answered := make(chan error, 1)
		go func() { answered <- p.get(t, configMaps) }()
		<-arrived
		check(p.Process.Signal(syscall.SIGTERM))
		eventually(t, "the drain", func() bool { code, _ := page(admin, "/readyz"); return code == http.StatusServiceUnavailable })
		if impatient {
			check(p.Process.Signal(syscall.SIGTERM))
		} else {
			close(release)
		}
		err, state, log := <-answered, p.wait(), p.stderr.String()
		if (err != nil) != impatient || state.Success() == impatient || strings.Contains(log, "cut off 1 request") != impatient || exists(p.kubeconfig) {
			t.Errorf("second signal: %v; the request got %v, the proxy ended with %v and logged:\n%s", impatient, err, state, log)
		}
		if strings.Contains(log, backendToken) || strings.Contains(log, p.config.BearerToken) {
			t.Errorf("the log has a token:\n%s", log)
		}
	}
}

func TestAdminListenerProxiesNothing(t *testing.T) {
	admin := freeAddr()
	p := newUser(t, backend(t, nil)).startProxy("--admin-listen", admin)
	check(p.get(t, configMaps))
	for path, want := range map[string]string{
		"/healthz": "ok", "/readyz": "ok", "/metrics": "headway_", "/debug/headway": "list configmaps",
		configMaps: "404 page not found", "/version": "404 page not found",
	} {
		if code, body := page(admin, path); !strings.Contains(body, want) || strings.Contains(body, backendToken) {
			t.Errorf("%s: got %d %.200q, want %q", path, code, body, want)
		}
	}
}

func TestProxyReloadsItsPolicy(t *testing.T) {
	t.Parallel()
	u := newUser(t, backend(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	p := u.startProxy("--policy", u.write("policy.yaml", "rules:\n- attempts: 1\n"))
	gaveUpAfter := func(attempts string) bool {
		err := p.get(t, configMaps)
		return err != nil && strings.Contains(err.Error(), "rejected "+attempts)
	}
	if !gaveUpAfter("1 attempt") {
		t.Fatalf("the policy wasn't applied: %v", p.get(t, configMaps))
	}
	u.write("policy.yaml", "rules:\n- attempts: 2\n  backoff: {initial: 1ms, max: 1ms}\n")
	eventually(t, "the new policy", func() bool { return gaveUpAfter("2 attempts") })
}

func TestClientsOutliveARestartOnlyWithAnIdentity(t *testing.T) {
	for _, kept := range []bool{false, true} {
		u, flags := newUser(t, backend(t, nil)), []string{"--listen", freeAddr()}
		if kept {
			flags = append(flags, "--identity", "identity")
		}
		old := u.startProxy(flags...)
		check(old.Process.Kill())
		old.wait()
		// The stale kubeconfig is still there, and may be replaced.
		restarted := u.startProxy(flags...)
		eventually(t, "the restart", func() bool { return strings.Contains(restarted.stderr.String(), "ready") })
		if err := old.get(t, configMaps); (err == nil) != kept {
			t.Errorf("--identity: %v; the old client got %v", kept, err)
		}
		if kept && must(os.Stat(u.dir+"/identity")).Mode() != 0o600 {
			t.Error("others can read the identity")
		}
	}
}
