package top

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var (
	configMaps = resource{"", "v1", "configmaps"}
	secrets    = resource{"", "v1", "secrets"}
	leases     = resource{"coordination.k8s.io", "v1", "leases"}
)

// A writer returns the field, its value and the manager of an object's nth write.
type writer func(n int) (field, value, manager string)

func fight(n int) (string, string, string) {
	return "mode", fmt.Sprint("swordfish-", n%2), []string{"helm", "operator"}[n%2]
}

func stamp(int) (string, string, string) {
	return "synced", time.Now().Format(time.RFC3339Nano), "operator"
}

func count(n int) (string, string, string) { return "done", fmt.Sprint(n), "operator" }

func event(name string, n int, write writer) string {
	field, value, manager := write(n)
	quoted := func(s string) []byte {
		data, _ := json.Marshal(s)
		return data
	}
	return fmt.Sprintf(`{"type":"MODIFIED","object":{"metadata":{"namespace":"shop","name":%s,"resourceVersion":"%d",`+
		`"managedFields":[{"manager":%s,"time":"%d"}]},"data":{%s:%s}}}`+"\n", quoted(name), n+1, quoted(manager), time.Now().Unix(), quoted(field), quoted(value))
}

// A writtenServer is idle but for the writes to one object.
type writtenServer struct {
	res       resource
	name      string
	perSecond float64
	write     writer
	// most ends the writes early, if it isn't 0.
	most int
	// refusal is the status of a watch, if it isn't 0.
	refusal int
	// requests holds those for the resource.
	requests chan *http.Request
}

func (s writtenServer) transport() roundTripFunc {
	server := idleServer()
	server.answers = map[string]float64{
		fmt.Sprintf(`verb="PUT",code="200",group=%q,version=%q,resource=%q`, s.res.group, s.res.version, s.res.name): max(s.perSecond, 20),
	}
	rest := &inMemory{Handler: server}
	return func(r *http.Request) (*http.Response, error) {
		if r.URL.Path != s.res.path() {
			return rest.RoundTrip(r)
		}
		select {
		case s.requests <- r:
		default:
		}
		if s.refusal != 0 {
			return &http.Response{StatusCode: s.refusal, Body: http.NoBody}, nil
		}
		body, w := io.Pipe()
		go func() {
			for n := 0; ; n++ {
				select {
				case <-r.Context().Done():
					w.CloseWithError(r.Context().Err())
					return
				case <-time.After(time.Duration(float64(time.Second) / s.perSecond)):
				}
				if s.most == 0 || n < s.most {
					_, _ = io.WriteString(w, event(s.name, n, s.write))
				}
			}
		}()
		return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
	}
}

func (s writtenServer) sample(t *testing.T) (r *Report) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var err error
		if r, err = start(t, s.transport()).Sample(t.Context(), 5*time.Second); err != nil || r.Sample.Seconds > 7 {
			t.Fatalf("%+v, %v", r, err)
		}
	})
	return r
}

func TestLoopsAreToldFromWork(t *testing.T) {
	for name, tc := range map[string]struct {
		server writtenServer
		says   []string
	}{
		"a fight":           {writtenServer{res: configMaps, perSecond: 2, write: fight}, []string{"Verdict: hot-loop", "one owner"}},
		"only a timestamp":  {writtenServer{res: configMaps, perSecond: 2.5, write: stamp}, []string{"Verdict: hot-loop", `manager "operator" writes it`}},
		"a racing Lease":    {writtenServer{res: leases, perSecond: 50, write: stamp}, []string{"Verdict: hot-loop"}},
		"a Secret":          {writtenServer{res: secrets, perSecond: 5, write: stamp}, []string{"Verdict: hot-loop (adds load; thin evidence)"}},
		"a heartbeat":       {writtenServer{res: configMaps, perSecond: 2, write: stamp}, []string{"Verdict: none\n"}},
		"a quick Lease":     {writtenServer{res: leases, perSecond: 5, write: stamp}, []string{"Verdict: none\n"}},
		"a burst that ends": {writtenServer{res: configMaps, perSecond: 50, write: fight, most: 10}, []string{"Verdict: none\n"}},
		"a counter":         {writtenServer{res: configMaps, perSecond: 50, write: count}, []string{"Verdict: none\n", "written 50 times a second"}},
		"no new versions":   {writtenServer{res: configMaps, perSecond: 0.1, write: count}, []string{"Verdict: none\n", "change nothing"}},
		"no right to watch": {
			writtenServer{res: resource{"apps", "v1", "deployments"}, refusal: http.StatusForbidden},
			[]string{"Verdict: none (thin evidence)", "you may not watch deployments.apps", "name: headway-top-watch-deployments.apps"},
		},
		"no right to Leases": {writtenServer{res: leases, refusal: http.StatusForbidden}, []string{Role()}},
		"the watch fails":    {writtenServer{res: configMaps, refusal: http.StatusBadGateway}, []string{"Verdict: none (thin evidence)", "the watch failed: 502"}},
	} {
		t.Run(name, func(t *testing.T) {
			tc.server.name = "one"
			wantText(t, tc.server.sample(t), tc.says...)
		})
	}
}

