package top

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
)

func everySource() []source {
	return []source{requestsDump, metrics, flowSchemas, priorityLevels, levelsDump}
}

func TestAtMostFiveReadsASecond(t *testing.T) {
	for _, code := range []int{0, http.StatusTooManyRequests} {
		var times []time.Time
		sample(t, func() http.Handler {
			var next http.Handler = floodedServer()
			if code != 0 {
				next = refusing(next, code, everySource()...)
			}
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if times = append(times, time.Now()); r.Method != http.MethodGet {
					t.Errorf("sent %s %s", r.Method, r.URL)
				}
				next.ServeHTTP(w, r)
			})
		})
		if len(times) < 10 {
			t.Errorf("with status %d, only %d requests in 5 s", code, len(times))
		}
		for i := 5; i < len(times); i++ {
			if gap := times[i].Sub(times[i-5]); gap <= time.Second {
				t.Errorf("with status %d, six requests in %v", code, gap)
			}
		}
	}
}

func TestFewerPermissionsGiveLessAndTheRole(t *testing.T) {
	for name, tc := range map[string]struct {
		refused []source
		culprit string
		says    []string
	}{
		"only metrics": {
			[]source{requestsDump, levelsDump, flowSchemas, priorityLevels}, "",
			[]string{`through the FlowSchema "tenants"`, "LIST pods", "you may not read " + requestsDump.path()},
		},
		"no metrics": {[]source{metrics}, flooder, []string{"rejects 30 a second", "you may not read /metrics", "thin evidence"}},
		"no objects": {[]source{flowSchemas, priorityLevels}, flooder, []string{"has to come before all others"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := sample(t, func() http.Handler { return refusing(floodedServer(), http.StatusForbidden, tc.refused...) })
			if r.Cause != LevelFull || r.Levels[0].Name != "tenants" || r.Verdict.Culprit != tc.culprit {
				t.Errorf("got:\n%s", text(t, r))
			}
			wantText(t, r, append(tc.says, Role())...)
		})
	}
}

func TestOwnRejectionsAreEvidence(t *testing.T) {
	r := sample(t, func() http.Handler { return refusing(idleServer(), http.StatusTooManyRequests, everySource()...) })
	wantText(t, r, `level "UID uid-tenants" is full`, "thin evidence", "of top's own", "system:masters")

	r = sample(t, func() http.Handler { return refusing(idleServer(), http.StatusTooManyRequests, metrics, requestsDump) })
	wantText(t, r, `level "tenants" is full`)

	// A dump that gets through names the level that rejects the rest.
	r = sample(t, func() http.Handler {
		s := idleServer()
		s.requests = []fakeRequests{{user: "ann", verb: "list", resource: "pods", executing: 3}}
		return refusing(s, http.StatusTooManyRequests, metrics, flowSchemas, priorityLevels)
	})
	wantText(t, r, `level "tenants" is full, and "ann" fills it`, "thin evidence")

	r = sample(t, func() http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }
	})
	wantText(t, r, "Verdict: server-full", "named no priority level")
}

func TestVerdictComesThroughALongQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		r, err := start(t, &inMemory{Handler: floodedServer(), delay: 8 * time.Second}).Sample(t.Context(), 5*time.Second)
		if err != nil || r.Verdict.Culprit != flooder || time.Since(began) > 10*time.Second {
			t.Errorf("after %v: %+v, %v", time.Since(began), r, err)
		}
	})
}

// inTurn sends each source's requests to the servers in turn.
func inTurn(servers ...http.Handler) http.Handler {
	turns := map[string]int{}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turns[r.URL.Path]++
		servers[turns[r.URL.Path]%len(servers)].ServeHTTP(w, r)
	})
}

func TestSeveralAPIServersAreCountedApart(t *testing.T) {
	r := sample(t, func() http.Handler {
		flooded, second, third := floodedServer(), idleServer(), idleServer()
		second.started, third.started = second.started.Add(-time.Hour), third.started.Add(time.Minute)
		return inTurn(second, flooded, third)
	})
	if l := r.Levels[0]; r.Verdict.Culprit != flooder || math.Abs(l.RejectedPerSecond-30) > 1 || l.Waiting != 41 {
		t.Errorf("got:\n%s", text(t, r))
	}
	wantText(t, r, "3 apiservers answered")
}

func TestCountsOfUnknownServersAreNotCompared(t *testing.T) {
	r := sample(t, func() http.Handler {
		levels := func(rejected int) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != levelsDump.path() {
					idleServer().ServeHTTP(w, r)
					return
				}
				fmt.Fprintf(w, "PriorityLevelName, RejectedRequests\ntenants, %d\n", rejected)
			}
		}
		return refusing(inTurn(levels(9000), levels(10)), http.StatusForbidden, metrics)
	})
	wantText(t, r, "Verdict: none (thin evidence)", "Counts fell")
}

