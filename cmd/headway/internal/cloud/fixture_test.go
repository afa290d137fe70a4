package cloud

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"

	"github.com/headway/headway"
)

const (
	ec2Host   = "ec2.us-east-1.amazonaws.com"
	stsHost   = "sts.us-east-1.amazonaws.com"
	armHost   = "management.azure.com"
	addedHost = "api.example.com"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newPacer(policy headway.Policy) *headway.Pacer {
	return must(headway.New(policy, headway.WithLogger(logr.Discard())))
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// A world is one server that plays every host, behind the user's own proxy.
type world struct {
	t *testing.T
	// ca is the server's, and env is the user's environment.
	ca     *authority
	env    map[string]string
	server *httptest.Server

	mu      sync.Mutex
	notices []string
}

func newWorld(t *testing.T, serve http.HandlerFunc) *world {
	w := &world{t: t, ca: must(newAuthority([]string{"amazonaws.com", armHost, "example.com"}))}
	w.server = httptest.NewUnstartedServer(serve)
	w.server.Config.ErrorLog, w.server.EnableHTTP2 = silent(), true
	w.server.TLS = &tls.Config{
		NextProtos:     []string{"h2", "http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return w.ca.certificate(hello.ServerName) },
	}
	w.server.StartTLS()
	usersProxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic dXNlcjpwQHNz": // user:p@ss
			rw.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect || r.URL.Hostname() == "blocked.example.com":
			rw.WriteHeader(http.StatusForbidden)
		default:
			if server, err := net.Dial("tcp", w.server.Listener.Addr().String()); err == nil {
				tunnel(t.Context(), must(accept(rw)), server)
			}
		}
	}))
	t.Cleanup(w.server.Close)
	t.Cleanup(usersProxy.Close)
	w.env = map[string]string{
		"HTTPS_PROXY":   "http://user:p%40ss@" + usersProxy.Listener.Addr().String(),
		"SSL_CERT_FILE": writeFile(t, string(w.ca.pem())),
	}
	return w
}

func (w *world) options() Options {
	return Options{
		Pacer: newPacer(headway.Policy{}), Hosts: []string{addedHost}, Dir: w.t.TempDir(),
		Getenv: func(name string) string { return w.env[name] },
		Notify: func(line string) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.notices = append(w.notices, line)
		},
	}
}

func (w *world) start(edits ...func(*Options)) *Proxy {
	opts := w.options()
	for _, edit := range edits {
		edit(&opts)
	}
	p := must(Start(opts))
	w.t.Cleanup(p.Close)
	return p
}

func (w *world) said() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.notices)
}

// wantNotice fails unless there has been exactly one notice, and it holds the words.
func (w *world) wantNotice(words string) {
	w.t.Helper()
	if said := w.said(); len(said) != 1 || !strings.Contains(said[0], words) {
		w.t.Errorf("the notices are %q, want one with %q", said, words)
	}
}

func variable(p *Proxy, name string) string {
	for _, v := range p.Environ() {
		if value, ok := strings.CutPrefix(v, name+"="); ok {
			return value
		}
	}
	return ""
}

func poolOf(pems ...[]byte) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(slices.Concat(pems...))
	return pool
}

// transport follows the proxy's variables, and trusts the server too.
func (w *world) transport(p *Proxy) *http.Transport {
	transport := &http.Transport{
		Proxy:             http.ProxyURL(must(url.Parse(variable(p, "HTTPS_PROXY")))),
		TLSClientConfig:   &tls.Config{RootCAs: poolOf(w.ca.pem(), p.authority.pem())},
		ForceAttemptHTTP2: true, DisableCompression: true,
	}
	w.t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// opened reports whether a GET of host was answered under the proxy's certificate.
func opened(t *testing.T, transport *http.Transport, host string) bool {
	t.Helper()
	resp, err := transport.RoundTrip(must(http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+host+"/", nil)))
	if err != nil {
		t.Fatalf("GET of %s: %v", host, err)
	}
	_ = text(resp)
	return resp.Header.Get("Server") == "test" && resp.ProtoMajor == 1
}

// hello is served over HTTP/2 to a client that is tunnelled, and the proxy speaks only HTTP/1.1.
func hello(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Server", "test") }

func text(resp *http.Response) string {
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

// awsCall returns a signed call of EC2. id may be empty.
func awsCall(ctx context.Context, action, id string) *http.Request {
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, "https://"+ec2Host+"/", strings.NewReader("Action="+action)))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=KEY/20260101/us-east-1/ec2/aws4_request, SignedHeaders=host, Signature=%s", id))
	if id != "" {
		req.Header.Set("Amz-Sdk-Invocation-Id", id)
	}
	return req
}
