package main

import (
	"testing"
	"time"

	"github.com/headway/headway/e2e/program"
	"github.com/headway/headway/e2e/scenario"
)

func TestMain(m *testing.M) {
	if program.IsOperator() {
		main()
		return
	}
	m.Run()
}

func TestWrappedKueueAdmitsEveryWorkload(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a real kube-apiserver")
	}
	const workloads = 200
	run := func(t *testing.T, client string) scenario.Admissions {
		outcome, err := job{client: client, workloads: workloads, queues: 5, perSecond: 100, cutoff: 4 * time.Minute}.run(t.Context())
		if err != nil {
			t.Fatalf("%s: %v", client, err)
		}
		t.Logf("%-7s %v", client, outcome)
		return outcome
	}
	stock := run(t, stockClient)
	for _, client := range []string{wrappedClient, ignoreClient} {
		t.Run(client, func(t *testing.T) {
			got := run(t, client)
			if got.Admitted != workloads {
				t.Errorf("%d of %d Workloads were admitted", got.Admitted, workloads)
			}
			if got.LeaseLost {
				t.Error("the lease was lost")
			}
			if got.Loops > 0 {
				t.Errorf("Headway took %d objects that make progress for hot loops", got.Loops)
			}
			if got.Failed > stock.Failed {
				t.Errorf("%d requests failed, and only %d of stock's", got.Failed, stock.Failed)
			}
			if got.Requests < workloads || got.LongestGap == 0 {
				t.Error("the meter missed Kueue's requests or its lease")
			}
		})
	}
}
