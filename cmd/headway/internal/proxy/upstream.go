package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	// kubectl has this provider too.
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"
)

const (
	// connectTimeout is how long the server has to take a connection at the start.
	connectTimeout = 15 * time.Second
	// answerTimeout is how long its first answer is awaited. A server that is too
	// busy to give one is the reason to use the proxy, not a reason to stop.
	answerTimeout = 2 * time.Second
)

// An upstream sends requests to one cluster as one user.
type upstream struct {
	route
	target     *url.URL
	tls        *tls.Config // nil if the kubeconfig has no TLS settings
	transports transports
	forward    *httputil.ReverseProxy
	// files are the versions of the credential files that it was made from.
	files credentialFiles
}

type credentialFiles [4]stamp

// credentialFiles lets us notice new credentials as soon as a new kubectl would.
func (r route) credentialFiles() (stamps credentialFiles) {
	paths := [len(stamps)]string{r.cluster.entry.CertificateAuthority}
	if r.user != nil {
		paths[1], paths[2], paths[3] = r.user.entry.TokenFile, r.user.entry.ClientCertificate, r.user.entry.ClientKey
	}
	for i, path := range paths {
		if path != "" {
			stamps[i] = stampOf(path)
		}
	}
	return stamps
}

// upstreamFor returns the upstream of a route, which it makes on first use.
func (s *Server) upstreamFor(r route) (*upstream, error) {
	files := r.credentialFiles()
	s.upstreamsMu.Lock()
	defer s.upstreamsMu.Unlock()
	old := s.upstreams[r]
	if old != nil && old.files == files {
		return old, nil
	}
	up, err := s.newUpstream(r)
	switch {
	case err == nil:
		up.files, s.upstreams[r] = files, up
		return up, nil
	case old != nil:
		// A certificate and its key aren't replaced at the same instant.
		return old, nil
	default:
		return nil, plain(fmt.Errorf("can't use %s: %w", r.name, err))
	}
}

func (s *Server) newUpstream(r route) (*upstream, error) {
	cfg, err := r.restConfig()
	if err != nil {
		return nil, err
	}
	if s.private() && cfg.Proxy == nil {
		// Each client has put its own HTTPS_PROXY in the cluster's entry.
		cfg.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	}
	up := &upstream{route: r}
	if up.tls, err = rest.TLSConfigFor(cfg); err != nil {
		return nil, err
	}
	if up.target, _, err = rest.DefaultServerUrlFor(cfg); err != nil {
		return nil, err
	}
	up.target.Path, up.target.RawPath = strings.TrimRight(up.target.Path, "/"), strings.TrimRight(up.target.RawPath, "/")
	if r.user == nil && up.target.Scheme != "https" {
		return nil, errors.New("its server has no TLS, so a client's own token is not sent there")
	}
	if up.transports, err = newTransports(cfg, s.opts.Pacer, r.user != nil); err != nil {
		return nil, err
	}
	up.forward = &httputil.ReverseProxy{
		Rewrite: up.rewrite, Transport: up.transports, ModifyResponse: up.amend, ErrorHandler: up.fail,
		BufferPool: &s.buffers, ErrorLog: s.http.ErrorLog,
	}
	return up, nil
}

// restConfig reads the route's two entries as kubectl would.
func (r route) restConfig() (*rest.Config, error) {
	if r.cluster.entry.Server == "" {
		return nil, fmt.Errorf("the kubeconfig has no server for the cluster %q", r.cluster.name)
	}
	context := &clientcmdapi.Context{Cluster: r.cluster.name}
	config := clientcmdapi.Config{
		Contexts: map[string]*clientcmdapi.Context{ownName: context},
		Clusters: map[string]*clientcmdapi.Cluster{r.cluster.name: r.cluster.entry.DeepCopy()},
	}
	var files clientcmd.ConfigAccess // where the OIDC provider saves a new token
	if u := r.user; u != nil {
		context.AuthInfo, config.AuthInfos, files = u.name, map[string]*clientcmdapi.AuthInfo{u.name: u.entry.DeepCopy()}, u.files
	}
	cfg, err := clientcmd.NewNonInteractiveClientConfig(config, ownName, &clientcmd.ConfigOverrides{}, files).ClientConfig()
	if err != nil {
		return nil, err
	}
	// client-go shares connections by file name, even after the file has changed.
	err = rest.LoadTLSFiles(cfg)
	cfg.CAFile, cfg.CertFile, cfg.KeyFile = "", "", ""
	return cfg, err
}

// checkSameSubject checks that the user's plug-in gives the proxy a certificate for
// the same person as the one that a client has shown.
func (u *upstream) checkSameSubject(shown *x509.Certificate) error {
	if u.tls == nil || u.tls.GetClientCertificate == nil {
		return errors.New(ownCertificate)
	}
	own, err := u.tls.GetClientCertificate(&tls.CertificateRequestInfo{})
	if err != nil {
		return fmt.Errorf("the plug-in of %s gives a certificate, so the proxy has to run it too, and that failed: %w", u.name, err)
	}
	if own.Leaf == nil || !bytes.Equal(own.Leaf.RawSubject, shown.RawSubject) {
		return errors.New(ownCertificate)
	}
	return nil
}

// address is the server's URL without a password.
func (u *upstream) address() string { return u.target.Scheme + "://" + u.target.Host + u.target.Path }

// reach checks that the server takes a connection. It also runs an exec plug-in
// while the terminal is still ours. Any answer will do: the client can explain a
// 401 or a 403 better than we can.
func (u *upstream) reach(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The clock starts with the connection, since a plug-in may wait for a login.
	timer := time.AfterFunc(time.Hour, func() { cancel(errors.New("timed out")) })
	defer timer.Stop()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { timer.Reset(connectTimeout) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true); timer.Reset(answerTimeout) },
	})
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.address()+"/version", nil)
	if err != nil {
		return plain(err)
	}
	req.Header.Set("User-Agent", "headway")
	resp, err := u.transports.unpaced.RoundTrip(req)
	switch {
	case err == nil:
		_ = resp.Body.Close()
		return nil
	case ctx.Err() == nil:
	case connected.Load():
		return nil
	default:
		err = context.Cause(ctx)
	}
	return plain(fmt.Errorf("can't reach the server at %s: %w", u.address(), err))
}
