package metrics_test

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/engine"
	"github.com/headway/headway/internal/observe"
	"github.com/headway/headway/internal/observe/waste"
	"github.com/headway/headway/metrics"
)

// conflict makes a request that ends in a conflict.
func conflict(t *testing.T, p *headway.Pacer, req headway.Request) {
	t.Helper()
	must(t, p.Do(t.Context(), req, serve))
	e := (*engine.Engine)(p)
	finding := &waste.Finding{Kind: waste.Conflict, Caller: waste.Caller{Stack: e.CallStack()}}
	e.NoteWaste(req.Host, observe.Name(req.Verb, req.Group, req.Resource, ""), finding, nil)
}

func TestWasteIsInTheMetricsAndOnThePage(t *testing.T) {
	p := newPacer(t)
	page := metrics.DebugHandler(p)
	if strings.Contains(fetch(page, "/").Body.String(), "Wasted requests") || !strings.Contains(fetch(page, "/?format=json").Body.String(), `"waste": []`) {
		t.Error("with no waste, want no section and an empty list")
	}
	for range 3 {
		conflict(t, p, patch)
	}
	must(t, p.Do(t.Context(), patch, serve))
	// These two become one label.
	conflict(t, p, headway.Request{Verb: "update", Resource: "<i>\xfe"})
	conflict(t, p, headway.Request{Verb: "update", Resource: "<i>\xff"})

	series := scraper(t, metrics.NewCollector(p))()
	for operation, want := range map[string]float64{"patch nodeclaims.karpenter.sh": 3, "update <i>�": 2} {
		if got := series["headway_waste_total|conflict|"+operation]; got != want {
			t.Errorf("%s has %v conflicts, want %v", operation, got, want)
		}
	}

	html := fetch(page, "/").Body.String()
	for _, want := range []string{"other conflicts", "75%", "metrics/waste_test.go:", "server-side apply", "update &lt;i&gt;"} {
		if !strings.Contains(html, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if strings.Contains(html, patch.Name) {
		t.Error("the page names an object")
	}

	type row struct {
		Operation, Kind, Cure string
		Count, Requests       int
	}
	var report struct{ Waste []row }
	must(t, json.Unmarshal(fetch(page, "/?format=json").Body.Bytes(), &report))
	if diff := cmp.Diff(row{"patch nodeclaims.karpenter.sh", "conflict", p.Stats().Waste[0].Cure, 3, 4}, report.Waste[0]); diff != "" {
		t.Error(diff)
	}
}

func TestHotLoopIsCountedAndShownWithoutItsObject(t *testing.T) {
	p := newPacer(t)
	caller := waste.Caller{Program: "<b>tool"}
	(*engine.Engine)(p).NoteWaste(patch.Host, "patch pods", &waste.Finding{Kind: waste.HotLoop, Caller: caller},
		&waste.Loop{Object: patch.Name, Caller: caller, Fields: []string{"data.<i>"}, Managers: []string{"<u>rival"}})

	series := scraper(t, metrics.NewCollector(p))()
	if series["headway_hot_loops_total"] != 1 || series["headway_waste_total|hot_loop|patch pods"] != 1 {
		t.Errorf("got %v", series)
	}
	page := metrics.DebugHandler(p)
	html := fetch(page, "/").Body.String()
	for _, want := range []string{"Hot loops", "data.&lt;i&gt;", "&lt;u&gt;rival", "&lt;b&gt;tool"} {
		if !strings.Contains(html, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if strings.Contains(html+fetch(page, "/?format=json").Body.String(), patch.Name) {
		t.Error("the page names an object")
	}
}

func TestProfileHasRequestsWaitsAndWasteByStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPacer(t, headway.Rule{MaxInFlight: 1})
		go func() { _ = p.Do(t.Context(), patch, after(3*time.Second, headway.Answer{})) }()
		synctest.Wait()
		for range 2 {
			conflict(t, p, patch)
		}

		for _, target := range []string{"/debug/headway/profile", "/debug/headway?format=pprof"} {
			parsed, err := profile.Parse(fetch(metrics.DebugHandler(p), target).Body)
			must(t, err)
			got := map[string][]int64{}
			for _, s := range parsed.Sample {
				var names []string
				for _, l := range s.Location[:min(len(s.Location), 3)] {
					names = append(names, strings.TrimPrefix(l.Line[0].Function.Name, "github.com/headway/headway/metrics_test."))
				}
				got[strings.Join(names, " < ")] = s.Value
			}
			const operation, test = "patch nodeclaims.karpenter.sh < ", "TestProfileHasRequestsWaitsAndWasteByStack.func1"
			want := map[string][]int64{
				operation + test + ".1":                       {1, 0, 0},
				operation + "conflict < " + test:              {2, int64(3 * time.Second), 0},
				"other conflicts < " + operation + "conflict": {0, 0, 2},
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s (-want +got):\n%s", target, diff)
			}
		}
	})
}

func TestHostsShowNoCredential(t *testing.T) {
	const secret = "0123456789abcdef0123456789abcdef"
	p := newPacer(t)
	for _, host := range []string{"me:" + secret + "@a.example", "b.example/t/" + secret, "b.example/t/x" + secret, "c.example/k8s/clusters/c-m-4x7kq2vb"} {
		must(t, p.Do(t.Context(), headway.Request{Host: host, Verb: "get"}, serve))
	}
	shown, hosts := fetch(metrics.DebugHandler(p), "/?format=json").Body.String(), 0
	for key := range scraper(t, metrics.NewCollector(p))() {
		if shown += key; strings.HasPrefix(key, "headway_limit|") && strings.HasSuffix(key, "|main") {
			hosts++
		}
	}
	if strings.Contains(shown, secret) || !strings.Contains(shown, "c-m-4x7kq2vb") || hosts != 4 {
		t.Errorf("want four hosts, a cluster's ID and no secret, got %d in:\n%s", hosts, shown)
	}
}
