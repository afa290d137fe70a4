package proxy

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/headway/headway"
)

// Options configure a [Server].
type Options struct {
	Upstream *Upstream
	Pacer    *headway.Pacer
	// Listen is a loopback address. The default is a random port of 127.0.0.1.
	Listen string
	// IdentityFile keeps the token and the TLS key for the next start. By default
	// each Server has new ones.
	IdentityFile string
	// Log gets a line for each client that seems to limit itself. It may be zero.
	Log logr.Logger
}

// A Server is a running proxy.
type Server struct {
	upstream *Upstream
	target   *url.URL
	pacer    *headway.Pacer
	identity *identity
	listener net.Listener
	http     *http.Server
	forward  *httputil.ReverseProxy
	failed   chan error // why the listener stopped

	draining   context.Context
	startDrain context.CancelFunc
	cutOff     context.CancelFunc // cancels every request
	open       atomic.Int64       // requests being served

	requests, unauthorized atomic.Uint64
	selfLimited            suspects
}

// Start checks that the cluster can be reached, and starts to serve. The context
// bounds only the start. The caller must call [Server.Close].
func Start(ctx context.Context, opts Options) (*Server, error) {
	listener, err := listenLoopback(cmp.Or(opts.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	s := &Server{upstream: opts.Upstream, pacer: opts.Pacer, listener: listener, failed: make(chan error, 1)}
	s.selfLimited.log = opts.Log
	if err := s.start(ctx, opts.IdentityFile); err != nil {
		_ = listener.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, identityFile string) (err error) {
	if s.target, err = s.upstream.url(); err != nil {
		return err
	}
	transports, err := newTransports(s.upstream.Config, s.pacer)
	if err != nil {
		return plain(err)
	}
	if err := reach(ctx, transports.unpaced, s.target); err != nil {
		return err
	}
	if s.identity, err = loadIdentity(identityFile, s.listener.Addr().(*net.TCPAddr).IP); err != nil {
		return err
	}
	cert, err := s.identity.certificate()
	if err != nil {
		return err
	}

	// net/http would log a line for each client that hangs up.
	silent := log.New(io.Discard, "", 0)
	s.forward = &httputil.ReverseProxy{
		Rewrite: s.rewrite, Transport: transports, ModifyResponse: s.amend, ErrorHandler: s.fail,
		BufferPool: &bufferPool{}, ErrorLog: silent,
	}
	var base context.Context
	base, s.cutOff = context.WithCancel(context.Background())
	s.draining, s.startDrain = context.WithCancel(base)
	s.http = &http.Server{
		Handler:                      http.HandlerFunc(s.serve),
		DisableGeneralOptionsHandler: true,
		TLSConfig:                    &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12},
		ReadHeaderTimeout:            time.Minute,
		ErrorLog:                     silent,
		BaseContext:                  func(net.Listener) context.Context { return base },
		ConnContext:                  withRhythm,
		HTTP2: &http.HTTP2Config{
			// The queue is made of open streams. A client that runs out of them dials
			// a connection for each further request.
			MaxConcurrentStreams: 10_000,
			// A long body that waits unread must leave room for its connection's lease.
			MaxReceiveBufferPerConnection: 4<<20 - 1,
			MaxReceiveBufferPerStream:     256 << 10,
		},
	}
	go func() { s.failed <- s.http.ServeTLS(s.listener, "", "") }()
	return nil
}

func listenLoopback(addr string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, fmt.Errorf("can't listen on %q: give a host and a port, such as 127.0.0.1:8443", addr)
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("won't listen on %q: the proxy holds your credentials, so it takes only a loopback address, such as 127.0.0.1:8443", addr)
	}
	return listen(net.JoinHostPort(host, port))
}

func listen(addr string) (net.Listener, error) {
	listener, err := net.Listen("tcp", addr)
	if err == nil {
		return listener, nil
	}
	var cause *os.SyscallError
	if errors.As(err, &cause) {
		err = cause.Err
	}
	return nil, plain(fmt.Errorf("can't listen on %s: %w", addr, err))
}

// URL returns the proxy's address.
func (s *Server) URL() string { return "https://" + s.listener.Addr().String() }

func (s *Server) serve(w http.ResponseWriter, req *http.Request) {
	s.open.Add(1)
	defer s.open.Add(-1)
	switch {
	case !s.authorized(req):
		s.unauthorized.Add(1)
		writeStatus(w, http.StatusUnauthorized, metav1.StatusReasonUnauthorized,
			"the proxy takes only the token in the kubeconfig that it wrote; to act as someone else, use --as")
		return
	case req.Method == http.MethodConnect || !strings.HasPrefix(req.URL.Path, "/") || climbs(req.URL.Path):
		writeStatus(w, http.StatusBadRequest, metav1.StatusReasonBadRequest, "the proxy serves only the paths of one API server")
		return
	}
	s.requests.Add(1)

	switch {
	case upgrades(req):
	case watches(req) || follows(req):
		// These never finish, so a drain ends them.
		ctx, cancel := context.WithCancel(req.Context())
		defer cancel()
		defer context.AfterFunc(s.draining, cancel)()
		req = req.WithContext(ctx)
	default:
		defer s.selfLimited.observe(req)()
	}
	if err := makeReplayable(req); err != nil {
		writeStatus(w, http.StatusBadRequest, metav1.StatusReasonBadRequest, "can't read the request's body, so it was not sent: "+err.Error())
		return
	}
	s.forward.ServeHTTP(w, req)
}

func (s *Server) authorized(req *http.Request) bool {
	values := req.Header["Authorization"]
	if len(values) != 1 {
		return false
	}
	scheme, token, _ := strings.Cut(values[0], " ")
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(token), []byte(s.identity.Token)) == 1
}

// climbs spots a path that could leave this cluster's prefix on a gateway that
// serves several.
func climbs(path string) bool {
	return strings.Contains(path, "..") && slices.Contains(strings.Split(path, "/"), "..")
}

// Drain takes no more requests, ends watches and followed logs, and waits until
// the rest have finished or ctx ends.
func (s *Server) Drain(ctx context.Context) error {
	s.startDrain()
	if err := s.http.Shutdown(ctx); err != nil {
		return err
	}
	// Shutdown knows nothing of upgraded connections.
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		return s.open.Load() == 0, nil
	})
}

// Close stops the proxy at once.
func (s *Server) Close() {
	_ = s.http.Close()
	_ = s.listener.Close() // in case ServeTLS hasn't begun
	s.cutOff()
}
