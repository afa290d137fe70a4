package nodeguard

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"

	"github.com/headway/headway"
	"github.com/headway/headway/httpclient"
	"github.com/headway/headway/internal/testing/faultycloud"
	"github.com/headway/headway/nodeguard"
)

func TestGuardKeepsLiveNodes(t *testing.T) {
	t.Parallel()
	// They mostly wait, so they run together however few the cores.
	var wg sync.WaitGroup
	for i, fault := range []faultycloud.Fault{faultycloud.Throttled, faultycloud.SecondPage, faultycloud.SecondList, faultycloud.Unlisted} {
		wg.Go(func() {
			t.Run(string(fault), func(t *testing.T) { survive(newPool(t, fmt.Sprint("p", i)), fault) })
		})
	}
	wg.Wait()
}

func survive(p pool, fault faultycloud.Fault) {
	const backoff = 2500 * time.Millisecond
	// The brake is out of reach, so that it can't stand in for the check.
	opts := nodeguard.Options{Grace: time.Nanosecond, BrakeAt: 1000, Backoff: backoff}
	var api faultycloud.API
	var live []string
	for i := range 200 {
		live = append(live, fmt.Sprintf("%s-%03d", p.label, i))
	}
	if fault == faultycloud.Unlisted {
		live[0], opts.Grace = "new-"+p.label, 0
	}
	api.Add(live...)
	server := httptest.NewServer(&api)
	p.Cleanup(server.Close)
	faulty := func(transport http.RoundTripper) provider {
		client := &faultycloud.Client{HTTP: &http.Client{Transport: transport}, URL: server.URL, TTL: backoff}
		return provider{exists: func(ctx context.Context, node *v1.Node) (bool, error) { return client.Has(ctx, node.Name), nil }}
	}
	p.join(live...)
	api.Fail(fault)

	pacer, _ := headway.New(headway.Policy{}, headway.WithLogger(logr.Discard()))
	paced := httpclient.Wrap(server.Client().Transport, httpclient.WithPacer(pacer))
	inner, direct := faulty(paced), &faultycloud.Client{HTTP: &http.Client{Transport: paced}, URL: server.URL}
	opts.Check = func(ctx context.Context, node *v1.Node) (bool, error) { return direct.Exists(ctx, "/vms/"+node.Name) }
	var mostMisses atomic.Int64
	misses := map[string]int64{}
	guard, err := nodeguard.Wrap(provider{exists: func(ctx context.Context, node *v1.Node) (bool, error) {
		// It gives up at once, as its stock client does. Retries would put off each miss for minutes.
		exists, err := inner.exists(headway.FailFast(ctx), node)
		if !exists {
			misses[node.Name]++
			mostMisses.Store(max(mostMisses.Load(), misses[node.Name]))
		}
		return exists, err
	}}, opts)
	if err != nil {
		p.Fatal(err)
	}
	stop := p.control(guard)
	// If the check agreed, the second miss would delete a Node. The third shows that it didn't.
	p.await("three misses of one Node", func() bool { return mostMisses.Load() >= 3 || len(p.missing(live...)) > 0 })
	if lost := p.missing(live...); len(lost) > 0 {
		p.Fatalf("guarded, %d live Nodes were deleted", len(lost))
	}

	// Every Node here is too young to go under the default grace.
	if fault != faultycloud.Unlisted {
		gone := p.label + "-gone"
		p.join(gone)
		api.Fail(faultycloud.Healthy)
		p.await("the Node without a VM to go", func() bool { return slices.Contains(p.missing(gone), gone) })
		if lost := p.missing(live...); len(lost) > 0 {
			p.Fatalf("guarded, %d live Nodes were deleted after the fault", len(lost))
		}
	}
	stop()

	api.Fail(fault)
	stock := faulty(server.Client().Transport)
	var asked atomic.Int64
	p.control(provider{exists: func(ctx context.Context, node *v1.Node) (bool, error) {
		asked.Add(1)
		return stock.exists(ctx, node)
	}})
	p.await("a whole pass", func() bool { return asked.Load() > int64(len(live)) || len(p.missing(live...)) == len(live) })
	lost := len(p.missing(live...))
	p.Logf("of %d live Nodes, %d were deleted unguarded and none guarded; refusals: %v", len(live), lost, guard.Refusals())
	if lost == 0 {
		p.Error("unguarded, the fault deletes no Node")
	}
}
