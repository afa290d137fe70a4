package kube

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/wire"
)

// A transport is the RoundTripper of one HTTP client.
type transport struct {
	*settings
	next http.RoundTripper
	// mayNest says that a wrapper beneath hides what it wraps, which could be the
	// transport of an earlier Wrap.
	mayNest bool
}

var _ utilnet.RoundTripperWrapper = (*transport)(nil)

// pacedKey marks the context of a request that a transport above has paced.
type pacedKey struct{}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if upgrades(req) {
		return t.next.RoundTrip(req)
	}
	e := wire.Exchange{Pacer: t.pacer, Next: t.next, Judge: judge, Request: describe(req, t.prefix)}
	d := &e.Request
	d.Shadow, d.Ceiling = t.shadow, t.ceilingFor(d)
	req = t.applyTimeout(req, d)

	if paced, _ := req.Context().Value(pacedKey{}).(*url.URL); paced != nil && paced.Path == req.URL.Path {
		// Only the limits that this Wrap took are left to apply.
		d.Seatless, d.Overwrites = true, nil
		if d.Ceiling == nil && d.Timeout == 0 {
			return t.next.RoundTrip(req)
		}
	} else if t.mayNest && !t.shadow {
		req = req.WithContext(context.WithValue(req.Context(), pacedKey{}, req.URL))
	}
	if d.Seatless {
		e.Judge = judgeNothing
	}
	e.HoldBody = d.Verb == "list"
	d.Resent = t.resends.take(req)

	result := e.Do(req)
	switch {
	case result.Response == nil:
		return refusal(req, d, result.Err)
	case t.shadow:
		return result.Response, nil
	case result.Response.StatusCode == http.StatusUnauthorized && !d.Resent && t.resends.offer(req, result):
		return askToResend(req, result.Response), nil
	case d.Seatless:
		return result.Response, nil
	default:
		return disarm(req, d, result), nil
	}
}

func (t *transport) ceilingFor(d *headway.Request) *headway.Ceiling {
	switch {
	case d.Verb == "watch":
		return nil
	case d.Resource == discovery:
		return t.discoveryCeiling
	default:
		return t.ceiling
	}
}

// applyTimeout gives the request the Timeout that Wrap took from the config.
func (t *transport) applyTimeout(req *http.Request, d *headway.Request) *http.Request {
	if t.timeout == 0 {
		return req
	}
	query := req.URL.RawQuery
	stated, isStated := queryValue(query, "timeout")
	// An http.Client with a Timeout of its own sets Cancel. That Timeout was set
	// after Wrap and so replaces ours, unless it is only discovery's default.
	if req.Cancel != nil { //nolint:staticcheck // See above.
		if d.Resource != discovery || stated != "32s" {
			return req
		}
		query, isStated = strings.Trim(strings.Replace("&"+query, "&timeout=32s", "", 1), "&"), false
	}
	d.Timeout = t.timeout
	if isStated || d.Verb == "watch" {
		return req
	}
	return withQuery(req, query, t.timeout)
}

func withQuery(req *http.Request, query string, timeout time.Duration) *http.Request {
	if query != "" {
		query += "&"
	}
	out, u := *req, *req.URL
	u.RawQuery = query + "timeout=" + url.QueryEscape(timeout.String())
	out.URL = &u
	return &out
}

// WrappedRoundTripper lets client-go find the TLS settings and idle connections.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

// CancelRequest keeps client-go from warning when a Timeout fires. There is
// nothing to do: the request's context ends at the same time.
func (t *transport) CancelRequest(*http.Request) {}
