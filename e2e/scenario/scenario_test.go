package scenario_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestInstruments(t *testing.T) {
	c := cluster.New(t, cluster.Options{})
	admin := kubernetes.NewForConfigOrDie(c.Admin())

	t.Run("the wire counts what a webhook rejects", func(t *testing.T) {
		ctx := t.Context()
		must(t, scenario.Seed(ctx, admin, "hooked", 20))
		var calls atomic.Int64
		hook, err := scenario.StartWebhook(ctx, admin, "hooked", "configmaps", func(context.Context, *admissionv1.AdmissionRequest) error {
			if calls.Add(1) <= 5 {
				return apierrors.NewTooManyRequests("busy", 0)
			}
			return nil
		})
		must(t, err)
		cfg, closeAll, err := scenario.Isolate(c.User())
		must(t, err)
		defer closeAll()
		cfg.QPS = -1
		var wire scenario.Wire
		wire.Tap(cfg)
		client := kubernetes.NewForConfigOrDie(cfg)

		result := scenario.Start(ctx, 20, scenario.Patches(client, "hooked")).Wait()
		if result.Succeeded != 15 || result.Failed != 5 || wire.Requests() != 20 || wire.Rejected() != 5 {
			t.Errorf("got %+v with %d requests and %d rejections, want 5 of 20 rejected", result, wire.Requests(), wire.Rejected())
		}
		must(t, hook.Close())
		must(t, scenario.Start(ctx, 10, scenario.Creates(client, "hooked")).Wait().Err)
		objects, err := scenario.CountObjects(ctx, admin, "hooked")
		if objects != 30 || calls.Load() != 20 {
			t.Errorf("got %d objects (error: %v) and %d webhook calls, want 30 and 20", objects, err, calls.Load())
		}
	})

	t.Run("a relay delays, cuts and loses a lease", func(t *testing.T) {
		ctx := t.Context()
		const roundTrip = 50 * time.Millisecond
		relay, err := scenario.StartRelay(c.Addr(), roundTrip)
		must(t, err)
		defer relay.Close()
		cfg := c.User()
		cfg.Host, cfg.QPS = relay.URL(), -1
		client := kubernetes.NewForConfigOrDie(cfg)

		watch, err := client.CoreV1().Secrets("default").Watch(ctx, metav1.ListOptions{})
		must(t, err)
		relay.Cut()
		for event := range watch.ResultChan() {
			t.Logf("the cut watch ended with %s", event.Type)
		}
		// A GET is retried if it still finds the dead connection in the pool.
		_, err = client.CoreV1().Namespaces().Get(ctx, "default", metav1.GetOptions{})
		must(t, err)

		sampler, err := scenario.SampleLease(ctx, client, "default")
		must(t, err)
		kept, err := scenario.Elect(ctx, admin, "default", scenario.DefaultTimings())
		must(t, err)
		lost, err := scenario.Elect(ctx, client, "default", scenario.QuickTimings())
		must(t, err)
		if samples := sampler.Stop(); samples.Failed > 0 || samples.Quantile(0) < roundTrip {
			t.Errorf("got %+v, want successes of at least %v", samples, roundTrip)
		}
		relay.Close()
		<-lost.Lost()
		if fate := lost.Stop(); fate.Kept || fate.WorstRenewal < scenario.QuickTimings().Renew/2 || !kept.Stop().Kept {
			t.Errorf("cut off: %+v; connected: %+v", lost.Stop(), kept.Stop())
		}
	})
}
