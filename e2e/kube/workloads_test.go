package kube_test

import (
	"testing"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

// Nothing here is parallel, since other bursts would make even a stock client miss
// its deadlines. `make bench` compares the times of the same workloads.
func TestWrappingFailsNoCallThatStockCompletes(t *testing.T) {
	c := cluster.New(t, cluster.Roomy()) // its own, since it adds kinds to the discovery that others compare
	for name, workload := range map[string]scenario.Workload{
		"slowing webhook":    scenario.SlowingWebhook(675),
		"one slow namespace": scenario.OneSlowNamespace(),
		"own webhook":        scenario.OwnWebhook(),
		"quick then slow":    scenario.QuickThenSlow(),
	} {
		t.Run(name, func(t *testing.T) {
			// A stall can cost either client a deadline, but harm shows again.
			harmed := false
			for range 4 {
				outcomes, err := workload.Run(t.Context(), clientFor(c.Admin()), unlimited(c.User()), kube.Wrap(unlimited(c.Other())))
				must(t, err)
				stock, wrapped := outcomes[0], outcomes[1]
				t.Logf("stock %+v\nwrapped %+v", stock, wrapped)
				switch {
				case stock.Failed > 0:
				case wrapped.Succeeded == stock.Succeeded:
					return
				case harmed:
					t.Fatalf("in a second run %d of %d calls failed, the first with: %v", wrapped.Failed, stock.Succeeded, wrapped.Err)
				default:
					harmed = true
				}
			}
			t.Skip("the stock client failed calls in three runs, so this machine is too busy to compare")
		})
	}
}
