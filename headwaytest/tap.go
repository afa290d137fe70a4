package headwaytest

import (
	"context"
	"net/http"
)

// A tap sends requests through a transport of kube.Wrap that no other Wrap can see.
// Two that see each other merge and keep one Pacer, and the check needs its own
// whatever the program does with the config.
type tap struct {
	watched, next http.RoundTripper
}

func newTap(next http.RoundTripper, watch func(http.RoundTripper) http.RoundTripper) tap {
	return tap{watched: watch(reveal{next}), next: next}
}

func (t tap) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.watched.RoundTrip(req.WithContext(hidden{req.Context()}))
}

// WrappedRoundTripper lets client-go find the TLS settings and idle connections.
func (t tap) WrappedRoundTripper() http.RoundTripper { return t.next }

// hidden is a context without its values, among which is the mark of a Wrap above.
type hidden struct{ context.Context }

type originalKey struct{}

func (h hidden) Value(key any) any {
	if key == (originalKey{}) {
		return h.Context
	}
	return nil
}

// reveal gives a request its own context back.
type reveal struct{ next http.RoundTripper }

func (r reveal) RoundTrip(req *http.Request) (*http.Response, error) {
	if original, ok := req.Context().Value(originalKey{}).(context.Context); ok {
		req = req.WithContext(original)
	}
	return r.next.RoundTrip(req)
}
