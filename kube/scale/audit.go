package scale

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// An audit follows one attempt at a resize on the wire.
//
// The last error alone can't tell whether a write happened. client-go resends a
// PUT after a 5xx with Retry-After, and if the first one did land, the second
// conflicts with it. Running the resize again would then apply it twice.
type audit struct {
	wired     atomic.Bool  // the auditor saw a request
	unrefused atomic.Int32 // writes that were sent, and not clearly refused
}

type auditKey struct{}

func withAudit(ctx context.Context) (context.Context, *audit) {
	a := new(audit)
	return context.WithValue(ctx, auditKey{}, a), a
}

// mayHaveWritten reports whether the write that failed with err may have landed.
func (a *audit) mayHaveWritten(err error) bool {
	if a.wired.Load() {
		return a.unrefused.Load() > 0
	}
	// The config's WrapTransport discarded the transport that it was given.
	var status apierrors.APIStatus
	return !errors.As(err, &status) || !isRefusal(int(status.Status().Code))
}

// isRefusal leaves out the two codes with which a proxy gives up on a request
// that it may have passed on.
func isRefusal(code int) bool {
	const clientClosedRequest = 499
	return code/100 == 4 && code != http.StatusRequestTimeout && code != clientClosedRequest
}

// auditor sits below every wrapper that could resend a request.
type auditor struct{ next http.RoundTripper }

func newAuditor(next http.RoundTripper) http.RoundTripper { return auditor{next} }

func (t auditor) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t auditor) RoundTrip(req *http.Request) (*http.Response, error) {
	a, ok := req.Context().Value(auditKey{}).(*audit)
	if ok {
		a.wired.Store(true)
	}
	if !ok || req.Method != http.MethodPut {
		return t.next.RoundTrip(req)
	}
	a.unrefused.Add(1)
	resp, err := t.next.RoundTrip(req)
	var op *net.OpError
	if err == nil && isRefusal(resp.StatusCode) || errors.As(err, &op) && op.Op == "dial" {
		a.unrefused.Add(-1)
	}
	return resp, err
}
