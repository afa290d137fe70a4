// Package httpclient puts Headway under any HTTP API.
//
//	client := &http.Client{Transport: httpclient.Wrap(nil)}
//
// Requests are then sent as fast as the server takes them, and those that it
// turns away are sent again where that is safe.
package httpclient

import (
	"context"
	"net/http"
	"net/url"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/wire"
)

// An Option configures [Wrap].
type Option func(*transport)

// WithPacer uses p, to tune it, observe it or share it between clients. By default
// each Wrap makes a Pacer with the default policy.
func WithPacer(p *headway.Pacer) Option {
	return func(t *transport) { t.pacer = p }
}

// Counted is for an API that limits requests per second, not requests in flight.
// The Pacer then learns a rate, and a Retry-After pauses the whole operation.
func Counted() Option {
	return func(t *transport) { t.counted = true }
}

// WithRoutes names operations by path, for rules, errors and statistics. In a
// route such as "/v1/zones/{zone}/vms", a segment in braces matches any one
// segment, and a last one such as "{key...}" matches the rest. The first route
// that matches becomes the request's Resource.
//
// Any part of a path may be a secret, so a path that matches no route is named
// by its depth alone, as in "/*/*/*".
func WithRoutes(routes ...string) Option {
	return func(t *transport) {
		for _, name := range routes {
			t.routes = append(t.routes, parseRoute(name))
		}
	}
}

// WithDescribe lets f edit the description of each request. What it writes there
// appears in errors and statistics. It must not change req.
func WithDescribe(f func(req *http.Request, d *headway.Request)) Option {
	return func(t *transport) { t.describe = f }
}

// WithJudge lets f edit the judgement of each response, for an API with its own
// way to say "slow down". For a status of 429 or at least 500, head is the first
// 64 KiB of the body. f must not read the body itself. Whatever it says, a request
// whose body can't be rewound is not sent again.
func WithJudge(f func(resp *http.Response, head []byte, a *headway.Answer)) Option {
	return func(t *transport) { t.judge = f }
}

// Wrap returns a RoundTripper that paces requests and sends them through next,
// or through http.DefaultTransport if next is nil. It can't fail, and there is
// nothing to close. Wrapping twice paces once.
//
// The caller gets the server's last response, even if that is a 429. For a
// request that was refused and never sent, it gets a [headway.ThrottleError].
func Wrap(next http.RoundTripper, opts ...Option) http.RoundTripper {
	t := &transport{next: next}
	if earlier, ok := next.(*transport); ok {
		*t = *earlier
		t.routes = append([]route(nil), earlier.routes...)
	}
	if t.next == nil {
		t.next = http.DefaultTransport
	}
	for _, opt := range opts {
		if opt != nil {
			opt(t)
		}
	}
	if t.pacer == nil {
		t.pacer, _ = headway.New(headway.Policy{}) // The zero policy is valid.
	}
	return t
}

type transport struct {
	pacer    *headway.Pacer
	next     http.RoundTripper
	counted  bool
	routes   []route
	describe func(*http.Request, *headway.Request)
	judge    func(*http.Response, []byte, *headway.Answer)
}

// pacedKey holds the URL of a request that a transport above has paced.
type pacedKey struct{}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL == nil || req.Method == http.MethodConnect || req.Header.Get("Upgrade") != "" || paced(req) {
		return t.next.RoundTrip(req)
	}
	e := wire.Exchange{Pacer: t.pacer, Next: t.next, Request: describe(req, t.routes)}
	d := &e.Request
	d.Counted = t.counted
	if t.describe != nil {
		t.describe(req, d)
	}
	e.Judge = func(req *http.Request, resp *http.Response, head []byte) headway.Answer {
		answer := judge(req, resp, d)
		if t.judge != nil {
			t.judge(resp, head, &answer)
		}
		return answer
	}
	if _, plain := t.next.(*http.Transport); !plain {
		// It may hide another Wrap, which would multiply the retries.
		e.Next = marker{t.next}
	}

	result := e.Do(req)
	if result.Response == nil {
		return nil, result.Err
	}
	return result.Response, nil
}

// A marker tells transports beneath that a request has been paced.
type marker struct{ next http.RoundTripper }

func (m marker) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := m.next.RoundTrip(req.WithContext(context.WithValue(req.Context(), pacedKey{}, req.URL)))
	if resp != nil && resp.Request != nil {
		// A caller that reuses the response's request must be paced again.
		resp.Request = resp.Request.WithContext(req.Context())
	}
	return resp, err
}

// paced compares URLs because a wrapper may make requests of its own, for a token.
func paced(req *http.Request) bool {
	above, _ := req.Context().Value(pacedKey{}).(*url.URL)
	return above != nil && above.Host == req.URL.Host && above.Path == req.URL.Path
}

// CloseIdleConnections keeps http.Client's method of that name working.
func (t *transport) CloseIdleConnections() {
	if next, ok := t.next.(interface{ CloseIdleConnections() }); ok {
		next.CloseIdleConnections()
	}
}
