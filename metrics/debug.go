package metrics

import (
	"bytes"
	"cmp"
	_ "embed" // for the page
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/english"
	"github.com/headway/headway/internal/observe"
	"github.com/headway/headway/internal/theme"
)

// The page lists at most this many of each, the busiest. The JSON has them all.
const (
	pageWaiting        = 20
	pageLanes          = 10
	pageLaneOperations = 8
	pageOperations     = 15
)

//go:embed page.html
var pageSource string

// DebugHandler serves a page that shows who is waiting and why, the last five
// minutes, each lane and the effective policy. It works at any path, and loads
// nothing else. With ?format=json, or Accept: application/json, it serves the
// same as JSON.
//
// At a path that ends in /profile, or with ?format=pprof, it serves requests, their
// waits and waste by call stack, for go tool pprof.
//
// It changes nothing and has no authentication. It shows hosts, operations, the policy,
// the program's file names and the paths of fields, but no object's name or value.
func DebugHandler(pacer *headway.Pacer, opts ...Option) http.Handler {
	return &debugHandler{pacer: pacer, sources: newSources(opts)}
}

type debugHandler struct {
	pacer   *headway.Pacer
	sources sources
}

func (h *debugHandler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	header, query := w.Header(), req.URL.Query()
	format := cmp.Or(query.Get("format"), defaultFormat(req))
	switch {
	case req.Method != http.MethodGet && req.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "headway: the debug page takes only GET and HEAD", http.StatusMethodNotAllowed)
		return
	case format != "html" && format != "json" && format != "pprof":
		http.Error(w, "headway: format must be html, json or pprof", http.StatusBadRequest)
		return
	case h.pacer == nil:
		http.Error(w, "headway: DebugHandler was given a nil Pacer", http.StatusInternalServerError)
		return
	}

	var body []byte
	var err error
	switch format {
	case "pprof":
		header.Set("Content-Type", "application/octet-stream")
		header.Set("Content-Disposition", `attachment; filename="headway.pb.gz"`)
		body, err = writeProfile(h.pacer)
	case "json":
		header.Set("Content-Type", "application/json")
		body, err = json.MarshalIndent(newReport(h.pacer, &h.sources), "", "  ")
		body = append(body, '\n')
	default:
		header.Set("Content-Type", "text/html; charset=utf-8")
		body, err = render(newReport(h.pacer, &h.sources), query.Has("live"))
	}
	if err != nil {
		http.Error(w, "headway: "+err.Error(), http.StatusInternalServerError)
		return
	}
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(body) // fails only if the reader has gone
}

func defaultFormat(req *http.Request) string {
	switch {
	case strings.HasSuffix(req.URL.Path, "/profile"):
		return "pprof"
	case strings.HasPrefix(req.Header.Get("Accept"), "application/json"):
		return "json"
	default:
		return "html"
	}
}

// A page is a report, cut to what a person can read.
type page struct {
	*report
	Live   bool
	Now    load // of all lanes
	Oldest seconds
	Recent interval
	Plots  []plot

	Waiters excerpt[waiting]
	Busiest excerpt[counts]
	Used    excerpt[pageLane]
}

type pageLane struct {
	lane
	Busiest excerpt[operation]
}

type excerpt[T any] struct {
	Rows []T
	More int
}

func first[T any](n int, rows []T) excerpt[T] {
	n = min(n, len(rows))
	return excerpt[T]{rows[:n], len(rows) - n}
}

func render(r *report, live bool) ([]byte, error) {
	p := page{
		report: r, Live: live, Recent: r.lastMinute(), Plots: plots(r.History),
		Waiters: first(pageWaiting, r.Waiting), Busiest: first(pageOperations, r.Operations),
	}
	if len(r.Waiting) > 0 {
		p.Oldest = r.Waiting[0].LongestWait
	}
	var lanes []pageLane
	for _, l := range r.Lanes {
		p.Now.Waiting += l.Waiting
		p.Now.InFlight += l.InFlight
		lanes = append(lanes, pageLane{l, first(pageLaneOperations, l.Operations)})
	}
	p.Used = first(pageLanes, slices.DeleteFunc(lanes, func(l pageLane) bool { return len(l.Operations) == 0 }))

	// Parsing for each view keeps a handler cheap to make, and views are rare.
	t, err := template.New("page").Funcs(template.FuncMap{"int": english.Number[int], "count": english.Number[uint64]}).Parse(theme.Template + pageSource + wasteSource)
	if err != nil {
		return nil, fmt.Errorf("parsing the debug page: %w", err)
	}
	var b bytes.Buffer
	err = t.Execute(&b, p)
	return b.Bytes(), err
}

// Percent is how full the seats are, for a bar.
func (l load) Percent() int { return min(100, 100*l.InFlight/max(l.Limit, 1)) }

// Slowed reports whether the server seems to be queueing the operation.
func (o operation) Slowed() bool { return observe.Slowed(o.Latency.duration(), o.Unloaded.duration()) }
