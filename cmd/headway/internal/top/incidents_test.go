package top

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// changed returns a maker of servers, since a server must be made in virtual time.
func changed(base func() *fakeServer, change func(*fakeServer)) func() *fakeServer {
	return func() *fakeServer {
		s := base()
		change(s)
		return s
	}
}

func exemptServer() *fakeServer {
	s := idleServer()
	s.exemptRate, s.exempt = 971, []fakeRequests{{user: "admin", verb: "patch", resource: "configmaps", executing: 4}}
	return s
}

func fleetServer(prefix string) func() *fakeServer {
	return changed(floodedServer, func(s *fakeServer) {
		s.requests = s.requests[1:]
		for i := range 50 {
			s.requests = append(s.requests, fakeRequests{fmt.Sprint(prefix, i), "list", "pods", 0, 2, 3 * time.Second})
		}
	})
}

func TestExemptFloodIsToldFromOrdinaryExemptLoad(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*fakeServer)
		says   []string
	}{
		"fast patches":      {func(*fakeServer) {}, []string{"Verdict: exempt-flood", `flooded by "admin"`, "971 exempt requests a second", "no fence can help"}},
		"a few large lists": {func(s *fakeServer) { s.exemptRate, s.exempt[0].verb, s.exempt[0].executing = 5, "list", 12 }, []string{"Verdict: exempt-flood", "12 exempt requests in flight"}},
		"too fast to see":   {func(s *fakeServer) { s.exempt = nil }, []string{"Verdict: exempt-flood", "don't show who"}},
		"kubectl's pace":    {func(s *fakeServer) { s.exemptRate, s.exempt[0].executing = 50, 1 }, []string{"Verdict: none"}},
		"the server itself": {func(s *fakeServer) { s.exempt[0].user = loopbackUser }, []string{"Verdict: none"}},
		"thirty tops": {func(s *fakeServer) {
			s.exemptRate, s.exempt[0].resource = 120, "/metrics"
			s.answers = map[string]float64{`verb="GET",subresource="/metrics",code="200"`: 30}
		}, []string{"Verdict: none"}},
		"writes wait for a webhook": {func(s *fakeServer) {
			s.exemptRate, s.exempt[0].executing, s.execution, s.webhook = 6, 12, 2*time.Second, 2*time.Second
		}, []string{"Verdict: slow-webhook"}},
		"it slows etcd":     {func(s *fakeServer) { s.etcd = time.Second }, []string{"Verdict: exempt-flood", "Also: slow-etcd"}},
		"beside a full one": {func(s *fakeServer) { s.requests = floodedServer().requests }, []string{"Verdict: level-full", "Also: exempt-flood"}},
	} {
		t.Run(name, func(t *testing.T) { wantText(t, sample(t, changed(exemptServer, tc.change)), tc.says...) })
	}
}

