package harm

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

func wrap(cfg *rest.Config) *rest.Config { return kube.Wrap(cfg) }

// Once its port is open, an apiserver answers for custom resources with a 503 until it has
// installed their paths. client-go sends those requests again, creates too.
func TestCustomResourcesAreWrittenWhileTheServerStarts(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{})
	writing, stop := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	defer calls.Wait()
	defer stop()
	var stock, wrapped struct{ refused, failed atomic.Int64 }
	write := func(cfg *rest.Config, failed *atomic.Int64) {
		create, err := scenario.CustomCreates(t.Context(), clientFor(c.Admin()), dynamic.NewForConfigOrDie(cfg), metav1.NamespaceDefault)
		must(t, err)
		calls.Go(func() {
			for scenario.Delay(50*time.Millisecond)(writing, nil) == nil {
				calls.Go(func() {
					// Every client fails while the port is closed.
					if err := create(t.Context(), 0); apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) {
						failed.Add(1)
					}
				})
			}
		})
	}
	// Anyone else would be forbidden until the server has read its roles, at about the same time.
	write(counting(c.Admin(), http.StatusServiceUnavailable, &stock.refused), &stock.failed)
	write(wrap(counting(c.Admin(), http.StatusServiceUnavailable, &wrapped.refused)), &wrapped.failed)
	// A quick server may be past the 503s before a write reaches it.
	for restarts := 0; stock.refused.Load() == 0 || wrapped.refused.Load() == 0; restarts++ {
		if restarts == 4 {
			t.Fatalf("the clients met %d and %d 503s, so the scenario shows nothing", stock.refused.Load(), wrapped.refused.Load())
		}
		must(t, c.RestartAPIServer(t.Context(), 0))
	}
	stop()
	calls.Wait()
	t.Logf("stock met %d 503s and failed %d calls; wrapped met %d and failed %d", stock.refused.Load(), stock.failed.Load(), wrapped.refused.Load(), wrapped.failed.Load())
	if wrapped.failed.Load() > stock.failed.Load() {
		t.Error("the wrapped client failed calls that the stock one completed")
	}
}

// fillLevel gives the operators a priority level, takes all its seats, and has it drop
// requests until it asks for a wait of 16 s. That takes as long.
func fillLevel(t *testing.T, c *cluster.Cluster) (release func()) {
	capacity := scenario.Capacity{Shares: 1, Seats: 3}
	hooked(t, c, "held", func(ctx context.Context, _ *admissionv1.AdmissionRequest) error {
		<-ctx.Done() // after 30 s at most
		return ctx.Err()
	})
	level, err := scenario.NewLevel(t.Context(), clientFor(c.Admin()), cluster.Operators, capacity, flowcontrolv1.LimitResponse{Type: flowcontrolv1.LimitResponseTypeReject})
	must(t, err)
	neighbour := clientFor(unlimited(c.Other()))
	holding, letGo := context.WithCancel(t.Context())
	// More than there are seats, so that one is ready when the server gives up on another.
	holders := scenario.Start(holding, 2*int(capacity.Seats), func(ctx context.Context, _ int) error {
		for scenario.Delay(20*time.Millisecond)(ctx, nil) == nil {
			_ = neighbour.CoreV1().RESTClient().Post().Namespace("held").Resource("configmaps").MaxRetries(0).
				Body(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "held-"}}).Do(ctx)
		}
		return nil
	})
	t.Cleanup(func() { letGo(); holders.Wait() })
	eventually(t, "the level asks for a long wait", func() bool {
		seconds, _ := apierrors.SuggestsClientDelay(neighbour.CoreV1().RESTClient().Get().Resource("nodes").MaxRetries(0).Do(t.Context()).Error())
		return seconds >= 16
	})
	return func() {
		// In so small a level, the clients that come back would reject each other.
		must(t, level.Delete(t.Context()))
		letGo()
	}
}

// A reporter stores one change of its Node's status.
type reporter struct {
	wrapped  bool
	tries    int // in a row, before it waits for 10 s; once and no more if 0
	rejected atomic.Int64
	job      *scenario.Job
}

func (r *reporter) report(ctx context.Context, client kubernetes.Interface, node string) error {
	for {
		var err error
		for range max(r.tries, 1) {
			if _, err = client.CoreV1().Nodes().PatchStatus(ctx, node, []byte(`{"status":{"conditions":[{"type":"KernelDeadlock","status":"True"}]}}`)); err == nil {
				return nil
			}
		}
		if r.tries == 0 || scenario.Delay(10*time.Second)(ctx, nil) != nil {
			return err
		}
	}
}

func TestStatusWritesOutlastAFullLevel(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{})
	nodes := clientFor(c.Admin()).CoreV1().Nodes()
	// The last two have node-problem-detector's loop.
	reporters := []*reporter{{}, {wrapped: true}, {tries: 5}, {tries: 5, wrapped: true}}
	name := func(i int) string { return fmt.Sprint("node-", i) }
	for i := range reporters {
		_, err := nodes.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name(i)}}, metav1.CreateOptions{})
		must(t, err)
	}
	release := fillLevel(t, c)
	for i, r := range reporters {
		cfg := counting(c.Tenant(i), http.StatusTooManyRequests, &r.rejected)
		if r.wrapped {
			cfg = wrap(cfg)
		}
		r.job = scenario.Start(t.Context(), 1, func(ctx context.Context, _ int) error { return r.report(ctx, clientFor(cfg), name(i)) })
	}
	for _, r := range reporters {
		eventually(t, "each is rejected", func() bool { return r.rejected.Load() > 0 })
	}
	// A client that returns the rejection early tries again in this time.
	must(t, scenario.Delay(5*time.Second)(t.Context(), nil))
	release()

	for i, r := range reporters {
		result := r.job.Wait()
		t.Logf("wrapped %v, %d tries in a row: %d rejections, %+v", r.wrapped, r.tries, r.rejected.Load(), result)
		node, err := nodes.Get(t.Context(), name(i), metav1.GetOptions{})
		must(t, err)
		if result.Err != nil || len(node.Status.Conditions) == 0 {
			t.Errorf("%s's status was not stored: %v", name(i), result.Err)
		}
		if r.wrapped && r.rejected.Load() > reporters[i-1].rejected.Load() {
			t.Errorf("%s was rejected %d times, and its stock peer %d", name(i), r.rejected.Load(), reporters[i-1].rejected.Load())
		}
	}
}
