package wire

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/headway/headway"
)

// abandonedFor is how long a write whose caller has gone is followed. It is the
// longest that kube-apiserver works on a request.
const abandonedFor = time.Minute

type reply struct {
	resp *http.Response
	err  error
}

// sendOrdered sends a latest-wins write. Cancelling one wouldn't stop the server
// from applying it, perhaps after its successor. So its caller returns at once,
// but the request goes on, and holds back the next until it is answered.
func sendOrdered(next http.RoundTripper, req *http.Request, attempt headway.Attempt) (*http.Response, error) {
	caller := req.Context()
	ctx, cancel := context.WithCancel(context.WithoutCancel(caller))
	out := req.WithContext(ctx)
	out.Cancel = nil //nolint:staticcheck // http.Client sets it for its Timeout.
	replies := make(chan reply, 1)
	go func() {
		resp, err := next.RoundTrip(out) //nolint:bodyclose // The receiver closes it.
		replies <- reply{resp, err}
	}()

	select {
	case r := <-replies:
		if r.err != nil || !streams(r.resp) {
			cancel()
			return r.resp, r.err
		}
		stop := context.AfterFunc(caller, cancel)
		onEnd(r.resp, func() { stop(); cancel() })
		return r.resp, nil
	case <-caller.Done():
	}

	release := attempt.Hold()
	go func() {
		timer := time.AfterFunc(abandonedFor, cancel)
		r := <-replies
		timer.Stop()
		discard(r.resp)
		cancel()
		release()
	}()
	if cause := context.Cause(caller); cause != caller.Err() { //nolint:errorlint // Without a cause they are the same value.
		return nil, fmt.Errorf("%w: %w", caller.Err(), cause)
	}
	return nil, caller.Err()
}
