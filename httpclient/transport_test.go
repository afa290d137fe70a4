package httpclient_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/time/rate"

	"github.com/headway/headway"
	"github.com/headway/headway/httpclient"
	"github.com/headway/headway/internal/testing/faultycloud"
)

const api = "http://api.example"

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// serve is a server without a network, for tests in virtual time.
func serve(h http.HandlerFunc) roundTripper {
	return func(req *http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		h(w, req)
		resp := w.Result()
		resp.Request = req
		return resp, nil
	}
}

func answer(w http.ResponseWriter, status int, retryAfter string) {
	if retryAfter != "" {
		w.Header().Set("Retry-After", retryAfter)
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, "the server's words")
}

func newPacer(t testing.TB, rules ...headway.Rule) *headway.Pacer {
	pacer, err := headway.New(headway.Policy{Rules: rules}, headway.WithLogger(logr.Discard()))
	if err != nil {
		t.Fatal(err)
	}
	return pacer
}

func paced(t testing.TB, next http.RoundTripper, opts ...httpclient.Option) http.RoundTripper {
	return httpclient.Wrap(next, append([]httpclient.Option{httpclient.WithPacer(newPacer(t))}, opts...)...)
}

func request(ctx context.Context, method, url string, body io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		panic(err)
	}
	return req
}

func send(rt http.RoundTripper, req *http.Request) (status int, body string, err error) {
	resp, err := rt.RoundTrip(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	all, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(all), err
}

func get(rt http.RoundTripper, path string) (int, error) {
	status, _, err := send(rt, request(context.Background(), http.MethodGet, api+path, nil))
	return status, err
}

func TestOnlyWhatIsSafeIsReplayed(t *testing.T) {
	for _, tc := range []struct {
		method, header string
		stream         bool
		status         int
		after          string
		replayed       bool
	}{
		{method: "GET", status: 429, replayed: true},
		{method: "DELETE", status: 429, replayed: true},
		{method: "POST", status: 429, after: "3", replayed: true},
		{method: "POST", status: 429},
		{method: "POST", header: "Idempotency-Key", status: 429, replayed: true},
		{method: "PUT", stream: true, status: 429, after: "3"},
		{method: "GET", status: 429, after: "86400"},
		{method: "PUT", status: 503, after: "3", replayed: true},
		{method: "POST", status: 503, after: "3"},
		{method: "PATCH", status: 500, after: "3"},
		{method: "PATCH", header: "X-Idempotency-Key", status: 500, after: "3", replayed: true},
		{method: "GET", status: 503},
		{method: "GET", status: 500, after: "soon"},
		{method: "GET", status: 403, after: "3"},
		{method: "GET", status: 202, after: "3"},
		{method: "GET", header: "Upgrade", status: 429, after: "3"},
	} {
		t.Run(fmt.Sprintf("%+v", tc), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var bodies []string
				rt := paced(t, serve(func(w http.ResponseWriter, r *http.Request) {
					body, _ := io.ReadAll(r.Body)
					if bodies = append(bodies, string(body)); len(bodies) == 1 {
						answer(w, tc.status, tc.after)
					} else {
						answer(w, http.StatusOK, "")
					}
				}))
				var body io.Reader = strings.NewReader("payload")
				if tc.stream {
					body = io.MultiReader(body)
				}
				req := request(t.Context(), tc.method, api+"/things", body)
				if tc.header != "" {
					req.Header.Set(tc.header, "x")
				}
				start := time.Now()
				status, text, err := send(rt, req)

				wantStatus, wantBodies := tc.status, []string{"payload"}
				if tc.replayed {
					wantStatus, wantBodies = http.StatusOK, []string{"payload", "payload"}
				}
				if err != nil || status != wantStatus || text != "the server's words" || !cmp.Equal(bodies, wantBodies) {
					t.Errorf("got %d %q, %v after sending %q; want %d after %q", status, text, err, bodies, wantStatus, wantBodies)
				}
				if took := time.Since(start); tc.replayed && tc.after != "" && took < 3*time.Second || !tc.replayed && took > 0 {
					t.Errorf("took %v", took)
				}
			})
		})
	}
}

func TestATransportErrorPassesUnchanged(t *testing.T) {
	sent := 0
	rt := paced(t, roundTripper(func(*http.Request) (*http.Response, error) { sent++; return nil, io.ErrUnexpectedEOF }))
	if _, err := get(rt, "/"); err != io.ErrUnexpectedEOF || sent != 1 {
		t.Errorf("got %v after %d attempts", err, sent)
	}
}

// flood sends n requests at once, and returns how many failed.
func flood(rt http.RoundTripper, n int) int64 {
	var failed atomic.Int64
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			if status, _ := get(rt, fmt.Sprint("/things/", i)); status != http.StatusOK {
				failed.Add(1)
			}
		})
	}
	wg.Wait()
	return failed.Load()
}

