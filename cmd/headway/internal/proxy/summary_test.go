package proxy

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headway/headway"
)

func TestSummary(t *testing.T) {
	got := Summary{
		Requests: 412, Refused: 1,
		Stats: headway.Stats{
			Total:      headway.Counts{Waited: 3141 * time.Millisecond, Rejected: 7, Throttled: 1, Shed: 2},
			Operations: map[string]headway.Counts{"get pods": {Requests: 200}, "patch pods": {Requests: 200}, "list \x1b[2J": {Requests: 10}, "get nodes": {Requests: 2}},
			Loops:      []headway.Loop{{Program: "tool", Object: "ns/a", Operation: "patch pods", Fields: []string{"data.\x1b"}, OtherManagers: []string{"rival"}}},
			Waste: []headway.Waste{
				{Operation: "patch pods", Kind: "unchanged_write", Count: 150, Cure: "Compare."},
				{Operation: "get \x1b[2J", Kind: "repeated_read", Count: 9, Cure: "Cache."},
				{Operation: "patch pods", Kind: "foreseeable_conflict", Count: 1, Cure: "Read your writes."},
				{Operation: "update pods", Kind: "conflict", Count: 1, Cure: "Patch."},
			},
		},
		SelfLimited: map[string]int{program("tool\x07/v1 (linux)"): 5},
	}.Lines()
	want := `412 requests, 3.1s queued in all, 6 rejections (429) absorbed, 1 passed on, 2 shed
busiest: get pods (200), patch pods (200), list �[2J (10)
waste: 150 no-op writes in patch pods. Compare.
waste: 9 repeated reads in get �[2J. Cache.
waste: 1 foreseeable conflict in patch pods. Read your writes.
hot loop: tool keeps rewriting ns/a (patch pods); fields: data.�; other field managers: rival
warning: refused 1 request, for the reasons above
tool� seems to limit itself to 5 requests a second; raise its QPS setting, or try --lift-client-limits`
	if diff := cmp.Diff(want, strings.Join(got, "\n")); diff != "" {
		t.Error(diff)
	}
}
