package proxy

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headway/headway"
)

func TestSummary(t *testing.T) {
	got := Summary{
		Requests: 412, Unauthorized: 1,
		Stats: headway.Stats{
			Total:      headway.Counts{Waited: 3141 * time.Millisecond, Rejected: 7, Throttled: 1, Shed: 2},
			Operations: map[string]headway.Counts{"get pods": {Requests: 200}, "patch pods": {Requests: 200}, "list \x1b[2J": {Requests: 10}, "get nodes": {Requests: 2}},
		},
		SelfLimited: map[string]int{program("tool\x07/v1 (linux)"): 5},
	}.String()
	want := `headway: 412 requests, 3.1s queued in all, 6 rejections (429) absorbed, 1 passed on, 2 shed
headway: busiest: get pods (200), patch pods (200), list �[2J (10)
headway: warning: refused 1 request without the proxy's token; the command's own credentials, such as --token, don't work here
headway: tool� seems to limit itself to 5 requests a second; raise its QPS setting, or try --lift-client-limits
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