func TestObjectHasPathsAndNoValues(t *testing.T) {
	r := writtenServer{res: configMaps, name: "settings", perSecond: 20, write: fight}.sample(t)
	want := []Object{{Name: "settings", Namespace: "shop", Resource: "configmaps", PerSecond: 20, Fields: []string{"data.mode"}, Managers: []string{"helm", "operator"}}}
	if diff := cmp.Diff(want, r.Objects, cmpopts.EquateApprox(0.01, 0)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	for name, view := range views(t, r) {
		if strings.Contains(view, "swordfish") || !strings.Contains(view, "data.mode") {
			t.Errorf("the %s view is:\n%s", name, view)
		}
	}
}

func TestPathsAndManagersStayText(t *testing.T) {
	awkward := func(n int) (string, string, string) { return awkwardName, fmt.Sprint(n % 2), awkwardName }
	for name, view := range views(t, writtenServer{res: configMaps, name: awkwardName, perSecond: 20, write: awkward}.sample(t)) {
		if !isPrintable(view) || !strings.Contains(view, "alert(1)") || name == "html" && strings.Contains(view, "<script") {
			t.Errorf("the %s view is:\n%q", name, view)
		}
	}
}

func TestWatchListsNothingAndAsksOnlyForSecretsMetadata(t *testing.T) {
	server := writtenServer{res: secrets, refusal: http.StatusForbidden, requests: make(chan *http.Request, 10)}
	if r := server.sample(t); r.MissingRole != "" || len(server.requests) != 1 {
		t.Fatalf("%d requests, and the role:\n%s", len(server.requests), r.MissingRole)
	}
	r := <-server.requests
	if q := r.URL.Query(); q.Get("watch") != "true" || q.Get("sendInitialEvents") != "false" || r.Header.Get("Accept") != onlyMetadata {
		t.Errorf("it asked for %s as %s", r.URL, r.Header.Get("Accept"))
	}
}

func TestLiveViewKeepsALoopBetweenWatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, writtenServer{res: configMaps, name: "one", perSecond: 5, write: fight}.transport())
		time.Sleep(7 * time.Second)
		for range 100 {
			time.Sleep(500 * time.Millisecond)
			if r := s.recent(liveWindow); r.Cause != HotLoop || len(r.Objects) != 1 {
				t.Fatalf("got:\n%s", text(t, r))
			}
		}
	})
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

func TestEndlessWatchIsSampledInBoundedMemory(t *testing.T) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	// Every hundredth event is of one object in a loop. Each of the rest is of a new object.
	before, grown, n, pending := heap(), 0.0, 0, strings.NewReader("")
	endless := readFunc(func(p []byte) (int, error) {
		if pending.Len() == 0 {
			n++
			pending.Reset(event(fmt.Sprint(n, strings.Repeat("x", 1000)), n, count))
			if n%100 == 0 && n > 1000 {
				pending.Reset(event("hot", n/100, fight))
			}
			if n%5000 == 0 {
				grown = math.Max(grown, heap()-before)
			}
		}
		return pending.Read(p)
	})
	w, err := readWrites(t.Context(), endless, configMaps)
	if err != nil || !w.cut || w.events != mostEvents || len(w.loops) != 1 || w.loops[0].Name != "hot" || grown > 16<<20 {
		t.Errorf("the heap grew by %.0f, the error is %v, and the result %+v", grown, err, w)
	}
}

func TestBrokenWatchGivesAnErrorWithoutItsContent(t *testing.T) {
	for body, want := range map[string]string{
		"<html>swordfish</html>":                                 "other than events",
		`{"type":"MODIFIED","object":"swordfish"}`:               "without an object",
		`{"type":"ERROR","object":{"message":"too old"}}`:        "too old",
		`{"type":"MODIFIED"` + strings.Repeat(" ", largestEvent): "over 4 MiB",
	} {
		_, err := readWrites(t.Context(), strings.NewReader(body), configMaps)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "swordfish") {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}

func FuzzReadWrites(f *testing.F) {
	f.Add(event("a", 0, fight) + event("a", 1, fight) + event("a", 2, fight) + event("a", 3, fight) + event("a", 4, fight))
	f.Fuzz(func(t *testing.T, body string) {
		w, _ := readWrites(t.Context(), strings.NewReader(body), configMaps)
		if _, err := json.Marshal(w.loops); err != nil || len(w.loops) > mostRows {
			t.Errorf("%d loops, %v", len(w.loops), err)
		}
	})
}
