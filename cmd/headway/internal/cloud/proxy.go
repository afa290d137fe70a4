package cloud

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/plainhttp"
	"github.com/headway/headway/headwayenv"
)

// Options configure [Start].
type Options struct {
	Pacer *headway.Pacer
	// Mode Off tunnels everything, and Shadow only counts.
	Mode headwayenv.Mode
	// Hosts are paced as well as the built-in ones. Each is a host, a host and port,
	// or several of those with commas between them.
	Hosts []string
	// Dir is an absolute path, where the clients' bundles of roots are written.
	Dir string
	// Listener must be on loopback. By default the proxy takes a random port there.
	Listener net.Listener
	// Getenv reads the user's environment. The default is os.Getenv.
	Getenv func(string) string
	// Notify gets a line for the user, such as that a host isn't paced. It may be nil.
	Notify func(line string)
}

// A Proxy serves clients until it is closed.
type Proxy struct {
	pacer     *headway.Pacer
	mode      headwayenv.Mode
	hosts     addedHosts
	token     string
	environ   []string
	authority *authority
	upstream  *upstream
	plain     *plainhttp.API
	notices   notices

	// front takes CONNECT, and inner the requests inside the connections that were opened.
	front, inner *http.Server
	opened       *handedListener
	closed       context.Context
	close        context.CancelFunc
	failed       chan error

	trials     memory[address, trial]
	clients    clientTrust
	patience   patience
	resends    resends
	longPauses longPauses
	neighbours neighbours
	refused    memory[credential, time.Time] // when a server first refused each
	usage      usage

	calls, tunnels atomic.Int64 // in progress
}

// Start returns a Proxy that is listening. It closes opts.Listener if it fails.
func Start(opts Options) (*Proxy, error) {
	listener := opts.Listener
	if listener == nil {
		var err error
		if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return nil, err
		}
	}
	p, err := newProxy(opts, listener.Addr())
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	go func() { _ = p.inner.Serve(p.opened) }()
	go func() {
		if err := p.front.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			p.failed <- err
		}
	}()
	return p, nil
}

func newProxy(opts Options, addr net.Addr) (p *Proxy, err error) {
	getenv, notify := opts.Getenv, opts.Notify
	if getenv == nil {
		getenv = os.Getenv
	}
	if notify == nil {
		notify = func(string) {}
	}
	p = &Proxy{
		pacer: opts.Pacer, mode: opts.Mode, token: rand.Text(), plain: &plainhttp.API{PerSecond: true},
		notices: notices{notify: notify, said: map[string]bool{}},
		opened:  &handedListener{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})},
		failed:  make(chan error, 1),
	}
	if p.hosts, err = parseHosts(opts.Hosts); err != nil {
		return nil, err
	}
	trust, err := readTrust(getenv, systemBundles(), p.notices.once)
	if err != nil {
		return nil, err
	}
	if p.upstream, err = newUpstream(getenv, trust.roots()); err != nil {
		return nil, err
	}
	if lower, upper := getenv("https_proxy"), getenv("HTTPS_PROXY"); lower != "" && upper != "" && lower != upper {
		p.notices.once("warning: https_proxy and HTTPS_PROXY differ, and every call now follows https_proxy")
	}
	if via := p.upstream.via; via != nil && via.Host == addr.String() {
		return nil, errors.New("HTTPS_PROXY names this proxy's own address: start it from a shell that hasn't sourced its variables")
	}
	if p.authority, err = newAuthority(p.hosts.names()); err != nil {
		return nil, fmt.Errorf("can't make a CA: %w", err)
	}
	// HTTP_PROXY is left alone, since it would catch the calls to metadata services.
	link := "http://headway:" + p.token + "@" + addr.String()
	p.environ = []string{"HTTPS_PROXY=" + link, "https_proxy=" + link}
	if p.mode != headwayenv.Off {
		bundles, err := trust.write(opts.Dir, p.authority.pem())
		if err != nil {
			return nil, fmt.Errorf("can't write the clients' roots: %w", err)
		}
		p.environ = append(p.environ, bundles...)
		p.warnOfNoProxy(cmp.Or(getenv("no_proxy"), getenv("NO_PROXY")))
	}

	p.closed, p.close = context.WithCancel(context.Background())
	p.front = &http.Server{Handler: http.HandlerFunc(p.serveProxy), ReadHeaderTimeout: time.Minute, ErrorLog: silent()}
	p.inner = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			p.forward(w, r, "https", r.Context().Value(addressKey{}).(address))
		}),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, addressKey{}, conn.(*tls.Conn).NetConn().(*openedConn).to)
		},
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     silent(),
	}
	return p, nil
}

// addressKey keys the address that a connection was opened to.
type addressKey struct{}

// silent takes net/http's own log lines, which may quote a request.
func silent() *log.Logger { return log.New(io.Discard, "", 0) }

func (p *Proxy) paces(a address) bool { return p.mode != headwayenv.Off && p.hosts.opens(a) }

// warnOfNoProxy names the listed hosts whose clients will skip the proxy.
func (p *Proxy) warnOfNoProxy(noProxy string) {
	if noProxy == "" {
		return
	}
	samples := []address{{host: "ec2.us-east-1.amazonaws.com"}, {host: armHosts[0]}, {host: plainHosts[0]}, {host: plainHosts[1]}}
	var skipped []string
	for _, a := range append(samples, p.hosts...) {
		if a.port = cmp.Or(a.port, "443"); a.host != "localhost" && !net.ParseIP(a.host).IsLoopback() && p.upstream.bypasses(a) {
			skipped = append(skipped, a.String())
		}
	}
	if len(skipped) > 0 {
		p.notices.once("warning: NO_PROXY keeps calls from being paced, such as those to " + strings.Join(skipped, ", "))
	}
}

// Environ returns the variables, as NAME=value, that lead a client to the proxy.
func (p *Proxy) Environ() []string { return p.environ }

// Address returns where the proxy listens.
func (p *Proxy) Address() string { return p.opened.addr.String() }

// Failed yields an error if the proxy stops listening before it is told to.
func (p *Proxy) Failed() <-chan error { return p.failed }

// Drain takes no more connections, and waits for the calls and tunnels in progress.
// It returns how many calls were still in progress when ctx ended. A tunnel doesn't
// count, since it may only be a client's idle connection.
func (p *Proxy) Drain(ctx context.Context) (unfinished int64) {
	var servers sync.WaitGroup
	for _, server := range []*http.Server{p.front, p.inner} {
		servers.Go(func() { _ = server.Shutdown(ctx) })
	}
	servers.Wait()
	for p.tunnels.Load() > 0 && ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
	return p.calls.Load()
}

// Close ends every connection.
func (p *Proxy) Close() {
	p.close()
	_ = p.front.Close()
	_ = p.inner.Close()
	_ = p.opened.Close()
	p.upstream.transport.CloseIdleConnections()
}

// A handedListener yields the connections that it is handed.
type handedListener struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *handedListener) hand(conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-l.closed:
		_ = conn.Close()
	}
}

func (l *handedListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *handedListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *handedListener) Addr() net.Addr { return l.addr }