func TestRestartIsNoRate(t *testing.T) {
	r := sample(t, func() http.HandlerFunc {
		before, after, crash := floodedServer(), floodedServer(), time.Now().Add(2200*time.Millisecond)
		after.started = crash
		return func(w http.ResponseWriter, r *http.Request) {
			switch since := time.Since(crash); {
			case since < 0:
				before.ServeHTTP(w, r)
			case since < 700*time.Millisecond:
				w.WriteHeader(http.StatusBadGateway)
			default:
				after.ServeHTTP(w, r)
			}
		}
	})
	if got := r.Levels[0].RejectedPerSecond; math.Abs(got-30) > 1 {
		t.Errorf("%v rejections a second, want 30", got)
	}
	wantText(t, r, "restarted during the sample", "has gaps")
}

func TestLiveWindowFollowsTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := floodedServer()
		transport := &inMemory{Handler: server}
		s := start(t, transport)
		after := func(h http.Handler) string {
			transport.mu.Lock()
			transport.Handler = h
			transport.mu.Unlock()
			time.Sleep(liveWindow + 3*time.Second)
			return frame(s.recent(liveWindow), Style{Width: 80}, 24)[1]
		}
		for _, step := range []struct {
			server http.Handler
			want   string
		}{
			{server, "level-full: "},
			{refusing(server, http.StatusBadGateway, everySource()...), "The server has stopped answering: 502"},
			{&fakeServer{started: time.Now(), execution: time.Millisecond}, "none: Nothing is holding requests up."},
		} {
			if got := after(step.server); !strings.HasPrefix(got, step.want) {
				t.Errorf("the headline is %q, want %q", got, step.want)
			}
		}
	})
}

func TestDumpWithoutUsersFallsBackToFlows(t *testing.T) {
	r := sample(t, func() http.HandlerFunc {
		server := floodedServer()
		return func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != requestsDump.path() {
				server.ServeHTTP(w, r)
				return
			}
			fmt.Fprint(w, "FlowDistingsher, Novelty, PriorityLevelName, FlowSchemaName\nann, 1, tenants, tenants\nbroken\n")
		}
	})
	wantText(t, r, `"ann" fills it`, "no column for users", "didn't fit the dump's header")
}

func TestNothingToReadIsOneLine(t *testing.T) {
	status := func(code int) http.Handler { return refusing(nil, code, everySource()...) }
	for want, server := range map[string]http.Handler{
		"refused the credentials (401)":                status(http.StatusUnauthorized),
		`403 Forbidden: no; "headway top --print role`: status(http.StatusForbidden),
		"404 Not Found": http.NotFoundHandler(),
		"302 Found":     http.RedirectHandler("/login", http.StatusFound),
		"found none of an apiserver's metrics": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "<html>\nSign in\n</html>")
		}),
		"500 Internal Server Error: a b\ufffd[2J": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"message":"a\nb\u001b[2J"}`, http.StatusInternalServerError)
		}),
	} {
		_, err := trySample(t, func() http.Handler { return server })
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("the error is %q, want one line with %q", err, want)
		}
	}
}

func TestSampleEndsEarlyWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		if r, err := start(t, &inMemory{Handler: floodedServer()}).Sample(ctx, time.Hour); err != nil || r.Sample.Seconds != 3 {
			t.Errorf("got %+v, %v", r, err)
		}
	})
}

func connect(t *testing.T, server *httptest.Server) *client {
	t.Helper()
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	c, err := newClient(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAnswerOver64MiBIsRefused(t *testing.T) {
	huge := make([]byte, 64<<20+1)
	_, err := trySample(t, func() http.Handler {
		answer := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(huge) })
		return refusing(answer, http.StatusNotFound, requestsDump, flowSchemas, priorityLevels)
	})
	if err == nil || !strings.Contains(err.Error(), "over 64 MiB") {
		t.Errorf("the error is %v", err)
	}
}

func TestEachReadCanReachAnotherAPIServer(t *testing.T) {
	for reconnect, want := range map[bool]int{false: 1, true: 3} {
		var mu sync.Mutex
		var connections int
		server := httptest.NewUnstartedServer(idleServer())
		server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			mu.Lock()
			defer mu.Unlock()
			if state == http.StateNew {
				connections++
			}
		}
		c := connect(t, server)
		for range 3 {
			if _, err := c.get(t.Context(), "/metrics", reconnect); err != nil {
				t.Fatal(err)
			}
		}
		mu.Lock()
		if connections != want {
			t.Errorf("with reconnect %v: %d connections, want %d", reconnect, connections, want)
		}
		mu.Unlock()
	}
}
