package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/headway/headway/e2e/scenario"
)

// The rows that have targets of their own.
const (
	defaultRow   = "default"
	smallRow     = "small"
	neighbourRow = "neighbour"
	overheadRow  = "get"
)

// A row is one server and one kind of work.
type row struct {
	name, about string
	small       bool
	calls       int           // in a job, over all clients
	flood       int           // if set, a shorter job for the peer with no limiter
	clients     int           // if set, that many clients share the job
	sweep       []int         // fixed concurrencies, for each client
	warmFor     time.Duration // if set, the warm-up repeats for that long
	timeout     time.Duration // of a run, if not jobTimeout

	prepare func(context.Context, *server) error                      // once, before the warm-up
	reset   func(context.Context, *server) error                      // before each run
	work    func(kubernetes.Interface, string) scenario.Op            // patches, if nil
	disturb func(context.Context, *server, progress) (stopper, error) // during each run
}

// progress returns the finished fraction of the job.
type progress func() float64

// A stopper ends a disturbance and undoes it.
type stopper func() error

func rows() []row {
	full := []int{4, 8, 16, 32, 64, 128, 256}
	return []row{
		{
			name: defaultRow, about: "Patches on a default server.",
			calls: 3000, sweep: full,
		},
		{
			name: smallRow, about: "Patches, with priority and fairness off and 20 reads and 10 writes in flight.",
			small: true, calls: 3000, sweep: full,
		},
		{
			name: "tight", about: "Patches, with all of the client's requests in a priority level that has 12 seats, borrows none and rejects the excess. " +
				"The server doubles a level's `Retry-After` while rejections go on, and remembers it, so each run gets a new level. A run is cut off after 15 s; calls that it leaves count as failed.",
			calls: 2000, flood: 200, sweep: []int{4, 8, 10, 16}, timeout: 15 * time.Second, reset: tightLevel,
		},
		{
			name: "webhook", about: "Patches, through a validating webhook that takes 100 ms.",
			calls: 3000, flood: 750, sweep: []int{64, 128, 256, 512}, prepare: slowWebhook,
			// Seats bound this row, and the server lends idle ones only every 10 s.
			warmFor: 11 * time.Second,
		},
		{
			name: "distant", about: "Patches, through a TCP relay that adds 50 ms to each round trip.",
			calls: 3000, flood: 750, sweep: []int{64, 128, 256, 512}, prepare: distance,
		},
		{
			name: neighbourRow, about: "Patches, while another user in the same priority level patches from 500 goroutines with no limiter.",
			calls: 750, flood: 400, sweep: []int{32, 64, 256}, prepare: seedNeighbour, disturb: busyNeighbour,
		},
		{
			name: "halving", about: "Patches, in a priority level that queues. A webhook holds each seat for 30 ms, so seats bound the throughput. " +
				"The level is edited on the live server: from 24 seats to 12 when a third of the job is done, and back at two thirds.",
			calls: 1500, flood: 750, sweep: []int{24, 32, 64}, prepare: seatHoldingWebhook, reset: queueingLevel, disturb: halveSeats,
		},
		{
			name: "creates", about: "Creates with `generateName` on a default server.",
			calls: 3000, flood: 750, sweep: []int{16, 64, 256}, work: scenario.Creates,
		},
		{
			name: "lists", about: "Patches on a default server, where every hundredth call is instead a LIST of 1,000 objects of 2 kB.",
			calls: 1500, flood: 750, sweep: []int{16, 64, 256}, prepare: seedLarge, work: patchesAndLists,
		},
		{
			name: "eight", about: "Patches on a default server from eight clients, each with its own user, connections, limiter and leader election, and an eighth of the job.",
			calls: 2400, flood: 800, clients: 8, sweep: []int{2, 8, 32},
		},
		{
			name: overheadRow, about: "One GET at a time on an idle default server, from a bare client and a wrapped one in turn, over one connection.",
			calls: 3000,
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