func TestOperationsHaveRatesOfAllAPIServers(t *testing.T) {
	r := sample(t, func() http.Handler {
		one, two := idleServer(), idleServer()
		one.answers = map[string]float64{
			`verb="GET",resource="pods",code="200"`:                                          1000,
			`verb="PUT",group="apps",resource="deployments",subresource="status",code="409"`: 600,
			`verb="GET",subresource="/metrics",code="200"`:                                   2,
		}
		two.started, two.answers = one.started.Add(-time.Hour), map[string]float64{`verb="GET",resource="pods",code="200"`: 1000}
		return inTurn(one, two)
	})
	want := []Operation{
		{Verb: "GET", Resource: "pods", Code: 200, PerSecond: 2000},
		{Verb: "PUT", Group: "apps", Resource: "deployments", Subresource: "status", Code: 409, PerSecond: 600},
	}
	if diff := cmp.Diff(want, r.Operations, cmpopts.EquateApprox(0.01, 0)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if p := r.Timeline[len(r.Timeline)-1]; math.Abs(p.PerSecond-2600) > 10 || math.Abs(p.FailedPerSecond-600) > 10 {
		t.Errorf("the timeline ends with %+v", p)
	}
	wantText(t, r, "Verdict: none", "2,600 requests a second", "PUT deployments.apps/status with 409 Conflict 600 times a second")
}

func TestLongTimelineIsShortAndKeepsItsPeak(t *testing.T) {
	rec := newRecording("https://cluster.test", nil, time.Time{})
	for second := range 3600 {
		waiting := 0
		if second == 1234 {
			waiting = 77
		}
		at := rec.from.Add(time.Duration(second) * time.Second)
		body := fmt.Appendf(nil, `apiserver_flowcontrol_current_inqueue_requests{priority_level="a"} %d`, waiting)
		if err := rec.add(metrics, answer{body: body, at: at}, nil, at); err != nil {
			t.Fatal(err)
		}
	}
	if points := rec.timeline(); len(points) != mostPoints || peak(points) != (Point{From: 0, To: 3599, Waiting: 77}) {
		t.Errorf("%d points, with the peak %+v", len(points), peak(points))
	}
}

func TestFleetIsNamedAsItsGroup(t *testing.T) {
	for prefix, want := range map[string]struct {
		culprit string
		fenced  bool
	}{
		"system:serviceaccount:agents:a":      {"system:serviceaccounts:agents", true},
		"system:serviceaccount:shop:a":        {"system:serviceaccounts:shop", true},
		"system:serviceaccount:kube-system:a": {"system:serviceaccounts:kube-system", false},
		"system:node:worker-":                 {"system:nodes", false},
		"person-":                             {"", false},
	} {
		r := sample(t, fleetServer(prefix))
		m, err := r.Fence("", false)
		if r.Verdict.Culprit != want.culprit || r.Verdict.CulpritIsGroup != (want.culprit != "") || (err == nil) != want.fenced {
			t.Fatalf("the error is %v, and the report:\n%s", err, text(t, r))
		}
		_, schemas, _ := decode(m.YAML)
		for _, s := range schemas {
			if group := s.Spec.Rules[0].Subjects[0].Group; group == nil || group.Name != want.culprit || s.Spec.MatchingPrecedence >= 1000 {
				t.Errorf("the fence is:\n%s", m.YAML)
			}
		}
	}
}

func TestCopiesOfTopAreNoLoad(t *testing.T) {
	tops := func(user string) []fakeRequests {
		return []fakeRequests{
			{user, "get", metrics.path(), 3, 6, 2 * time.Second},
			{user, "get", requestsDump.path(), 0, 8, 2 * time.Second},
			{user, "list", flowSchemas.path(), 0, 3, 2 * time.Second},
		}
	}
	for name, tc := range map[string]struct {
		requests []fakeRequests
		cause    Cause
		culprit  string
	}{
		"under this login":      {tops("me"), None, ""},
		"under another":         {tops("oncall"), None, ""},
		"beside a light client": {append(tops("me"), fakeRequests{leader, "update", "leases", 0, 1, 2 * time.Second}), LevelFull, ""},
		"beside a flood":        {append(tops("me"), floodedServer().requests...), LevelFull, flooder},
		"a flood of scrapes":    {[]fakeRequests{{"scraper", "get", metrics.path(), 3, 40, 2 * time.Second}}, LevelFull, "scraper"},
	} {
		r := sample(t, changed(idleServer, func(s *fakeServer) { s.requests = tc.requests }))
		got := text(t, r)
		if r.Cause != tc.cause || r.Verdict.Culprit != tc.culprit || strings.Contains(got, "oncall") || strings.Contains(got, "  me ") ||
			strings.Contains(got, "Copies of top") != (tc.culprit == "") {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestRowsThatTheMetricsDontConfirmGetNoFence(t *testing.T) {
	r := sample(t, changed(floodedServer, func(s *fakeServer) {
		s.extraRows = []fakeRequests{{"innocent", "list", "pods", 0, 100, time.Second}}
	}))
	if _, err := r.Fence("", false); err == nil || !r.Verdict.Thin || strings.Contains(text(t, r), "--print fence") {
		t.Errorf("the error is %v, and the report:\n%s", err, text(t, r))
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestStallAtTheStartIsWaitedOut(t *testing.T) {
	unavailable := &inMemory{Handler: refusing(nil, http.StatusServiceUnavailable, everySource()...)}
	for name, stalled := range map[string]roundTripFunc{
		"503": unavailable.RoundTrip,
		"the handshake times out": func(*http.Request) (*http.Response, error) {
			time.Sleep(10 * time.Second)
			return nil, fmt.Errorf("TLS handshake timeout")
		},
	} {
		for _, stall := range []time.Duration{13 * time.Second, time.Hour} {
			synctest.Test(t, func(t *testing.T) {
				healthy, began := &inMemory{Handler: idleServer()}, time.Now()
				s := start(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
					if time.Since(began) < stall {
						return stalled(r)
					}
					return healthy.RoundTrip(r)
				}))
				var told []string
				s.opts.Progress = func(message string) { told = append(told, message) }
				r, err := s.Sample(t.Context(), 5*time.Second)
				if len(told) != 1 || !strings.Contains(told[0], "still trying") {
					t.Errorf("%s: it said %q", name, told)
				}
				if stall > giveUpAfter {
					if err == nil || !strings.Contains(err.Error(), "gave up after") || time.Since(began) > giveUpAfter+time.Second {
						t.Errorf("%s: after %v, the error is %v", name, time.Since(began), err)
					}
					return
				}
				if err != nil || r.Sample.Readings < 4 || len(r.Notes) != 1 {
					t.Fatalf("%s: %+v, %v", name, r, err)
				}
				wantText(t, r, "Verdict: none\n", "didn't answer for the first")
			})
		}
	}
}

// The dump of levels stands in for the metrics until they can be read, and names no apiserver.
func TestMetricsThatComeLateShowNoSecondApiserver(t *testing.T) {
	for name, dumpTakes := range map[string]time.Duration{"a quick dump": 0, "a dump that the metrics overtake": 3 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			server, began := idleServer(), time.Now()
			healthy, noMetrics := &inMemory{Handler: server}, &inMemory{Handler: refusing(server, http.StatusServiceUnavailable, metrics)}
			s := start(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
				if r.URL.Path == levelsDump.path() {
					time.Sleep(dumpTakes)
				}
				if time.Since(began) < 2*time.Second {
					return noMetrics.RoundTrip(r)
				}
				return healthy.RoundTrip(r)
			}))
			r, err := s.Sample(t.Context(), 5*time.Second)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if r.Sample.APIServers != 1 || len(r.Notes) != 0 {
				t.Errorf("%s: %d apiservers, with the notes %q", name, r.Sample.APIServers, r.Notes)
			}
		})
	}
}
