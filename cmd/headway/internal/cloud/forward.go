package cloud

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
)

// forward sends a request on to a, and writes the answer.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, scheme string, a address) {
	p.calls.Add(1)
	defer p.calls.Add(-1)
	var transport http.RoundTripper = p.upstream.transport
	if scheme == "https" && p.paces(a) && r.Header.Get("Upgrade") == "" {
		c := &call{proxy: p, client: r.Context(), interim: func() { w.WriteHeader(http.StatusContinue) }}
		defer c.end()
		transport = c
	}
	w.Header()["Content-Type"] = nil // or net/http would guess one for an answer that has none
	(&httputil.ReverseProxy{
		Rewrite:   func(pr *httputil.ProxyRequest) { keepAsSigned(pr, scheme, a) },
		Transport: transport,
		ErrorLog:  silent(),
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if r.Context().Err() == nil && isOurConnection(err) {
				p.notices.onceFor("reach "+a.String(), fmt.Sprintf("can't reach %s: %v", a, err))
			}
			// A broken connection is what the client would have seen, and it knows
			// which of its calls it can send again after one.
			panic(http.ErrAbortHandler)
		},
	}).ServeHTTP(w, r)
}

// keepAsSigned undoes what ReverseProxy would change, since a signature may cover it.
func keepAsSigned(pr *httputil.ProxyRequest, scheme string, a address) {
	u := pr.Out.URL
	u.Scheme, u.Host, u.RawQuery = scheme, a.hostPort(), pr.In.URL.RawQuery
	if scheme == "https" {
		u.Host = strings.TrimSuffix(u.Host, ":443") // Hosts are named by this in statistics.
	}
	if path, _, _ := strings.Cut(pr.In.RequestURI, "?"); strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") && path != u.EscapedPath() {
		u.Opaque = path
	}
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := pr.In.Header[name]; ok {
			pr.Out.Header[name] = values
		}
	}
}

// isOurConnection picks the errors of connecting. Others may quote a request or an answer.
func isOurConnection(err error) bool {
	var op *net.OpError
	return errors.As(err, &handshakeError{}) || errors.As(err, &proxyRefusal{}) || errors.As(err, &op) && op.Op == "dial"
}
