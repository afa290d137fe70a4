package kube

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"k8s.io/client-go/rest"
	clienttransport "k8s.io/client-go/transport"

	"github.com/headway/headway/kube/internal/restconfig"
)

// knownTokens is how many of a config's latest tokens are recognised as its own.
const knownTokens = 4

// credentials are those of a config. client-go attaches a token above us, before the
// wait, so it can expire in the queue.
type credentials struct {
	// user identifies the config's user without holding a secret.
	user string
	// cfg is nil unless the token rotates.
	cfg *rest.Config
	// signer attaches the present token, and sends nothing.
	signer func() (http.RoundTripper, error)

	mu    sync.Mutex
	known []string
}

func credentialsOf(cfg *rest.Config) *credentials {
	c, identity := &credentials{}, []any{cfg.Username, cfg.CertFile, cfg.CertData, cfg.BearerTokenFile}
	if plugin := cfg.ExecProvider; plugin != nil {
		identity = append(identity, plugin.Command, plugin.Args, plugin.Env)
	}
	if cfg.AuthProvider != nil {
		identity = append(identity, cfg.AuthProvider.Name, cfg.AuthProvider.Config)
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", identity))
	c.user = string(digest[:])
	if cfg.BearerTokenFile != "" || cfg.ExecProvider != nil || cfg.AuthProvider != nil {
		c.cfg = restconfig.Copy(cfg)
		c.cfg.WrapTransport = nil
		c.signer = sync.OnceValues(func() (http.RoundTripper, error) { return rest.HTTPWrappersForConfig(c.cfg, rejecter("nothing")) })
	}
	if cfg.BearerTokenFile != "" && cfg.BearerToken != "" {
		c.known = []string{"Bearer " + cfg.BearerToken}
	}
	return c
}

// userOf tells apart the users whom the server queues and rejects separately.
func (c *credentials) userOf(req *http.Request) string {
	impersonated, token := req.Header.Get(clienttransport.ImpersonateUserHeader), req.Header.Get("Authorization")
	switch {
	case impersonated != "":
		return impersonated
	case c.cfg != nil || token == "":
		return c.user
	default:
		digest := sha256.Sum256([]byte(token))
		return string(digest[:])
	}
}

// recognizes reports whether req has the config's own token, which [credentials.refresh]
// may then replace. A copy of the config may have other credentials.
//
// Asking for the present token can run a plug-in, so that is left until there is a backlog.
func (c *credentials) recognizes(req *http.Request, backlog func() bool) bool {
	token := req.Header.Get("Authorization")
	if c.cfg == nil || c.cfg.AuthProvider != nil || token == "" {
		return false
	}
	return c.owns(token) || (c.cfg.ExecProvider == nil || backlog()) && c.present(req) == token
}

// refresh returns req with the token that the config gives now.
func (c *credentials) refresh(req *http.Request) *http.Request {
	token := c.present(req)
	if token == "" || token == req.Header.Get("Authorization") {
		return req
	}
	out := *req
	out.Header = req.Header.Clone()
	out.Header.Set("Authorization", token)
	return &out
}

func (c *credentials) owns(token string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.known, token)
}

// present returns the Authorization header that the config gives now, or "".
func (c *credentials) present(req *http.Request) string {
	signer, err := c.signer()
	if err != nil {
		return ""
	}
	resp, err := signer.RoundTrip(probeFor(req))
	if err != nil {
		return ""
	}
	token := resp.Request.Header.Get("Authorization")
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.known, token) {
		c.known = append(c.known[max(len(c.known)-knownTokens+1, 0):], token)
	}
	return token
}

// showUnauthorized lets an exec plug-in see that req got a 401. It sends nothing.
//
// client-go runs a plug-in again when its RoundTripper sees a 401. That sits above ours,
// so it misses one that we turn into a resend. client-go keeps one token for all equal
// configs, so a RoundTripper that we build from ours refreshes the client's own.
func (c *credentials) showUnauthorized(req *http.Request) {
	if c.cfg == nil || c.cfg.ExecProvider == nil {
		return
	}
	tc, err := c.cfg.TransportConfig()
	if err != nil || tc.WrapTransport == nil {
		return // The config has other credentials, so the plug-in isn't in use.
	}
	// If the plug-in fails, the resend will report it.
	_, _ = tc.WrapTransport(rejecter(req.Header.Get("Authorization"))).RoundTrip(probeFor(req))
}

func probeFor(req *http.Request) *http.Request {
	probe := &http.Request{Method: req.Method, URL: req.URL, Header: http.Header{}}
	return probe.WithContext(req.Context())
}

// A rejecter answers 401 to one Authorization header, so that a token which has
// been replaced meanwhile is not replaced again.
type rejecter string

func (r rejecter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: req}
	if req.Header.Get("Authorization") == string(r) {
		resp.StatusCode = http.StatusUnauthorized
	}
	return resp, nil
}