func TestAFloodGetsThrough(t *testing.T) {
	const requests = 1000
	for name, tc := range map[string]struct {
		admit func() func() bool
		opt   httpclient.Option
	}{
		"20 in flight": {admit: func() func() bool {
			var inFlight atomic.Int64
			return func() bool {
				defer inFlight.Add(-1)
				if inFlight.Add(1) > 20 {
					return false
				}
				time.Sleep(100 * time.Millisecond)
				return true
			}
		}},
		"20 a second": {opt: httpclient.Counted(), admit: func() func() bool {
			bucket := rate.NewLimiter(20, 20)
			return func() bool {
				time.Sleep(5 * time.Millisecond)
				return bucket.Allow()
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var rejected atomic.Int64
				server := func() http.RoundTripper {
					admit := tc.admit()
					return serve(func(w http.ResponseWriter, _ *http.Request) {
						if !admit() {
							rejected.Add(1)
							answer(w, http.StatusTooManyRequests, "1")
						}
					})
				}
				stock := flood(server(), requests)
				rejected.Store(0)
				start := time.Now()
				failed := flood(paced(t, server(), tc.opt), requests)
				t.Logf("stock: %d failed; paced: %d failed, %d rejections, %v", stock, failed, rejected.Load(), time.Since(start))
				if stock < requests/2 || failed > 0 || rejected.Load() > requests/10 {
					t.Error("want most to fail unpaced, none paced, and rejections under a tenth")
				}
			})
		})
	}
}

func TestALongPauseRefusesOnlyItsOperation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := 0
		rt := paced(t, serve(func(w http.ResponseWriter, r *http.Request) {
			if sent++; r.URL.Path == "/vms" {
				answer(w, http.StatusTooManyRequests, "600")
			}
		}), httpclient.Counted(), httpclient.WithRoutes("/vms", "/disks"))
		if status, err := get(rt, "/vms"); status != http.StatusTooManyRequests {
			t.Fatalf("got %d, %v, want the server's answer", status, err)
		}
		_, err := (&http.Client{Transport: rt}).Get(api + "/vms")
		if until, ok := headway.Throttled(err); !ok || time.Until(until) < 10*time.Minute || sent != 1 {
			t.Errorf("got %v after %d requests, want a refusal for 10 minutes", err, sent)
		}
		if status, err := get(rt, "/disks"); status != http.StatusOK {
			t.Errorf("another operation got %d, %v", status, err)
		}
	})
}

func TestNoPartOfAURLIsShownOrKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shown bytes.Buffer
		log := funcr.New(func(_, args string) { shown.WriteString(args) }, funcr.Options{Verbosity: 9})
		pacer, _ := headway.New(headway.Policy{}, headway.WithLogger(log))
		rt := httpclient.Wrap(serve(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				answer(w, http.StatusTooManyRequests, "600")
			}
		}), httpclient.WithPacer(pacer), httpclient.Counted(), httpclient.WithRoutes("/hooks/{token}"))

		for i := range 2000 {
			word := "secret" + strings.Repeat("x", i%7)
			path := []string{"/hooks/" + word, strings.Repeat("/"+word, i%40), fmt.Sprint("/", word, i)}[i%3]
			method := []string{"GET", "POST", fmt.Sprint("SECRET", i), "PUT"}[i%4]
			_, _, err := send(rt, request(t.Context(), method, "http://secret:secret@api.example"+path+"?secret=secret#secret", nil))
			fmt.Fprint(&shown, err)
		}
		fmt.Fprintf(&shown, "%+v", pacer.Stats())
		if text := strings.ToLower(shown.String()); strings.Contains(text, "secret") || !strings.Contains(text, "get /hooks/{token} is paused") {
			t.Errorf("shown: %.2000s", text)
		}
		if n := len(pacer.Stats().Operations); n > 4*13 {
			t.Errorf("%d operations", n)
		}
	})
}

func TestRoutesNameOperations(t *testing.T) {
	routes := httpclient.WithRoutes("/", "/vms/search", "/vms/{id}", "/zones/{zone}/vms/", "/files/{key...}")
	for path, want := range map[string]string{
		"":               "/",
		"/vms/search":    "/vms/search",
		"/vms/web/":      "/vms/{id}",
		"/vms/a%2Fb?x=1": "/vms/{id}",
		"/vms":           "/*",
		"/vms/web/disks": "/*/*/*",
		"/zones/a/vms":   "/zones/{zone}/vms/",
		"/files/a/b/c":   "/files/{key...}",
		"/files":         "/*",
	} {
		var got string
		rt := paced(t, serve(func(http.ResponseWriter, *http.Request) {}), routes,
			httpclient.WithDescribe(func(_ *http.Request, d *headway.Request) { got = d.Resource }))
		if _, err := get(rt, path); err != nil || got != want {
			t.Errorf("%q is named %q, %v, want %q", path, got, err, want)
		}
	}
}

