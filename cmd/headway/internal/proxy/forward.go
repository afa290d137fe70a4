package proxy

import (
	"net/http"
	"net/http/httputil"

	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/kubepath"
	"github.com/headway/headway/internal/wire"
	"github.com/headway/headway/kube"
)

// transports send requests to a cluster.
type transports struct {
	paced, unpaced http.RoundTripper
	upgrading      http.RoundTripper // HTTP/2 has no Upgrade
	// signs says that they attach credentials. Otherwise the client's own pass.
	signs bool
}

func newTransports(cfg *rest.Config, pacer *headway.Pacer, signs bool) (t transports, err error) {
	t.signs = signs
	base := *cfg
	// The client asks for compression or doesn't, and the bytes pass as they are.
	base.DisableCompression = true
	// Each client has its own limiter, so the proxy adds none.
	base.QPS = -1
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
	if err != nil || !t.signs || resp.StatusCode != http.StatusTooManyRequests || resp.Header.Get("Retry-After") != "0" || !wire.Replayable(req) {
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

func (u *upstream) rewrite(r *httputil.ProxyRequest) {
	r.SetURL(u.target)
	r.Out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy drops what it can't parse.
	if u.transports.signs {
		// client-go attaches its credentials only to a request that has none.
		r.Out.Header.Del("Authorization")
		if login := u.target.User; login != nil {
			password, _ := login.Password()
			r.Out.SetBasicAuth(login.Username(), password)
		}
	}
	if r.Out.Body != nil && r.Out.GetBody != nil {
		r.Out.TransferEncoding = nil
		r.Out.Header.Del("Expect")
	}
}

func upgrades(req *http.Request) bool { return req.Header.Get("Upgrade") != "" }

func parse(req *http.Request) kubepath.Request {
	return kubepath.Parse(req.Method, req.URL.Path, req.URL.RawQuery, "")
}

// relayed spots what is on its way to a Pod or a Service, where the API's
// conventions don't hold.
func relayed(req *http.Request) bool { return parse(req).Relayed() }

func watches(req *http.Request) bool {
	return req.Method == http.MethodGet && parse(req).Verb == "watch"
}

func reads(req *http.Request) bool {
	return req.Method == http.MethodGet || req.Method == http.MethodHead
}

func follows(req *http.Request) bool {
	return kubepath.Enabled(req.URL.RawQuery, "follow") && parse(req).Subresource == "log"
}
