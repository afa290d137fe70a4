package cloud

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// helloTimeout is how long a client may stay silent before its connection is
	// taken for some other protocol than TLS.
	helloTimeout     = 10 * time.Second
	handshakeTimeout = time.Minute
)

// serveProxy answers what a client asks of the proxy itself.
func (p *Proxy) serveProxy(w http.ResponseWriter, r *http.Request) {
	login := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
	_, token, _ := login.BasicAuth()
	switch {
	case subtle.ConstantTimeCompare([]byte(token), []byte(p.token)) != 1:
		w.Header().Set("Proxy-Authenticate", `Basic realm="headway"`)
		http.Error(w, "headway: this proxy needs the token in the HTTPS_PROXY that it set", http.StatusProxyAuthRequired)
	case r.Method == http.MethodConnect && r.URL.Hostname() != "":
		p.connect(w, r, addressOf(r.URL))
	case r.URL.Scheme == "https" || r.URL.Scheme == "http":
		// Some clients, such as axios, send a proxy the whole request.
		p.forward(w, r, r.URL.Scheme, addressOf(r.URL))
	default:
		http.Error(w, "headway: this is a proxy, so send it CONNECT or a whole URL", http.StatusBadRequest)
	}
}

// connect opens or tunnels a connection to a.
func (p *Proxy) connect(w http.ResponseWriter, r *http.Request, a address) {
	// The request's context ends when the client has sent all that it will, and such
	// a client may still want the answer.
	ctx := p.closed
	open, err := p.canOpen(ctx, a)
	var server net.Conn
	if err == nil && !open {
		server, err = p.upstream.dial(ctx, a)
	}
	if err != nil {
		p.cantReach(w, a, err)
		return
	}
	client, err := accept(w)
	switch {
	case err != nil && server != nil:
		_ = server.Close()
	case err != nil:
	case open:
		p.open(client, a)
	default:
		p.tunnel(client, server, a)
	}
}

// A trial returns the result of one [upstream.whyNotOpen], which all its callers share.
type trial func() (whyNot string, err error)

// canOpen reports whether a is listed, and has passed a trial connection.
func (p *Proxy) canOpen(ctx context.Context, a address) (bool, error) {
	if !p.paces(a) {
		return false, nil
	}
	whyNot, err := p.trials.obtain(a, func() trial {
		return sync.OnceValues(func() (string, error) {
			whyNot, err := p.upstream.whyNotOpen(ctx, a)
			if err != nil {
				p.trials.forget(a)
			}
			return whyNot, err
		})
	})()
	if whyNot != "" {
		p.notices.once(fmt.Sprintf("not pacing %s: %s", a, whyNot))
	}
	return whyNot == "", err
}

func (p *Proxy) cantReach(w http.ResponseWriter, a address, err error) {
	status := http.StatusBadGateway
	// A 407 from us would say that our own token is wrong.
	if refusal := (proxyRefusal{}); errors.As(err, &refusal) && refusal.status >= 400 && refusal.status != http.StatusProxyAuthRequired {
		status = refusal.status
	}
	// Clients show the status and not the reason.
	line := fmt.Sprintf("can't reach %s: %v", a, err)
	p.notices.onceFor("reach "+a.String(), line)
	http.Error(w, "headway: "+line, status)
}

// accept says yes to a CONNECT, and takes over the connection.
func accept(w http.ResponseWriter) (*prefixedConn, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	if _, err := io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &prefixedConn{conn, early}, nil
}

func (p *Proxy) tunnel(client, server net.Conn, a address) {
	p.usage.tunnelled(a)
	p.tunnels.Add(1)
	defer p.tunnels.Add(-1)
	tunnel(p.closed, client, server)
}

// open ends the client's TLS and serves its requests. If the client's hello shows
// that this can't work, it tunnels instead.
func (p *Proxy) open(client *prefixedConn, a address) {
	var kind clientKind
	conn := &openedConn{Conn: client, to: a}
	secure := tls.Server(conn, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if kind = kindOf(a, hello); !p.suits(a, hello, kind) {
			return nil, errors.ErrUnsupported
		}
		cert, err := p.authority.certificate(a.host)
		if err != nil {
			return nil, err
		}
		conn.commit()
		config := &tls.Config{Certificates: []tls.Certificate{*cert}, NextProtos: []string{"http/1.1"}, SessionTicketsDisabled: true}
		return config, conn.SetDeadline(time.Now().Add(handshakeTimeout))
	}})
	_ = conn.SetReadDeadline(time.Now().Add(helloTimeout))
	err := secure.HandshakeContext(p.closed)
	_ = conn.SetDeadline(time.Time{})

	switch {
	case err == nil:
		p.clients.accepted(kind)
		p.opened.hand(secure)
		return
	case conn.committed:
		if p.closed.Err() == nil && p.clients.failed(kind, err) {
			p.notices.once(refusalAdvice(a))
		}
	case len(conn.heard) > 0 || !errors.Is(err, io.EOF):
		if server, err := p.upstream.dial(p.closed, a); err == nil {
			p.tunnel(&prefixedConn{client.Conn, append(conn.heard, client.prefix...)}, server, a)
		}
	}
	_ = client.Close()
}

// suits reports whether the client that sent hello can be served.
func (p *Proxy) suits(a address, hello *tls.ClientHelloInfo, kind clientKind) bool {
	var whyNot string
	switch {
	case len(hello.SupportedProtos) > 0 && !slices.Contains(hello.SupportedProtos, "http/1.1"):
		whyNot = "doesn't offer HTTP/1.1"
	case hello.ServerName != "" && !strings.EqualFold(hello.ServerName, a.host):
		whyNot = "asks for another host's certificate"
	case !slices.ContainsFunc(hello.SupportedVersions, func(v uint16) bool { return v >= tls.VersionTLS12 }):
		whyNot = "doesn't offer TLS 1.2 or later"
	default:
		return !p.clients.refuses(kind)
	}
	p.notices.once(fmt.Sprintf("not pacing a client of %s that %s", a, whyNot))
	return false
}

// An openedConn is a client's connection to a listed host. Until it is committed
// it keeps what the client sent and sends nothing, so that it can still be tunnelled.
type openedConn struct {
	net.Conn
	to        address
	heard     []byte
	committed bool
}

func (c *openedConn) commit() { c.committed, c.heard = true, nil }

func (c *openedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.committed {
		c.heard = append(c.heard, p[:n]...)
	}
	return n, err
}

func (c *openedConn) Write(p []byte) (int, error) {
	if !c.committed {
		return len(p), nil
	}
	return c.Conn.Write(p)
}
