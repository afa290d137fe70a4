package proxy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/english"
)

// A Summary is what a proxy has done.
type Summary struct {
	// Requests had a route to a cluster, and Refused had none.
	Requests, Refused uint64
	Stats             headway.Stats
	// SelfLimited has the rate of each program that seems to limit itself.
	SelfLimited map[string]int
}

// Summary returns what the proxy has done so far.
func (s *Server) Summary() Summary {
	return Summary{Requests: s.requests.Load(), Refused: s.refused.Load(), Stats: s.opts.Pacer.Stats(), SelfLimited: s.selfLimited.all()}
}

// Lines returns a few lines for a terminal.
func (s Summary) Lines() (lines []string) {
	line := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if s.Requests > 0 {
		total := s.Stats.Total
		text := fmt.Sprintf("%s, %v queued in all, %s (429) absorbed", english.Count(s.Requests, "request"), english.Brief(total.Waited),
			english.Count(total.Rejected-min(total.Throttled, total.Rejected), "rejection"))
		if total.Throttled > 0 {
			text += fmt.Sprintf(", %d passed on", total.Throttled)
		}
		if total.Shed > 0 {
			text += fmt.Sprintf(", %d shed", total.Shed)
		}
		line("%s", text)
	}
	if busiest := s.busiest(); busiest != "" {
		line("busiest: %s", busiest)
	}
	lines = append(lines, wasteLines(s.Stats.Waste)...)
	lines = append(lines, loopLines(s.Stats.Loops)...)
	if s.Refused > 0 {
		line("warning: refused %s, for the reasons above", english.Count(s.Refused, "request"))
	}
	for _, name := range slices.Sorted(maps.Keys(s.SelfLimited)) {
		line("%s seems to limit itself to %d requests a second; raise its QPS setting, or try --lift-client-limits", name, s.SelfLimited[name])
	}
	return lines
}

func (s Summary) busiest() string {
	ops := s.Stats.Operations
	names := slices.SortedFunc(maps.Keys(ops), func(a, b string) int {
		return cmp.Or(cmp.Compare(ops[b].Requests, ops[a].Requests), cmp.Compare(a, b))
	})
	names = names[:min(len(names), 3)]
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%d)", oneLine(name), ops[name].Requests)
	}
	return strings.Join(names, ", ")
}
