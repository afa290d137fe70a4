package kube

import (
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/headway/headway/internal/wire"
)

const (
	// staleAfter is the wait after which a 401 may be our doing: credentials are
	// attached above us, before the queue.
	staleAfter = 100 * time.Millisecond
	// resendWithin is how long a resend is expected. It allows for an exec plug-in.
	resendWithin = 30 * time.Second
)

type resendKey struct{ method, host, path string }

type expected struct {
	count int
	until time.Time
}

// resends remembers the requests that client-go was asked to send again with fresh
// credentials, so that each is asked once and keeps its turn. Nothing of ours
// survives the trip through client-go, so they are known by method and path.
type resends struct {
	pending atomic.Bool // spares most requests the lock

	mu       sync.Mutex
	expected map[resendKey]expected
	sweepAt  time.Time
}

// offer reports whether a request that got 401 should be sent again, and if so expects it.
func (r *resends) offer(req *http.Request, result wire.Result) bool {
	// A latest-wins write that went round again could land after a newer one.
	if result.Waited < staleAfter || result.Ordered || req.Header.Get("Authorization") == "" || !wire.Replayable(req) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.expected == nil {
		r.expected = map[resendKey]expected{}
	}
	key := resendKey{req.Method, req.URL.Host, req.URL.Path}
	r.expected[key] = expected{r.expected[key].count + 1, time.Now().Add(resendWithin)}
	r.pending.Store(true)
	return true
}

// take reports whether req is an expected resend.
func (r *resends) take(req *http.Request) bool {
	if !r.pending.Load() {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); now.After(r.sweepAt) {
		r.sweepAt = now.Add(time.Second)
		maps.DeleteFunc(r.expected, func(_ resendKey, e expected) bool { return now.After(e.until) })
	}
	key := resendKey{req.Method, req.URL.Host, req.URL.Path}
	e, ok := r.expected[key]
	if e.count--; e.count > 0 {
		r.expected[key] = e
	} else {
		delete(r.expected, key)
	}
	r.pending.Store(len(r.expected) > 0)
	return ok
}

// askToResend turns a 401 into the one answer that makes client-go start over.
func askToResend(req *http.Request, unauthorized *http.Response) *http.Response {
	if unauthorized.Body != nil {
		_ = unauthorized.Body.Close()
	}
	status := apierrors.NewTooManyRequests("headway: the server answered 401 to a request that had waited in the queue, "+
		"so its credentials may have expired; send it again", 0)
	resp := tooManyRequests(req, &status.ErrStatus)
	resp.Header.Set("Retry-After", "0")
	return resp
}
