package proxy

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/headway/headway"
)

const (
	upstreamToken = "upstream-secret"
	configMaps    = "/api/v1/namespaces/default/configmaps"
)

// A fixture is a proxy in front of a handler, and a client of that proxy.
type fixture struct {
	t          *testing.T
	backend    *httptest.Server
	server     *Server
	kubeconfig []byte
	config     *rest.Config // from the written kubeconfig
	client     *http.Client
}

type setup struct {
	policy            headway.Policy
	tweak             func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)
	http1             bool // between the proxy and the server
	clientCredentials bool
}

func start(t *testing.T, s setup, handler http.HandlerFunc) *fixture {
	t.Helper()
	f := &fixture{t: t}
	f.backend = httptest.NewUnstartedServer(handler)
	f.backend.EnableHTTP2 = !s.http1
	f.backend.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	f.backend.StartTLS()
	t.Cleanup(func() {
		f.backend.CloseClientConnections()
		f.backend.Close()
	})
	cluster, user := clusterOf(f.backend), &clientcmdapi.AuthInfo{Token: upstreamToken}
	if s.tweak != nil {
		s.tweak(cluster, user)
	}
	f.server = must(Start(Options{Pacer: newPacer(s.policy), ClientCredentials: s.clientCredentials}))
	t.Cleanup(f.server.Close)
	f.kubeconfig = must(encode(must(f.server.standIn(&clientcmdapi.Config{
		CurrentContext: "test",
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "c", AuthInfo: "u"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"c": cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"u": user},
	}, &clientcmd.ClientConfigLoadingRules{}, ""))))
	f.config = must(clientcmd.RESTConfigFromKubeConfig(f.kubeconfig))
	f.config.QPS = -1
	f.client = must(rest.HTTPClientFor(f.config))
	return f
}

func clusterOf(backend *httptest.Server) *clientcmdapi.Cluster {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: backend.Certificate().Raw})
	return &clientcmdapi.Cluster{Server: backend.URL, CertificateAuthorityData: ca}
}

func newPacer(policy headway.Policy) *headway.Pacer {
	return must(headway.New(policy, headway.WithLogger(logr.Discard())))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fixture) clientset() *kubernetes.Clientset { return must(kubernetes.NewForConfig(f.config)) }

func (f *fixture) request(method, path string, body io.Reader) *http.Request {
	return must(http.NewRequestWithContext(f.t.Context(), method, f.server.URL()+path, body))
}

// do sends one request, without client-go's retries.
func (f *fixture) do(method, path string, body io.Reader) *http.Response {
	resp := must(f.client.Do(f.request(method, path, body)))
	f.t.Cleanup(func() { resp.Body.Close() })
	return resp
}

func (f *fixture) awaitWaiting(n int) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		waiting := 0
		for _, lane := range f.server.opts.Pacer.Stats().Lanes {
			waiting += lane.Waiting
		}
		if waiting == n {
			return
		}
	}
	f.t.Fatalf("never had %d requests waiting", n)
}

func statusOf(t *testing.T, resp *http.Response) (status metav1.Status) {
	t.Helper()
	if err := json.NewDecoder(resp.Body).Decode(&status); err != nil || int(status.Code) != resp.StatusCode {
		t.Fatalf("a %d came with %+v, not a matching Status: %v", resp.StatusCode, status, err)
	}
	return status
}

func reject(w http.ResponseWriter) {
	w.Header().Set("Retry-After", "0")
	http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
}

func quickRetries(attempts int) headway.Policy {
	return headway.Policy{Rules: []headway.Rule{{Attempts: attempts, Backoff: headway.Backoff{Initial: time.Millisecond, Max: time.Millisecond}}}}
}

func oneAtATime(maxQueue int) headway.Policy {
	return headway.Policy{MaxQueue: maxQueue, Rules: []headway.Rule{{MaxInFlight: 1}}}
}
