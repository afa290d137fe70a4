package proxy

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// kubectl and helm don't retry this 429, since it has no Retry-After.
func TestRetriesEtcdsThrottleWithTheWholeBody(t *testing.T) {
	var attempts atomic.Int64
	f := start(t, setup{policy: quickRetries(3)}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if attempts.Add(1) < 3 {
			http.Error(w, "rpc error: code = ResourceExhausted desc = etcdserver: throttle: too many requests", http.StatusTooManyRequests)
			return
		}
		_, _ = w.Write(body)
	})
	resp := f.do(http.MethodPatch, configMaps+"/a", strings.NewReader(`{"data":{}}`))
	if got := string(must(io.ReadAll(resp.Body))); resp.StatusCode != http.StatusOK || got != `{"data":{}}` || attempts.Load() != 3 {
		t.Errorf("got %d %q after %d attempts", resp.StatusCode, got, attempts.Load())
	}
}
