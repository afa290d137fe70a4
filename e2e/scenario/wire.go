package scenario

import (
	"net"
	"net/http"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// A Wire counts what reaches the network, retries included.
type Wire struct {
	requests, rejected atomic.Int64
}

// Tap makes w count for cfg, which it changes. Call it before kube.Wrap, so
// that it sits beneath Headway. One Wire can tap several configs.
func (w *Wire) Tap(cfg *rest.Config) {
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return &tap{wire: w, next: next} })
}

// Requests returns how many requests were sent.
func (w *Wire) Requests() int { return int(w.requests.Load()) }

// Rejected returns how many were answered with 429.
func (w *Wire) Rejected() int { return int(w.rejected.Load()) }

type tap struct {
	wire *Wire
	next http.RoundTripper
}

func (t *tap) RoundTrip(req *http.Request) (*http.Response, error) {
	t.wire.requests.Add(1)
	resp, err := t.next.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusTooManyRequests {
		t.wire.rejected.Add(1)
	}
	return resp, err
}

func (t *tap) WrappedRoundTripper() http.RoundTripper { return t.next }

// Isolate returns a copy of cfg whose clients share a new pool of connections,
// and a function that closes them. Without it client-go shares one pool among
// all equal configs, and a run inherits the connections of the one before.
func Isolate(cfg *rest.Config) (isolated *rest.Config, closeAll func(), err error) {
	dialer := connrotation.NewDialer((&net.Dialer{}).DialContext)
	pool, err := rest.TransportFor(&rest.Config{TLSClientConfig: cfg.TLSClientConfig, Dial: dialer.DialContext})
	if err != nil {
		return nil, nil, err
	}
	isolated = rest.CopyConfig(cfg)
	isolated.Transport, isolated.TLSClientConfig = pool, rest.TLSClientConfig{}
	return isolated, dialer.CloseAll, nil
}
