package metrics

import (
	_ "embed" // for the page's section
	"path"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/observe/waste"
)

// pageWaste is how many findings the page lists. The JSON has them all.
const pageWaste = 10

//go:embed waste.html
var wasteSource string

// collectWaste has a series only for what has happened: at most seven for each of
// 257 operations.
func collectWaste(ch chan<- prometheus.Metric, desc *prometheus.Desc, all []headway.Waste) {
	type key struct{ operation, kind string }
	sums := map[key]uint64{}
	for _, w := range all {
		sums[key{clean(w.Operation, maxLabel), w.Kind}] += w.Count
	}
	for k, n := range sums {
		ch <- counter(desc, n, k.operation, k.kind)
	}
}

// wasted is one row of the report of waste.
type wasted struct {
	Operation string `json:"operation"`
	Kind      string `json:"kind"`
	Count     uint64 `json:"count"`
	// Requests counts all of the operation's requests. It is 0 if they are counted as "other".
	Requests uint64 `json:"requests"`
	source
}

// A source is where waste comes from, and what to do there.
type source struct {
	CallSite      callSite `json:"callSite,omitempty"`
	OtherCallSite callSite `json:"otherCallSite,omitempty"`
	Program       string   `json:"program,omitempty"`
	Cure          string   `json:"cure"`
}

func newSource(site, other, program, cure string) source {
	return source{callSite(site), callSite(other), clean(program, maxLabel), cure}
}

// A callSite is a file:line.
type callSite string

// Short has the file's directory, and no more of its path.
func (c callSite) Short() string {
	dir, file := path.Split(string(c))
	return path.Join(path.Base(dir), file)
}

// A loop is a hot loop without its object's name, since anyone may see the page.
type loop struct {
	Found         time.Time `json:"found"`
	Host          string    `json:"host"`
	Operation     string    `json:"operation"`
	Spread        bool      `json:"spread"`
	Fields        []string  `json:"fields"`
	OtherManagers []string  `json:"otherManagers"`
	source
}

// newLoops puts the latest first.
func newLoops(all []headway.Loop) []loop {
	cleanAll := func(names []string) []string {
		cleaned := []string{}
		for _, name := range names {
			cleaned = append(cleaned, clean(name, maxText))
		}
		return cleaned
	}
	loops := []loop{}
	for _, l := range slices.Backward(all) {
		loops = append(loops, loop{
			l.Found.UTC(), clean(hostName(l.Host), maxText), clean(l.Operation, maxText), l.Spread,
			cleanAll(l.Fields), cleanAll(l.OtherManagers), newSource(l.CallSite, l.OtherCallSite, l.Program, l.Cure),
		})
	}
	return loops
}

// LatestLoops is the part that the page shows.
func (r *report) LatestLoops() excerpt[loop] { return first(pageWaste, r.Loops) }

// A wasteReport has the largest count first.
type wasteReport []wasted

func newWasteReport(s *headway.Stats) wasteReport {
	r := wasteReport{}
	for _, w := range s.Waste {
		r = append(r, wasted{clean(w.Operation, maxText), w.Kind, w.Count, s.Operations[w.Operation].Requests, newSource(w.CallSite, w.OtherCallSite, w.Program, w.Cure)})
	}
	return r
}

// Largest is the part that the page shows.
func (r wasteReport) Largest() excerpt[wasted] { return first(pageWaste, r) }

// Noun names the kind for people.
func (w wasted) Noun() string { return waste.Kind(w.Kind).Noun() }

// Percent is the share of the operation's requests, rounded down.
func (w wasted) Percent() uint64 { return min(100, 100*w.Count/max(w.Requests, 1)) }
