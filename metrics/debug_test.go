package metrics_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/testing/incident"
	"github.com/headway/headway/metrics"
)

func TestPageNamesTheGravestThing(t *testing.T) {
	shadow := get
	shadow.Shadow = true
	for _, tc := range []struct {
		state, says string
		req         headway.Request
		calls       int
		send        func(headway.Attempt) headway.Answer
	}{
		{"unused", "kube.WithPacer", get, 0, serve},
		{"flowing", "rejected 0 of 1 attempt", get, 1, serve},
		{"shadow", "None seen", shadow, 3, after(time.Second, headway.Answer{})},
		{"queued", "the cap of 1 in flight", patch, 3, after(time.Minute, headway.Answer{})},
		{"rejected", "rejected 1 of 1 attempt", get, 1, after(0, headway.Answer{Outcome: headway.Rejected})},
		{"paused", "HighCostGet", vms, 1, func(headway.Attempt) headway.Answer { return spent(time.Hour) }},
		{"critical-slow", "lease took 3 s", lease, 1, after(3*time.Second, headway.Answer{})},
		{"critical-slow", "has waited 4 s", lease, 2, after(time.Minute, headway.Answer{})},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newPacer(t, headway.Rule{Match: headway.Match{Resources: []string{"*", "leases"}}, MaxInFlight: 1})
			for range tc.calls {
				go func() { _ = p.Do(t.Context(), tc.req, tc.send) }()
			}
			time.Sleep(4 * time.Second)
			h := metrics.DebugHandler(p, extras()...)
			asJSON, page := fetch(h, "/?format=json").Body.String(), fetch(h, "/").Body.String()
			var report struct {
				Verdict struct{ State string }
				Policy  string
			}
			must(t, json.Unmarshal([]byte(asJSON), &report))
			if report.Verdict.State != tc.state || report.Policy != p.Policy().String() {
				t.Errorf("want %s and the policy, got %+v", tc.state, report)
			}
			for _, body := range []string{asJSON, page} {
				if !strings.Contains(body, tc.says) {
					t.Errorf("%s: no %q in:\n%s", tc.state, tc.says, body)
				}
				for _, bad := range []string{patch.Name, "null", "NaN", "ZgotmplZ"} {
					if strings.Contains(body, bad) {
						t.Errorf("%s: the answer contains %q", tc.state, bad)
					}
				}
			}
			time.Sleep(3 * time.Minute)
		})
	}
}

func TestPageStaysSmallAndNamesStayText(t *testing.T) {
	const markup = "<script>alert(1)</script>\xff"
	p := newPacer(t, headway.Rule{Name: "</pre><script>", Attempts: 2})
	for i := range 500 {
		name := markup + strings.Repeat("x", i)
		must(t, p.Do(t.Context(), headway.Request{Host: name, Verb: name}, serve))
	}
	page := fetch(metrics.DebugHandler(p, metrics.WithCache(markup, age(1)), metrics.WithGuard(refusals{markup: 1})), "/").Body.String()
	if strings.Contains(page, "<script") || !strings.Contains(page, "&lt;script") {
		t.Error("a name was not escaped")
	}
	if len(page) > 100_000 || !strings.Contains(page, "and 490 more") {
		t.Errorf("500 hosts gave a page of %d bytes, or no word of those left out", len(page))
	}
}

func TestHandlerAnswersOddRequests(t *testing.T) {
	p := newPacer(t)
	for _, tc := range []struct {
		pacer                 *headway.Pacer
		method, query, accept string
		status                int
		says                  string
	}{
		{p, "GET", "", "application/json", http.StatusOK, `"verdict"`},
		{p, "GET", "?live", "", http.StatusOK, `http-equiv="refresh"`},
		{p, "GET", "?format=xml", "", http.StatusBadRequest, "html, json or pprof"},
		{p, "POST", "", "", http.StatusMethodNotAllowed, "only GET"},
		{nil, "GET", "", "", http.StatusInternalServerError, "nil Pacer"},
	} {
		w, req := httptest.NewRecorder(), httptest.NewRequest(tc.method, "/"+tc.query, nil)
		req.Header.Set("Accept", tc.accept)
		metrics.DebugHandler(tc.pacer).ServeHTTP(w, req)
		if w.Code != tc.status || !strings.Contains(w.Body.String(), tc.says) {
			t.Errorf("%s %s: got %d, want %d with %q", tc.method, tc.query, w.Code, tc.status, tc.says)
		}
	}
}

func TestIncidentShowsWhoWaitsAndWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		page := fetch(metrics.DebugHandler(incident.Run(t)), "/").Body.String()
		for _, want := range []string{"patch nodeclaims.karpenter.sh", "Held back by", "the server&#39;s rejections (Retry-After 1s", "Paused for another 36 s", "built-in default"} {
			if !strings.Contains(page, want) {
				t.Errorf("the page lacks %q", want)
			}
		}
	})
}