func TestRulesMatchWhatTheUserDescribes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := newPacer(t, headway.Rule{Match: headway.Match{Verbs: []string{"post"}, Resources: []string{"search"}}, Rate: 1})
		rt := httpclient.Wrap(serve(func(http.ResponseWriter, *http.Request) {}), httpclient.WithPacer(pacer),
			httpclient.WithDescribe(func(req *http.Request, d *headway.Request) { d.Resource = req.Header.Get("Action") }))
		for action, want := range map[string]time.Duration{"search": 2 * time.Second, "index": 0} {
			start := time.Now()
			for range 3 {
				req := request(t.Context(), http.MethodPost, api, nil)
				req.Header.Set("Action", action)
				_, _, _ = send(rt, req)
			}
			if took := time.Since(start).Round(time.Second); took != want {
				t.Errorf("%s took %v, want %v", action, took, want)
			}
		}
	})
}

func TestWrappingTwicePacesOnce(t *testing.T) {
	for name, between := range map[string]func(http.RoundTripper) http.RoundTripper{
		"directly":         func(rt http.RoundTripper) http.RoundTripper { return rt },
		"around a wrapper": func(rt http.RoundTripper) http.RoundTripper { return roundTripper(rt.RoundTrip) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sent := 0
				server := serve(func(w http.ResponseWriter, _ *http.Request) { sent++; answer(w, http.StatusTooManyRequests, "1") })
				with := httpclient.WithPacer(newPacer(t, headway.Rule{Attempts: 3, MaxInFlight: 1}))
				rt := httpclient.Wrap(between(httpclient.Wrap(server, with)), with)
				resp, err := rt.RoundTrip(request(t.Context(), http.MethodGet, api, nil))
				if err != nil || sent != 3 {
					t.Fatalf("got %v after %d attempts, want 3", err, sent)
				}
				if _, _, _ = send(rt, resp.Request); sent != 6 {
					t.Errorf("the response's request was sent %d times, want 3", sent-3)
				}
			})
		})
	}
}

func TestANewerWriteReplacesAWaitingOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := paced(t, serve(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) }))
		errs := make([]error, 3)
		var wg sync.WaitGroup
		for i := range errs {
			wg.Go(func() {
				_, _, errs[i] = send(rt, request(headway.Supersede(t.Context(), "state"), http.MethodPut, api+"/things/1", nil))
			})
			synctest.Wait()
		}
		wg.Wait()
		if errs[0] != nil || !errors.Is(errs[1], headway.ErrSuperseded) || errs[2] != nil {
			t.Errorf("got %v, want only the second to be superseded", errs)
		}
	})
}

func TestUnreadBodiesHoldNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, start := paced(t, serve(func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, "") })), time.Now()
		for range 500 {
			resp, err := rt.RoundTrip(request(t.Context(), http.MethodGet, api+"/events", nil))
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
		}
		if took := time.Since(start); took > 0 {
			t.Errorf("took %v", took)
		}
	})
}

func TestABodyCutOnTheWireReachesTheCaller(t *testing.T) {
	var cloud faultycloud.API
	cloud.Fail(faultycloud.CutBody)
	server := httptest.NewServer(&cloud)
	defer server.Close()
	pacer := newPacer(t)
	rt := httpclient.Wrap(server.Client().Transport, httpclient.WithPacer(pacer))
	if _, _, err := send(rt, request(t.Context(), http.MethodGet, server.URL+"/pools/a/vms", nil)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the caller got %v", err)
	}
}

type idler struct {
	http.RoundTripper
	closed bool
}

func (i *idler) CloseIdleConnections() { i.closed = true }

func TestCloseIdleConnectionsIsForwarded(t *testing.T) {
	next := &idler{}
	(&http.Client{Transport: httpclient.Wrap(next)}).CloseIdleConnections()
	if !next.closed {
		t.Error("it did not reach the transport")
	}
}

func FuzzRoutes(f *testing.F) {
	f.Add("/vms/{id}", "/vms/1", "a=1&b")
	f.Add("{...}", "//", "=&=")
	f.Add("", "", "")
	f.Fuzz(func(t *testing.T, route, path, query string) {
		req := request(t.Context(), http.MethodGet, api, nil)
		req.URL.Path, req.URL.RawQuery = path, query
		rt := paced(t, serve(func(http.ResponseWriter, *http.Request) {}), httpclient.WithRoutes(route),
			httpclient.WithDescribe(func(_ *http.Request, d *headway.Request) {
				if d.Resource != route && (strings.Trim(d.Resource, "/*") != "" || len(d.Resource) > 24) {
					t.Errorf("described as %+v", d)
				}
			}))
		if _, _, err := send(rt, req); err != nil {
			t.Error(err)
		}
	})
}
