package proxy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway"
)

// A Summary is what a proxy has done.
type Summary struct {
	// Requests carried the token, and Unauthorized didn't.
	Requests, Unauthorized uint64
	Stats                  headway.Stats
	// SelfLimited has the rate of each program that seems to limit itself.
	SelfLimited map[string]int
}

// Summary returns what the proxy has done so far.
func (s *Server) Summary() Summary {
	return Summary{Requests: s.requests.Load(), Unauthorized: s.unauthorized.Load(), Stats: s.pacer.Stats(), SelfLimited: s.selfLimited.all()}
}

// String returns a few lines for a terminal.
func (s Summary) String() string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, "headway: "+format+"\n", args...) }
	if s.Requests == 0 && s.Unauthorized == 0 {
		line("warning: no request came through the proxy; if the command talked to a cluster, it did so without KUBECONFIG, and unpaced")
	}
	if s.Requests > 0 {
		total := s.Stats.Total
		text := fmt.Sprintf("%s, %v queued in all, %s (429) absorbed", count(s.Requests, "request"), brief(total.Waited),
			count(total.Rejected-min(total.Throttled, total.Rejected), "rejection"))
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
	if s.Unauthorized > 0 {
		line("warning: refused %s without the proxy's token; the command's own credentials, such as --token, don't work here", count(s.Unauthorized, "request"))
	}
	for _, name := range slices.Sorted(maps.Keys(s.SelfLimited)) {
		line("%s seems to limit itself to %d requests a second; raise its QPS setting, or try --lift-client-limits", name, s.SelfLimited[name])
	}
	return b.String()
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

func brief(d time.Duration) time.Duration {
	if d >= time.Second {
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Millisecond)
}
