package kube_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

func hook(t *testing.T, c *cluster.Cluster, ns string, handler scenario.Handler) {
	t.Helper()
	webhook, err := scenario.StartWebhook(t.Context(), clientFor(c.Admin()), ns, "configmaps", handler)
	must(t, err)
	t.Cleanup(func() { must(t, webhook.Close()) })
}

// fixedLimit is the obvious way to limit requests in flight. These scenarios defeat it.
func fixedLimit(cfg *rest.Config, n int) *rest.Config {
	seats := make(chan struct{}, n)
	return intercept(unlimited(cfg), func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
		select {
		case seats <- struct{}{}:
			defer func() { <-seats }()
			return next.RoundTrip(req)
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	})
}

func TestOwnWebhookCallsBack(t *testing.T) {
	t.Parallel()
	c := server(t)
	run := func(cfg *rest.Config, patience time.Duration) scenario.Result {
		ns, operator := namespace(t, c, 0), clientFor(cfg)
		hook(t, c, ns, func(ctx context.Context, _ *admissionv1.AdmissionRequest) error { return getNamespace(ctx, operator) })
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		return scenario.Start(ctx, 100, scenario.Creates(operator, ns)).Wait()
	}
	if result := run(fixedLimit(c.User(), 8), 2*time.Second); result.Failed == 0 {
		t.Errorf("a fixed limit gave %+v, so the scenario shows nothing", result)
	}
	if result := run(kube.Wrap(c.User()), time.Minute); result.Failed > 0 {
		t.Errorf("got %+v, want no failure", result)
	}
}

func TestHangingWebhookHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	c := server(t)
	hooked, free := namespace(t, c, 0), namespace(t, c, 50)
	var hanging atomic.Int64
	release := make(chan struct{})
	hook(t, c, hooked, func(ctx context.Context, _ *admissionv1.AdmissionRequest) error {
		hanging.Add(1)
		select {
		case <-release:
		case <-ctx.Done():
		}
		return nil
	})
	operator := clientFor(kube.Wrap(c.Other()))
	stuck, _ := backlog(t, 50, scenario.Creates(operator, hooked))
	eventually(t, "the webhook holds every seat", func() bool { return hanging.Load() >= 8 })
	tenSeconds := time.After(10 * time.Second)

	must(t, scenario.Start(t.Context(), 50, scenario.Patches(operator, free)).Wait().Err)
	must(t, getNamespace(t.Context(), operator))
	// Even the same operation gets through, in a namespace that the webhook doesn't cover.
	must(t, scenario.Creates(operator, free)(t.Context(), 0))

	<-tenSeconds
	close(release)
	// Had the others waited, the apiserver would have given up on the webhook.
	must(t, stuck.Wait().Err)
}

func TestDeadHostHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	c := server(t)
	var hanging atomic.Int64
	dead := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		hanging.Add(1)
		<-r.Context().Done()
	}))
	t.Cleanup(dead.Close)
	pacer := newPacer(t, headway.Policy{})
	deadClient := clientFor(kube.Wrap(&rest.Config{Host: dead.URL}, kube.WithPacer(pacer)))
	backlog(t, 500, func(ctx context.Context, _ int) error { return getNamespace(ctx, deadClient) })
	eventually(t, "the dead host holds every seat", func() bool { return hanging.Load() >= 8 })

	// A fresh config for each call, as a controller with many tenants makes.
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	must(t, scenario.Start(ctx, 100, func(ctx context.Context, _ int) error {
		return getNamespace(ctx, clientFor(kube.Wrap(c.User(), kube.WithPacer(pacer))))
	}).Wait().Err)
}
