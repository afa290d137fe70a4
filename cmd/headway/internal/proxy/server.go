package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/headway/headway"
)

// ControlPath starts the paths of [Options.Control].
const ControlPath = "/.headway/"

// Options configure a [Server].
type Options struct {
	Pacer *headway.Pacer
	// Listen is the loopback address of the first cluster. The default, and the
	// address of any other cluster, is a random port.
	Listen string
	// IdentityFile keeps the first token and the TLS key for the next start. By
	// default each Server has new ones.
	IdentityFile string
	// ClientCredentials sends a token that isn't the proxy's on to the cluster.
	ClientCredentials bool
	// Log gets a line for each client that seems to limit itself. It may be zero.
	Log logr.Logger
	// Notify is told of long waits, and once of each reason to refuse a request. It may be nil.
	Notify func(line string)
	// Control, if it is set, makes this the private proxy of "headway run". It gets the
	// requests below [ControlPath], and must check who sent them.
	Control http.Handler
}

// A Server is a running proxy.
type Server struct {
	opts     Options
	identity *identity
	listener net.Listener // of the first cluster
	http     *http.Server
	failed   chan error // why a listener stopped
	routes   *routes
	buffers  bufferPool

	upstreamsMu sync.Mutex
	upstreams   map[route]*upstream

	draining   context.Context
	startDrain context.CancelFunc
	cutOff     context.CancelFunc // cancels every request
	open       atomic.Int64       // requests being served

	requests, refused atomic.Uint64
	selfLimited       selfLimitedClients
	notices           notices
}

// Start starts to listen. It serves nothing until it is given a kubeconfig. The
// caller must call [Server.Close].
func Start(opts Options) (*Server, error) {
	listener, err := listenLoopback(cmp.Or(opts.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	s := &Server{opts: opts, listener: listener, failed: make(chan error, 1), routes: newRoutes(), upstreams: map[route]*upstream{}}
	s.selfLimited.log, s.notices.notify = opts.Log, opts.Notify
	if err := s.start(); err != nil {
		_ = listener.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) start() (err error) {
	if s.identity, err = loadIdentity(s.opts.IdentityFile, s.ip()); err != nil {
		return err
	}
	cert, err := s.identity.certificate()
	if err != nil {
		return err
	}
	var base context.Context
	base, s.cutOff = context.WithCancel(context.Background())
	s.draining, s.startDrain = context.WithCancel(base)
	s.http = &http.Server{
		Handler:                      http.HandlerFunc(s.serve),
		DisableGeneralOptionsHandler: true,
		// A client with a certificate must not be taken for the user of its token.
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12, ClientAuth: tls.RequestClientCert},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0), // or each client that hangs up gets a line
		BaseContext:       func(net.Listener) context.Context { return base },
		ConnContext:       withRateDetector,
		HTTP2: &http.HTTP2Config{
			// The queue is made of open streams. A client that runs out of them dials
			// a connection for each further request.
			MaxConcurrentStreams: 10_000,
			// A long body that waits unread must leave room for its connection's lease.
			MaxReceiveBufferPerConnection: 4<<20 - 1,
			MaxReceiveBufferPerStream:     256 << 10,
		},
	}
	s.accept(s.listener)
	if s.opts.Notify != nil {
		go s.notices.reportWaits(base, s.opts.Pacer.Stats)
	}
	return nil
}

func (s *Server) accept(listener net.Listener) {
	go func() {
		select {
		case s.failed <- s.http.ServeTLS(listener, "", ""):
		default:
		}
	}()
}

func (s *Server) ip() net.IP { return s.listener.Addr().(*net.TCPAddr).IP }

// reach checks that the cluster of a stand-in's current context takes a
// connection, and returns its address.
func (s *Server) reach(ctx context.Context, standIn *clientcmdapi.Config) (string, error) {
	context := standIn.Contexts[standIn.CurrentContext]
	r, refused := s.routes.find(strings.TrimPrefix(standIn.Clusters[context.Cluster].Server, "https://"), credentials{token: s.identity.Token}, false)
	if refused != nil {
		return "", errors.New(refused.message)
	}
	up, err := s.upstreamFor(r)
	if err != nil {
		return "", err
	}
	return up.address(), up.reach(ctx)
}

// URL returns the proxy's address for the first cluster.
func (s *Server) URL() string { return "https://" + s.listener.Addr().String() }

// CA returns the certificate that the proxy's own is signed with, in PEM.
func (s *Server) CA() []byte { return s.identity.CA }

// Notify passes a line to [Options.Notify], unless it has been said before.
func (s *Server) Notify(line string) { s.notices.once(oneLine(line)) }

func (s *Server) private() bool { return s.opts.Control != nil }

func (s *Server) serve(w http.ResponseWriter, req *http.Request) {
	s.open.Add(1)
	defer s.open.Add(-1)
	if s.private() && strings.HasPrefix(req.URL.Path, ControlPath) {
		s.opts.Control.ServeHTTP(w, req)
		return
	}
	r, refused := s.route(req)
	switch {
	case refused != nil:
		s.refused.Add(1)
		s.stop(w, req, refused.code, refused.message)
		return
	case req.Method == http.MethodConnect || !strings.HasPrefix(req.URL.Path, "/") || leavesPrefix(req.URL.Path):
		writeStatus(w, req, http.StatusBadRequest, "the proxy serves only the paths of one API server")
		return
	}
	s.requests.Add(1)
	up, err := s.upstreamFor(r)
	if err != nil {
		s.stop(w, req, http.StatusServiceUnavailable, err.Error())
		return
	}
	if shown := req.TLS.PeerCertificates; len(shown) > 0 {
		if err := up.checkSameSubject(shown[0]); err != nil {
			s.stop(w, req, http.StatusUnauthorized, err.Error())
			return
		}
	}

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
		writeStatus(w, req, http.StatusBadRequest, "can't read the request's body, so it was not sent: "+err.Error())
		return
	}
	up.forward.ServeHTTP(w, req)
}

func (s *Server) route(req *http.Request) (route, *refusal) {
	if refused := refuseAgent(req.UserAgent(), s.private()); refused != nil {
		return route{}, refused
	}
	addr := req.Context().Value(http.LocalAddrContextKey).(net.Addr)
	shown := credentials{token: bearerToken(req), serverName: req.TLS.ServerName, certificate: len(req.TLS.PeerCertificates) > 0}
	return s.routes.find(addr.String(), shown, s.opts.ClientCredentials)
}

// stop tells the client why its request goes nowhere, and tells the user too,
// since many clients show only the status code.
func (s *Server) stop(w http.ResponseWriter, req *http.Request, code int, message string) {
	s.notices.once(fmt.Sprintf("stopped a request from %s: %s", program(req.UserAgent()), oneLine(message)))
	writeStatus(w, req, code, message)
}

// leavesPrefix spots a path that could leave this cluster's prefix on a gateway that
// serves several.
func leavesPrefix(path string) bool {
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

// Close stops the proxy at once, and removes what clients have cached of it.
func (s *Server) Close() {
	defer s.removeDiscoveryCache()
	_ = s.http.Close()
	_ = s.listener.Close() // in case ServeTLS hasn't begun
	s.cutOff()
}
