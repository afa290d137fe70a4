package kube_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

const bulk = 3000

// scaleUp makes 3,000 creates at once beside a leader, and returns how many
// requests the server rejected.
func scaleUp(t *testing.T, c *cluster.Cluster) int {
	ns, cfg, pacer := namespace(t, c, 0), c.User(), newPacer(t, headway.Policy{})
	var wire scenario.Wire
	wire.Tap(cfg)
	client := clientFor(kube.Wrap(cfg, kube.WithPacer(pacer)))
	leader, err := scenario.Elect(t.Context(), client, ns, timings)
	must(t, err)
	defer leader.Stop()

	job, _ := backlog(t, bulk, scenario.Creates(client, ns))
	result, leadership := job.Wait(), leader.Stop()
	objects, err := scenario.CountObjects(t.Context(), clientFor(c.Admin()), ns)
	must(t, err)
	t.Logf("%+v; %+v; %d of %d requests rejected", result, leadership, wire.Rejected(), wire.Requests())
	if result.Failed > 0 || objects != bulk {
		t.Errorf("%d creates left %d objects, and %d failed: %v", bulk, objects, result.Failed, result.Err)
	}
	if !leadership.Kept || leadership.Renewals == 0 {
		t.Errorf("the lease was not kept: %+v", leadership)
	}
	return wire.Rejected()
}

func getNamespace(ctx context.Context, client kubernetes.Interface) error {
	_, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
	return err
}

func openWatch(ctx context.Context, client kubernetes.Interface) error {
	w, err := client.CoreV1().Secrets(metav1.NamespaceDefault).Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err == nil {
		w.Stop()
	}
	return err
}

// A countingLimiter counts the requests that have reached it.
type countingLimiter struct {
	flowcontrol.RateLimiter
	asked atomic.Int64
}

func (l *countingLimiter) Wait(ctx context.Context) error {
	l.asked.Add(1)
	return l.RateLimiter.Wait(ctx)
}

func TestScaleUpOnDefaultServer(t *testing.T) {
	c := cluster.New(t, cluster.Options{})

	t.Run("a stock GET waits for the whole backlog", func(t *testing.T) {
		const n = 100
		cfg, bucket := c.User(), &countingLimiter{RateLimiter: flowcontrol.NewTokenBucketRateLimiter(50, 1)}
		cfg.RateLimiter = bucket
		client := clientFor(cfg)
		job, _ := backlog(t, n, scenario.Creates(client, namespace(t, c, 0)))
		// On a busy machine, the first creates end before the last have started.
		eventually(t, "every create has asked for a token", func() bool { return bucket.asked.Load() >= n })
		must(t, getNamespace(t.Context(), client))
		if done := job.Succeeded(); done < n/2 {
			t.Errorf("the GET came back after %d of %d creates, so the scenario shows nothing", done, n)
		}
	})

	t.Run("a wrapped one keeps its lease", func(t *testing.T) { scaleUp(t, c) })

	t.Run("a wrapped GET or watch passes the backlog", func(t *testing.T) {
		pacer := newPacer(t, headway.Policy{})
		client := clientFor(kube.Wrap(c.User(), kube.WithPacer(pacer)))
		create := scenario.Creates(client, namespace(t, c, 0))

		// Each caller comes back, so that no server is fast enough to drain the backlog.
		var done atomic.Int64
		backlog(t, bulk, func(ctx context.Context, i int) error {
			for {
				if err := create(ctx, i); err != nil {
					return err
				}
				done.Add(1)
			}
		})
		eventually(t, "the backlog has formed", func() bool { return mainLane(pacer).Waiting >= bulk/2 })

		for name, call := range map[string]func(context.Context, kubernetes.Interface) error{"GET": getNamespace, "watch": openWatch} {
			// The server answers in no fixed order, so the median of a few decides.
			var limits []float64
			for range 5 {
				limit, before := mainLane(pacer).Limit, done.Load()
				must(t, call(t.Context(), client))
				limits = append(limits, float64(done.Load()-before)/float64(max(limit, mainLane(pacer).Limit)))
			}
			slices.Sort(limits)
			t.Logf("a %s took %.2f limits' worth of completions", name, limits)
			if limits[2] > 2 {
				t.Errorf("a %s took %.2f limits' worth of completions, want a median of at most 2", name, limits)
			}
		}
		if mainLane(pacer).Waiting == 0 {
			t.Error("the backlog had drained, so the scenario shows nothing")
		}
	})
}

func TestScaleUpOnSmallServer(t *testing.T) {
	c := cluster.New(t, cluster.Options{Small: true})
	const tolerable = bulk / 20

	// The stock client is stopped once it has failed, and kept to one connection
	// so that it doesn't spend the test's time on handshakes.
	cfg := c.Other()
	var stock scenario.Wire
	stock.Tap(cfg)
	job, abandon := backlog(t, bulk, scenario.Creates(clientFor(fixedLimit(cfg, 90)), namespace(t, c, 0)))
	eventually(t, "the stock client is done or has failed", func() bool { return stock.Rejected() > tolerable || job.Succeeded() == bulk })
	abandon()
	if stock.Rejected() <= tolerable {
		t.Fatalf("the stock client was rejected only %d times, so the scenario shows nothing", stock.Rejected())
	}

	if rejected := scaleUp(t, c); rejected > tolerable {
		t.Errorf("the server rejected %d requests, want at most %d", rejected, tolerable)
	}
}
