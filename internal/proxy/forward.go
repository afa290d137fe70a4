package proxy

import (
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/wire"
	"github.com/headway/headway/kube"
)

// transports send requests upstream with the user's credentials.
type transports struct {
	paced, unpaced http.RoundTripper
	upgrading      http.RoundTripper // HTTP/2 has no Upgrade
}

func newTransports(cfg *rest.Config, pacer *headway.Pacer) (t transports, err error) {
	base := *cfg
	// The client asks for compression or doesn't, and the bytes pass as they are.
	base.DisableCompression = true
	if t.unpaced, err = rest.TransportFor(&base); err != nil {
		return t, err
	}
	if t.paced, err = rest.TransportFor(kube.Wrap(&base, kube.WithPacer(pacer))); err != nil {
		return t, err
	}
	base.NextProtos = []string{"http/1.1"}
	t.upgrading, err = rest.TransportFor(&base)
	return t, err
}

func (t transports) RoundTrip(req *http.Request) (*http.Response, error) {
	if upgrades(req) {
		return t.upgrading.RoundTrip(req)
	}
	resp, err := t.paced.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusTooManyRequests || resp.Header.Get("Retry-After") != "0" || !wire.Replayable(req) {
		return resp, err
	}
	// The credentials expired while the request was queued. Only we can attach new
	// ones, and not every client would ask again.
	_ = resp.Body.Close()
	again := req.Clone(req.Context())
	again.Header.Del("Authorization")
	if req.GetBody != nil {
		if again.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	return t.paced.RoundTrip(again)
}

func (s *Server) rewrite(r *httputil.ProxyRequest) {
	r.SetURL(s.target)
	r.Out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy drops what it can't parse.
	// client-go attaches its credentials only to a request that has none.
	r.Out.Header.Del("Authorization")
	if user := s.target.User; user != nil {
		password, _ := user.Password()
		r.Out.SetBasicAuth(user.Username(), password)
	}
	if r.Out.Body != nil && r.Out.GetBody != nil {
		r.Out.TransferEncoding = nil
		r.Out.Header.Del("Expect")
	}
}

func (s *Server) amend(resp *http.Response) error {
	// A request that was shed never reached the server, so the client may try it
	// again. One that we have retried comes without Retry-After, so it won't.
	if after := resp.Header.Get(wire.RefusedHeader); after != "" {
		resp.Header.Del(wire.RefusedHeader)
		resp.Header.Set("Retry-After", after)
	}
	if location := resp.Header.Get("Location"); location != "" {
		resp.Header.Set("Location", s.localize(location))
	}
	if resp.StatusCode == http.StatusOK && resp.Request != nil && watches(resp.Request) {
		resp.Body = endsCleanly{resp.Body}
	}
	return nil
}

// localize keeps a redirect within the cluster on the proxy.
func (s *Server) localize(location string) string {
	u, err := url.Parse(location)
	if err != nil || u.Host != "" && u.Host != s.target.Host || !strings.HasPrefix(u.Path, s.target.Path+"/") {
		return location
	}
	u.Scheme, u.Host, u.User = "", "", nil
	u.Path, u.RawPath = strings.TrimPrefix(u.Path, s.target.Path), strings.TrimPrefix(u.RawPath, s.target.EscapedPath())
	return s.URL() + u.String()
}

// endsCleanly is the body of a watch. An informer resumes a watch that ends, as
// when its own connection drops, but lists everything again after a reset stream.
type endsCleanly struct{ io.ReadCloser }

func (b endsCleanly) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		err = io.EOF
	}
	return n, err
}

func upgrades(req *http.Request) bool { return req.Header.Get("Upgrade") != "" }

// watches leaves out what may be on its way to a Pod or a Service, where the
// parameter could mean anything.
func watches(req *http.Request) bool {
	return enabled(req, "watch") && !strings.Contains(req.URL.Path+"/", "/proxy/")
}

func follows(req *http.Request) bool {
	return strings.HasSuffix(req.URL.Path, "/log") && enabled(req, "follow")
}

// enabled reads a boolean parameter of a GET as the apiserver does.
func enabled(req *http.Request, name string) bool {
	if req.Method != http.MethodGet || !strings.Contains(req.URL.RawQuery, name) {
		return false
	}
	values := req.URL.Query()[name]
	return len(values) > 0 && values[0] != "0" && !strings.EqualFold(values[0], "false")
}
