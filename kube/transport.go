package kube

import (
	"net/http"
	"sync/atomic"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/kubeapi"
	"github.com/headway/headway/internal/engine"
	"github.com/headway/headway/internal/wire"
)

// initialEventsEnd is the type and the annotation of the event that ends a streaming
// list. Both stand unchanged in JSON, protobuf and CBOR. An object that holds the
// same words only frees the seat early.
var initialEventsEnd = []string{"BOOKMARK", "initial-events-end"}

// A transport is the RoundTripper of one HTTP client.
type transport struct {
	client atomic.Pointer[client] // replaced only by absorb
	next   http.RoundTripper
	// mayNest says that the transport of an earlier Wrap is beneath, or could be
	// behind a wrapper that hides what it wraps.
	mayNest bool
	// mistake is what was wrong with the config when this transport was built.
	mistake error
	hedge   wire.Hedge
}

// A client is the settings of a Wrap, as they apply to one HTTP client.
type client struct {
	settings
	buckets buckets
	// absorbed says that the settings include those of an earlier Wrap.
	absorbed bool
}

var _ utilnet.RoundTripperWrapper = (*transport)(nil)

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	c := t.client.Load()
	if above, nested := wire.Above[*transport](req); nested {
		above.absorb(c)
		return t.next.RoundTrip(req)
	}
	if t.mistake != nil {
		t.warn(req.Context())
	}
	e := wire.Exchange{Pacer: c.Pacer, Next: t.next, Request: kubeapi.Describe(req, c.prefix)}
	d := &e.Request
	req = c.limits.applyTimeout(req, d)
	if kubeapi.Upgrades(req) {
		return t.next.RoundTrip(req)
	}
	d.Shadow, d.Ceiling, d.User = c.Shadow, c.buckets.of(d), c.credentials.userOf(req)
	if c.resends.take(req) {
		d.Turn = headway.Resent
	}
	if t.mayNest {
		e.Next = wire.Marking(t.next, t)
	}
	observeWaste(&e, req)
	// What a stream gets comes from beyond the apiserver, and client-go retries it itself.
	if d.Limit != headway.Unlimited {
		e.Judge = kubeapi.Judge
	}
	e.HoldBody = d.Verb == "list"
	if e.HoldBody && kubeapi.Watches(d) {
		e.HoldUntil = initialEventsEnd
	}
	if c.Shadow {
		c.stock.saw(d)
	} else {
		if c.credentials.recognizes(req, (*engine.Engine)(c.Pacer).Busy) {
			e.Refresh = c.credentials.refresh
		}
		if d.Role == headway.Leader && (d.Verb == "get" || d.Verb == "update") {
			e.Hedge = &t.hedge // An update of a Lease names its version, so only one copy can take effect.
		}
	}
	return c.respond(req, d, e.Do(req))
}

// respond turns a result into what client-go expects.
func (c *client) respond(req *http.Request, d *headway.Request, result wire.Result) (*http.Response, error) {
	switch {
	case result.Response == nil:
		return refusal(req, d, result.Err)
	case c.Shadow:
		return result.Response, nil
	case result.Response.StatusCode == http.StatusUnauthorized && d.Turn != headway.Resent && c.resends.offer(req, result):
		c.credentials.showUnauthorized(req)
		return askToResend(req, result.Response), nil
	case d.Limit == headway.Unlimited:
		return result.Response, nil
	default:
		return disarm(req, d, result), nil
	}
}

// WrappedRoundTripper lets client-go find the TLS settings and idle connections.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

// CancelRequest keeps client-go from warning when a Timeout fires. There is
// nothing to do: the request's context ends at the same time.
func (t *transport) CancelRequest(*http.Request) {}
