package kube_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/headway/headway"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	m.Run()
}

const configMapJSON = `{"kind":"ConfigMap","apiVersion":"v1","metadata":{"name":"a","namespace":"ns"}}`

func serve(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, configMapJSON)
}

// reject answers as an overloaded apiserver does.
func reject(after string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", after)
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
	}
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// An arrival is a request as the server got it.
type arrival struct {
	at          time.Time
	method, uri string
	body        string
}

// A backend is a real HTTP/1.1 server on in-memory connections, so that it runs
// in virtual time.
type backend struct {
	conns  chan net.Conn
	closed chan struct{}
	pool   *http.Transport

	mu       sync.Mutex
	arrivals []arrival
}

// newBackend gives each request to the next handler, and all later ones to the last.
func newBackend(t *testing.T, handlers ...http.HandlerFunc) *backend {
	b := &backend{conns: make(chan net.Conn), closed: make(chan struct{})}
	b.pool = &http.Transport{DialContext: b.dial}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		b.mu.Lock()
		n := len(b.arrivals)
		b.arrivals = append(b.arrivals, arrival{time.Now(), r.Method, r.RequestURI, string(body)})
		b.mu.Unlock()
		handlers[min(n, len(handlers)-1)](w, r)
	})}
	go func() { _ = server.Serve(b) }()
	t.Cleanup(func() { server.Close(); b.pool.CloseIdleConnections() })
	return b
}

func (b *backend) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case b.conns <- server:
		return client, nil
	case <-b.closed:
		return nil, net.ErrClosed
	}
}

func (b *backend) Accept() (net.Conn, error) {
	select {
	case conn := <-b.conns:
		return conn, nil
	case <-b.closed:
		return nil, net.ErrClosed
	}
}

func (b *backend) Close() error   { close(b.closed); return nil }
func (b *backend) Addr() net.Addr { return &net.TCPAddr{} }

func (b *backend) config() *rest.Config {
	return &rest.Config{Host: "http://apiserver.test", Transport: b.pool}
}

func (b *backend) seen() []arrival {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.arrivals)
}

// overTLS starts a loopback server that speaks the given major version of HTTP.
func overTLS(t *testing.T, major int, handler http.HandlerFunc) *rest.Config {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != major {
			t.Errorf("a request came over %s, want HTTP/%d", r.Proto, major)
		}
		handler(w, r)
	}))
	server.EnableHTTP2 = major == 2
	server.StartTLS()
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPacer(t *testing.T, policy headway.Policy) *headway.Pacer {
	t.Helper()
	pacer, err := headway.New(policy, headway.WithLogger(logr.Discard()))
	must(t, err)
	return pacer
}

func rule(r headway.Rule) headway.Policy { return headway.Policy{Rules: []headway.Rule{r}} }

func core(cfg *rest.Config) *corev1client.CoreV1Client { return corev1client.NewForConfigOrDie(cfg) }

func get(ctx context.Context, client *corev1client.CoreV1Client) error {
	_, err := client.ConfigMaps("ns").Get(ctx, "a", metav1.GetOptions{})
	return err
}

func create(ctx context.Context, client *corev1client.CoreV1Client) error {
	_, err := client.ConfigMaps("ns").Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "a-"}}, metav1.CreateOptions{})
	return err
}

// together makes n calls at once, and returns how long they took.
func together(t *testing.T, n int, call func() error) time.Duration {
	start := time.Now()
	var calls sync.WaitGroup
	for range n {
		calls.Go(func() {
			if err := call(); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	return time.Since(start).Round(10 * time.Millisecond)
}

// An opaque wrapper doesn't show what it wraps, like many tracing transports.
type opaque func(*http.Request) (*http.Response, error)

func (f opaque) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func hidden(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return opaque(next.RoundTrip) })
	return cfg
}
