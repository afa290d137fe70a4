//go:build linux

package quota

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/headway/headway"
	"github.com/headway/headway/httpclient"
)

func TestRetryAfterOutlivesARestart(t *testing.T) {
	s := newServer(t)
	var hits atomic.Int64
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		hits.Add(1)
		w.Header().Set("Retry-After", "180")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer api.Close()
	life := func(name string) error {
		q := open(t, Options{URL: s.url(), Name: name})
		defer q.Close()
		client := http.Client{Transport: httpclient.Wrap(api.Client().Transport, httpclient.Counted(), httpclient.WithPacer(newPacer(t, q)))}
		resp, err := client.Get(api.URL + "/vms")
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}
	must(t, life("q"))
	if _, ok := headway.Throttled(life("q")); !ok || hits.Load() != 1 {
		t.Errorf("the server got %d requests, want the second refused unsent", hits.Load())
	}
	if must(t, life("other")); hits.Load() != 2 {
		t.Error("the pause held another quota")
	}
}
