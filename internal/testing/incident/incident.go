// Package incident gives tests of the debug page a Pacer with a past to show.
package incident

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/engine"
	"github.com/headway/headway/internal/observe/waste"
)

// Run runs five minutes of a scale-up against a simulated server that loses
// capacity, and returns with the work still going. It needs a synctest bubble.
func Run(t *testing.T) *headway.Pacer {
	p, err := headway.New(headway.Policy{}, headway.WithLogger(logr.Discard()))
	if err != nil {
		t.Fatal(err)
	}
	const apiserver = "10.96.0.1:443"
	patch := headway.Request{Host: apiserver, Verb: "patch", Group: "karpenter.sh", Resource: "nodeclaims", Name: "private-name"}
	get := headway.Request{Host: apiserver, Verb: "get", Resource: "secrets"}
	event := headway.Request{Host: apiserver, Verb: "create", Resource: "events", Class: headway.Background}
	lease := headway.Request{Host: apiserver, Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Class: headway.Critical, Role: headway.Leader}
	vms := headway.Request{Host: "cloud.example", Verb: "list", Resource: "virtualMachines", Limit: headway.PerSecond}

	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	t.Cleanup(func() { cancel(); wg.Wait() })
	var busy, capacity atomic.Int64
	capacity.Store(40)
	server := func(headway.Attempt) headway.Answer {
		n := busy.Add(1)
		defer busy.Add(-1)
		if n > capacity.Load() {
			return headway.Answer{Outcome: headway.Rejected, Retry: true, RetryAfter: time.Second, PriorityLevel: PriorityLevel}
		}
		time.Sleep(700 * time.Millisecond)
		return headway.Answer{}
	}
	every := func(d time.Duration, req headway.Request, send func(headway.Attempt) headway.Answer) {
		wg.Go(func() {
			for ctx.Err() == nil {
				wg.Go(func() { _ = p.Do(ctx, req, send) })
				time.Sleep(d)
			}
		})
	}
	every(2*time.Second, lease, func(headway.Attempt) headway.Answer {
		time.Sleep(time.Duration(8+busy.Load()) * time.Millisecond)
		return headway.Answer{}
	})
	every(400*time.Millisecond, get, server)
	every(time.Second, event, server)
	time.Sleep(70 * time.Second)
	for i := range 11 {
		if i == 5 {
			capacity.Store(16)
		}
		for range 760 {
			wg.Go(func() { _ = p.Do(ctx, patch, server) })
		}
		time.Sleep(20 * time.Second)
	}
	reportWaste(p, apiserver)
	spent := []headway.Quota{{Name: "HighCostGet", Until: time.Now().Add(50 * time.Second)}}
	every(3*time.Second, vms, func(headway.Attempt) headway.Answer {
		return headway.Answer{Outcome: headway.Rejected, Retry: true, Quotas: spent}
	})
	time.Sleep(14 * time.Second)
	return p
}

// reportWaste reports what an adapter would have seen in the answers.
func reportWaste(p *headway.Pacer, host string) {
	e := (*engine.Engine)(p)
	reader := waste.Caller{Stack: e.CallStack()}
	writer := waste.Caller{Stack: e.CallStack()}
	rival := e.CallStack()
	const get, patch = "get secrets", "patch nodeclaims.karpenter.sh"
	for i := range 640 {
		e.NoteWaste(host, get, &waste.Finding{Kind: waste.RepeatedRead, Caller: reader}, nil)
		if i%2 == 0 {
			e.NoteWaste(host, patch, &waste.Finding{Kind: waste.UnchangedWrite, Caller: writer}, nil)
		} else if i%3 == 0 {
			e.NoteWaste(host, patch, &waste.Finding{Kind: waste.OverlappingWrite, Caller: writer, Winner: rival}, nil)
		}
	}
	e.NoteWaste(host, patch, &waste.Finding{Kind: waste.HotLoop, Caller: writer}, &waste.Loop{
		Object: "private-name", Caller: writer, Fields: []string{"metadata.labels[example.com/tier]"}, Managers: []string{"tier-operator"},
	})
}
