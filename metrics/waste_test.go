package metrics_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/engine"
	"github.com/headway/headway/internal/waste"
	"github.com/headway/headway/metrics"
)

// conflict makes a request that ends in a conflict.
func conflict(t *testing.T, p *headway.Pacer, req headway.Request) {
	t.Helper()
	must(t, p.Do(t.Context(), req, serve))
	sent := (*engine.Engine)(p).Waste().Begin(waste.Target{Operation: waste.Operation{Verb: req.Verb, Group: req.Group, Resource: req.Resource}, Name: req.Name})
	sent.Conflicted(0)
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
	for _, want := range []string{"other conflicts", "75%", "server-side apply", "update &lt;i&gt;"} {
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
	if diff := cmp.Diff(row{"patch nodeclaims.karpenter.sh", "conflict", waste.Conflict.Cure(), 3, 4}, report.Waste[0]); diff != "" {
		t.Error(diff)
	}
}
