package cloud

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// connectTimeout bounds a dial, with its handshakes. A client that is less patient hangs up first.
const connectTimeout = time.Minute

// upstream reaches servers as the user's clients would have: through the user's
// own proxy, if there is one, and trusting the user's roots.
type upstream struct {
	via       *url.URL // the user's proxy, or nil
	bypasses  func(address) bool
	roots     func(host string) *x509.CertPool
	transport *http.Transport
}

func newUpstream(getenv func(string) string, roots func(string) *x509.CertPool) (*upstream, error) {
	via, err := usersProxy(getenv)
	if err != nil {
		return nil, err
	}
	// httpproxy is asked only about NO_PROXY and loopback, so any proxy will do.
	choose := (&httpproxy.Config{HTTPSProxy: "proxy.invalid", NoProxy: cmp.Or(getenv("no_proxy"), getenv("NO_PROXY"))}).ProxyFunc()
	u := &upstream{via: via, roots: roots, bypasses: func(a address) bool {
		chosen, _ := choose(&url.URL{Scheme: "https", Host: a.hostPort()})
		return chosen == nil
	}}
	u.transport = &http.Transport{
		Proxy: func(req *http.Request) (*url.URL, error) {
			if req.URL.Scheme == "https" || u.bypasses(addressOf(req.URL)) {
				return nil, nil // For HTTPS, DialTLSContext goes through the proxy.
			}
			return via, nil
		},
		DialTLSContext: func(ctx context.Context, _, hostPort string) (net.Conn, error) {
			return u.dialTLS(ctx, addressOf(&url.URL{Host: hostPort}), nil)
		},
		// The client asks for the encodings that it wants, and decodes them.
		DisableCompression:  true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     30 * time.Second,
	}
	return u, nil
}

func addressOf(u *url.URL) address {
	if u.Scheme == "http" {
		return newAddress(u.Hostname(), cmp.Or(u.Port(), "80"))
	}
	return newAddress(u.Hostname(), cmp.Or(u.Port(), "443"))
}

// usersProxy reads the variables in curl's order. Its errors don't quote the
// value, which may hold a password.
func usersProxy(getenv func(string) string) (*url.URL, error) {
	for _, name := range []string{"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"} {
		value := strings.TrimSpace(getenv(name))
		if value == "" {
			continue
		}
		if !strings.Contains(value, "://") {
			value = "http://" + value
		}
		via, err := url.Parse(value)
		if err != nil || via.Hostname() == "" {
			return nil, fmt.Errorf("%s is not a URL such as http://proxy.example.com:3128", name)
		}
		switch via.Scheme {
		case "http", "https", "socks5", "socks5h":
			return via, nil
		}
		return nil, fmt.Errorf("can't follow the proxy in %s: its scheme must be http, https, socks5 or socks5h", name)
	}
	return nil, nil
}

// A proxyRefusal is the answer of the user's proxy to a CONNECT that it didn't allow.
type proxyRefusal struct{ status int }

func (r proxyRefusal) Error() string {
	return fmt.Sprintf("your own proxy answered %d %s", r.status, http.StatusText(r.status))
}

// dial connects to a.
func (u *upstream) dial(ctx context.Context, a address) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	target, direct := a.hostPort(), &net.Dialer{}
	switch {
	case u.via == nil || u.bypasses(a):
		return direct.DialContext(ctx, "tcp", target)
	case strings.HasPrefix(u.via.Scheme, "socks5"):
		socks, err := proxy.FromURL(u.via, direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", target)
	}
	via := addressOf(u.via)
	conn, err := direct.DialContext(ctx, "tcp", via.hostPort())
	if err != nil {
		return nil, fmt.Errorf("your own proxy: %w", err)
	}
	if u.via.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: via.host, RootCAs: u.roots(via.host)})
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	early, err := u.askForTunnel(conn, target)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &prefixedConn{conn, early}, nil
}

// askForTunnel sends CONNECT to the user's proxy. It returns what the server has sent already.
func (u *upstream) askForTunnel(conn net.Conn, target string) (early []byte, err error) {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user := u.via.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return nil, fmt.Errorf("your own proxy: %w", err)
	}
	reader := bufio.NewReader(conn)
	resp, err := http.ReadResponse(reader, req)
	if err != nil {
		return nil, fmt.Errorf("your own proxy: %w", err)
	}
	if resp.StatusCode/100 != 2 {
		return nil, proxyRefusal{resp.StatusCode}
	}
	return reader.Peek(reader.Buffered())
}

// A handshakeError says that a server was reached, but TLS with it failed.
type handshakeError struct{ error }

func (e handshakeError) Unwrap() error { return e.error }

// dialTLS connects to a, and verifies it. It calls asked, if that is set, when the
// server asks for a client's certificate.
func (u *upstream) dialTLS(ctx context.Context, a address, asked func()) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	plain, err := u.dial(ctx, a)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(plain, &tls.Config{
		ServerName: a.host, RootCAs: u.roots(a.host), NextProtos: []string{"http/1.1"},
		Renegotiation: tls.RenegotiateFreelyAsClient, // as Azure's SDK does
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if asked != nil {
				asked()
			}
			return &tls.Certificate{}, nil
		},
	})
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = plain.Close()
		return nil, handshakeError{err}
	}
	return conn, nil
}

// whyNotOpen tries a connection to a. It returns why the proxy can't stand in for
// a client there, or "" if it can. An error says that a wasn't reached.
func (u *upstream) whyNotOpen(ctx context.Context, a address) (string, error) {
	asked := false
	conn, err := u.dialTLS(ctx, a, func() { asked = true })
	if err == nil {
		_ = conn.Close()
	}
	var unverified *tls.CertificateVerificationError
	switch {
	case errors.As(err, &unverified):
		return "your roots don't vouch for its certificate; add its CA to the file in SSL_CERT_FILE", nil
	case asked && !isBuiltIn(a):
		return "it asks for a client certificate, which only the client has", nil
	case errors.As(err, &handshakeError{}) && !brokeOff(err):
		return "it doesn't speak HTTP/1.1 over TLS 1.2 or later", nil
	}
	return "", err
}
