package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/e2e/scenario"
)

// A row is one comparison, which can be measured and published alone.
type row struct {
	name, about string
	runs        int // rounds, by default
	measure     func(context.Context, options, *rowResult) error
}

func rows() []row {
	full, long := []int{4, 8, 16, 32, 64, 128, 256}, []int{64, 128, 256, 512}
	stock := []string{floodPeer, qps20Peer}
	return []row{
		{
			"kueue", "The real Kueue admits Workloads to 15 ClusterQueues, with its core controllers, scheduler and webhooks. The Workloads arrive at up to 200 a second. " +
				"Each run has a new server and a new Kueue, and is timed from the first Workload's creation. " +
				"`stock` is Kueue's shipped configuration, with one `RateLimiter` of 50 a second that its lease shares. `patient` is `stock` with a renew deadline of two minutes, so that it lives to finish the job and gives the time to compare with. " +
				"`headway` is `stock` with `ctrlheadway`, and `ignore` is that with `configQPS: ignore`.",
			3, measureKueue,
		},
		{
			"karpenter", "The real Karpenter, with its kwok provider, turns unschedulable Pods into one node each. A driver stands in for the kubelets and the scheduler. " +
				"Each run has a new server and a new Karpenter, and is timed from the NodePool's creation. " +
				"`stock` is Karpenter's default of QPS 200, `off` has no limiter, `flowschema` is `stock` with a FlowSchema that gives its lease the `leader-election` level, and `headway` is `stock` with `ctrlheadway`.",
			3, measureKarpenter,
		},
		{
			"slowing-webhook", "45 creates a second, each with a deadline of 8 s. Their webhook is quick for 90 creates, and then takes 1.3 s for 1,350.",
			3, harm{workload: scenario.SlowingWebhook(1350), together: true}.measure,
		},
		{
			"slow-namespace", "100 creates over 5 s in a namespace whose webhook takes 10 s. Meanwhile, 200 over 10 s in another, each with a deadline of 5 s.",
			3, harm{workload: scenario.OneSlowNamespace(), together: true}.measure,
		},
		{
			"own-webhook", "400 creates of 20 kinds at once. Each passes the program's own webhook, which makes a GET with the same config.",
			7, harm{workload: scenario.OwnWebhook()}.measure,
		},
		{
			"quick-then-slow", "40 workers make 300 patches that get a quick 404, and then 600 that a webhook holds for 500 ms.",
			3, harm{workload: scenario.QuickThenSlow(), together: true}.measure,
		},
		{
			"default", "Patches on a default server.",
			3, burst{calls: 3000, sweep: full, stock: stock}.measure,
		},
		{
			"small", "Patches, with priority and fairness off and 20 reads and 10 writes in flight.",
			3, burst{small: true, calls: 3000, flood: 750, sweep: full, stock: stock}.measure,
		},
		{
			"tight", "Patches, with all of the client's requests in a priority level that has 12 seats, borrows none and rejects the excess. " +
				"The server doubles a level's `Retry-After` while rejections go on, and remembers it, so each run gets a new level. A run is cut off after 15 s.",
			3, burst{calls: 2000, flood: 200, sweep: []int{4, 8, 10, 16}, timeout: 15 * time.Second, reset: tightLevel}.measure,
		},
		{
			"webhook", "Patches, through a validating webhook that takes 100 ms.",
			// Seats bound this row, and the server lends idle ones only every 10 s.
			3, burst{calls: 3000, flood: 750, sweep: long, prepare: slowWebhook, warmFor: 11 * time.Second}.measure,
		},
		{
			"distant", "Patches, through a TCP relay that adds 50 ms to each round trip.",
			3, burst{calls: 3000, flood: 750, sweep: long, prepare: distance}.measure,
		},
		{
			"neighbour", "Patches, while another user in the same priority level patches from 500 goroutines with no limiter.",
			3, burst{crowded: true, calls: 750, sweep: []int{32, 64, 256}, stock: []string{floodPeer}, prepare: seedNeighbour, disturb: busyNeighbour}.measure,
		},
		{
			"halving", "Patches, in a priority level that queues. A webhook holds each seat for 30 ms, so seats bound the throughput. " +
				"The level is edited on the live server: from 24 seats to 12 when a third of the job is done, and back at two thirds.",
			3, burst{calls: 1500, flood: 750, sweep: []int{24, 32, 64}, prepare: seatHoldingWebhook, reset: queueingLevel, disturb: halveSeats}.measure,
		},
		{
			"creates", "Creates with `generateName` on a default server.",
			3, burst{calls: 3000, flood: 750, sweep: []int{16, 64, 256}, work: scenario.Creates}.measure,
		},
		{
			"lists", "Patches on a default server, where every hundredth call is instead a LIST of 1,000 objects of 2 kB.",
			3, burst{calls: 1500, flood: 750, sweep: []int{16, 64, 256}, prepare: seedLarge, work: patchesAndLists}.measure,
		},
		{
			"eight", "Patches on a default server from eight clients, each with its own user, connections, limiter and leader election, and an eighth of the job. " +
				"Jain's index compares the calls that each had finished when the first was done.",
			3, burst{calls: 2400, flood: 800, clients: 8, sweep: []int{2, 8, 32}}.measure,
		},
		{
			"get", "One GET at a time on an idle default server, from a bare client and a wrapped one in turn, over one connection.",
			3, measureGets,
		},
		{
			"kinds", "The CPU that a client spends on a patch while 2,000 goroutines each patch a kind of their own. " +
				"The client is client-go's HTTP client, with no encoding above it. The server is **simulated**: a transport that answers after 1 ms, with no TLS or network.",
			5, measureKinds,
		},
		{
			"admission", "The Pacer alone, with no server: one seat, and waiters that are sent in turn and queue again.",
			3, measureAdmission,
		},
		{
			"agents", "200 nodes each run the kubelet's own lease controller, and two agents that store one change of the Node's status: five tries in a row, every 10 s. " +
				"For three minutes the server takes four requests at a time, for 500 ms each, and rejects the rest. It is **simulated**, in virtual time.",
			3, measureAgents,
		},
	}
}

func rowNames() string {
	var names []string
	for _, r := range rows() {
		names = append(names, r.name)
	}
	return strings.Join(names, ", ")
}

// rowIndex returns a row's place in the matrix, or -1.
func rowIndex(name string) int {
	return slices.IndexFunc(rows(), func(r row) bool { return r.name == name })
}

func selectRows(names string) ([]row, error) {
	if names == "" {
		return rows(), nil
	}
	var selected []row
	for name := range strings.SplitSeq(names, ",") {
		i := rowIndex(name)
		if i < 0 {
			return nil, fmt.Errorf("no row is named %q; the rows are %s", name, rowNames())
		}
		selected = append(selected, rows()[i])
	}
	return selected, nil
}
