package ctrlheadway

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/headway/headway"
)

func TestProfileIsServedBesideTheDebugPage(t *testing.T) {
	pacer, _ := headway.New(headway.Policy{})
	var options manager.Options
	addDebugPage(&options, pacer)
	for path, want := range map[string]string{"/debug/headway": "text/html; charset=utf-8", "/debug/headway/profile": "application/octet-stream"} {
		w := httptest.NewRecorder()
		options.Metrics.ExtraHandlers[path].ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		if got := w.Header().Get("Content-Type"); w.Code != http.StatusOK || got != want {
			t.Errorf("%s: %d, %s", path, w.Code, got)
		}
	}
}
