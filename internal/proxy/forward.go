package proxy

import (
	"net/http"
	"net/http/httputil"
	"regexp"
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

func upgrades(req *http.Request) bool { return req.Header.Get("Upgrade") != "" }

// relayed spots what may be on its way to a Pod or a Service, where the API's
// conventions don't hold.
func relayed(req *http.Request) bool { return strings.Contains(req.URL.Path+"/", "/proxy/") }

// watchPath is the older way to ask for a watch. A gateway's prefix may precede it.
var watchPath = regexp.MustCompile(`/(api|apis/[^/]+)/v\d[^/]*/watch/.`)

func watches(req *http.Request) bool {
	byPath := req.Method == http.MethodGet && strings.Contains(req.URL.Path, "/watch/") && watchPath.MatchString(req.URL.Path)
	return (byPath || enabled(req, "watch")) && !relayed(req)
}

func reads(req *http.Request) bool {
	return req.Method == http.MethodGet || req.Method == http.MethodHead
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
