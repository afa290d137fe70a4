// Package httpclient puts Headway under any HTTP API.
//
//	client := &http.Client{Transport: httpclient.Wrap(nil)}
//
// Requests are then sent as fast as the server takes them, and those that it
// turns away are sent again where that is safe. It follows rate-limit headers, and
// knows the 403 with which Google Cloud and GitHub throttle.
package httpclient

import (
	"log/slog"
	"net/http"
	"slices"

	"github.com/go-logr/logr"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/plainhttp"
	"github.com/headway/headway/headwayenv"
	"github.com/headway/headway/internal/wire"
)

// An Option configures [Wrap].
type Option func(*transport)

// WithPacer uses p, to tune it, observe it or share it between clients. By default
// each Wrap makes a Pacer that follows the policy file that HEADWAY_POLICY names, if any.
func WithPacer(p *headway.Pacer) Option {
	return func(t *transport) { t.Pacer = p }
}

// Shadow sends each request once, at once. Headway reports in its log and statistics
// what it would have done. HEADWAY=on overrides it.
func Shadow() Option {
	return func(t *transport) { t.Shadow = true }
}

// Counted is for an API that limits requests per second, not requests in flight.
// The Pacer then learns a rate, and a Retry-After pauses the whole operation.
func Counted() Option {
	return func(t *transport) { t.api.PerSecond = true }
}

// WithRoutes names operations by path, for rules, errors and statistics. In a
// route such as "/v1/zones/{zone}/vms", a segment in braces matches any one
// segment, and a last one such as "{key...}" matches the rest. The first route
// that matches becomes the request's Resource.
//
// Any part of a path may be a secret, so a path that matches no route is named
// by its depth alone, as in "/*/*/*".
func WithRoutes(routes ...string) Option {
	return func(t *transport) { t.api.Routes = append(t.api.Routes, routes...) }
}

// WithDescribe lets f edit the description of each request. What it writes there
// appears in errors and statistics. It must not change req.
func WithDescribe(f func(req *http.Request, d *headway.Request)) Option {
	return func(t *transport) { t.describe = f }
}

// WithJudge lets f edit the judgement of each response, for an API with its own
// way to say "slow down". For a status of 400 or more, head is the first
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
//
// With HEADWAY=off in the environment it returns next itself, and with
// HEADWAY=shadow it acts as with [Shadow]. See package [headwayenv].
func Wrap(next http.RoundTripper, opts ...Option) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	t := &transport{next: next, api: &plainhttp.API{}}
	earlier, again := next.(*transport)
	if again {
		t.next, t.describe, t.judge = earlier.next, earlier.describe, earlier.judge
		t.api.PerSecond, t.api.Routes = earlier.api.PerSecond, slices.Clone(earlier.api.Routes)
	}
	for _, opt := range opts {
		if opt != nil {
			opt(t)
		}
	}
	setup, on := headwayenv.Resolve(logr.FromSlogHandler(slog.Default().Handler()), t.Pacer, t.Shadow)
	if !on {
		return next
	}
	if t.Setup = setup; again {
		t.Setup = setup.Over(earlier.Setup)
	}
	return t
}

type transport struct {
	headwayenv.Setup
	next     http.RoundTripper
	api      *plainhttp.API
	describe func(*http.Request, *headway.Request)
	judge    func(*http.Response, []byte, *headway.Answer)
}

// yieldsTo reports whether t leaves a request to a transport above it. One in shadow
// mode doesn't end the pacing beneath it, unless the request would wait for its own seat.
func (t *transport) yieldsTo(above *transport) bool {
	return !above.Shadow || t.Shadow || above.Pacer == t.Pacer
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL == nil || req.Method == http.MethodConnect || req.Header.Get("Upgrade") != "" {
		return t.next.RoundTrip(req)
	}
	if above, nested := wire.Above[*transport](req); nested && t.yieldsTo(above) {
		return t.next.RoundTrip(req)
	}
	e := wire.Exchange{Pacer: t.Pacer, Next: wire.Marking(t.next, t), Request: t.api.Describe(req)}
	e.Peek = func(resp *http.Response) bool {
		return plainhttp.NeedsBody(req, resp) || t.judge != nil && resp.StatusCode >= http.StatusBadRequest
	}
	d := &e.Request
	if t.describe != nil {
		t.describe(req, d)
	}
	d.Shadow = d.Shadow || t.Shadow
	e.Judge = func(req *http.Request, resp *http.Response, head []byte) headway.Answer {
		answer := t.api.Judge(req, d, resp, head)
		if t.judge != nil {
			t.judge(resp, head, &answer)
		}
		if t.Shadow {
			answer.Err = nil // It would take the place of the response.
		}
		return answer
	}

	result := e.Do(req)
	if result.Response == nil {
		return nil, result.Err
	}
	return result.Response, nil
}

// CloseIdleConnections keeps http.Client's method of that name working.
func (t *transport) CloseIdleConnections() {
	if next, ok := t.next.(interface{ CloseIdleConnections() }); ok {
		next.CloseIdleConnections()
	}
}
