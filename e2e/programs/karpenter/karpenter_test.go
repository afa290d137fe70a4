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

func TestWrappedKarpenterScalesUp(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a real kube-apiserver")
	}
	const nodes = 40
	run := func(client string) scenario.ScaleUp {
		outcome, err := job{Client: client, Nodes: nodes, Cutoff: 4 * time.Minute}.run(t.Context())
		if err != nil {
			t.Fatalf("%s: %v", client, err)
		}
		t.Logf("%-7s %v", client, outcome)
		return outcome
	}
	stock, wrapped := run(stockClient), run(wrappedClient)
	if wrapped.Initialized == 0 {
		t.Errorf("%d of %d nodes were initialized", wrapped.Nodes, nodes)
	}
	if wrapped.LeaseLost {
		t.Error("the lease was lost")
	}
	if wrapped.Loops > 0 {
		t.Errorf("Headway took %d objects that make progress for hot loops", wrapped.Loops)
	}
	if wrapped.Failed > stock.Failed {
		t.Errorf("%d requests failed, and only %d of stock's", wrapped.Failed, stock.Failed)
	}
	// A NodeClaim takes at least a create, its Node's create and a status write.
	if wrapped.Requests < 3*nodes || wrapped.LongestGap == 0 {
		t.Error("the meter missed Karpenter's requests or its lease")
	}
}
