package kube

import "net/http"

// When a config is wrapped twice, the upper transport absorbs the settings of the
// lower, which lets its requests pass. The lower one is never changed: other clients
// may use it.

func newTransport(s *settings, next http.RoundTripper) *transport {
	earlier, end := find[*transport](next)
	_, plain := end.(*http.Transport)
	t := &transport{next: next, mayNest: !plain}
	t.client.Store(&client{settings: *s, buckets: s.limits.newBuckets()})
	if earlier != nil {
		t.absorb(earlier.client.Load())
	}
	return t
}

// absorb takes on what only the earlier Wrap has: its Pacer unless this one was given
// another, and its limiter unless the copy set one. A transport that is hidden behind a
// wrapper makes itself known with the first request that reaches it.
func (t *transport) absorb(earlier *client) {
	for {
		c := t.client.Load()
		if c.absorbed && (!c.limits.inherited || earlier.limits.inherited) {
			return
		}
		merged := *c
		merged.Setup, merged.absorbed = c.Over(earlier.Setup), true
		if c.limits.inherited {
			merged.limits.ceiling, merged.limits.inherited, merged.buckets = earlier.limits.ceiling, earlier.limits.inherited, earlier.buckets
		}
		if t.client.CompareAndSwap(c, &merged) {
			return
		}
	}
}
