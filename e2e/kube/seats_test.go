package kube_test

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

func TestOpenWatchesTakeNoSeat(t *testing.T) {
	c := server(t)
	ns, pacer := namespace(t, c, 0), newPacer(t, headway.Policy{MaxLimit: 4})
	client := clientFor(kube.Wrap(c.User(), kube.WithPacer(pacer)))

	watches := make([]watch.Interface, 300)
	must(t, scenario.Start(t.Context(), len(watches), func(ctx context.Context, i int) (err error) {
		watches[i], err = client.CoreV1().ConfigMaps(ns).Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
		return err
	}).Wait().Err)
	if lane := mainLane(pacer); lane.InFlight != 0 {
		t.Errorf("%d open watches hold %d seats", len(watches), lane.InFlight)
	}
	must(t, scenario.Creates(client, ns)(t.Context(), 0))
	for i, w := range watches {
		if event := <-w.ResultChan(); event.Type != watch.Added {
			t.Errorf("watch %d got %+v, want the new object", i, event)
		}
		w.Stop()
	}
}

func TestTimeoutSparesTheQueue(t *testing.T) {
	t.Parallel()
	const n, timeout = 80, 5 * time.Second // the last waits 8 s
	for name, setBefore := range map[string]bool{"set before Wrap": true, "set after Wrap": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := server(t)
			cfg := c.User()
			cfg.QPS, cfg.Burst = 10, 1
			if setBefore {
				cfg.Timeout = timeout
			}
			if cfg = kube.Wrap(cfg); !setBefore {
				cfg.Timeout = timeout
			}
			result := scenario.Start(t.Context(), n, scenario.Creates(clientFor(cfg), namespace(t, c, 0))).Wait()
			if result.Failed > 0 {
				t.Errorf("got %+v, want no failure", result)
			}
			// A Timeout that Wrap never saw runs in the queue, so those calls go early.
			if setBefore && result.Elapsed < timeout {
				t.Errorf("got %+v, want a job longer than %v", result, timeout)
			}
		})
	}
}

// guardedPod makes a Pod whose budget allows no eviction, and returns an eviction of it.
func guardedPod(t *testing.T, admin kubernetes.Interface, ns string) *policyv1.Eviction {
	ctx := t.Context()
	meta := metav1.ObjectMeta{Namespace: ns, Name: "guarded", Labels: map[string]string{"app": "guarded"}}
	pod, err := admin.CoreV1().Pods(ns).Create(ctx, &corev1.Pod{
		ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}, metav1.CreateOptions{})
	must(t, err)
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	_, err = admin.CoreV1().Pods(ns).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	must(t, err)

	one := intstr.FromInt32(1)
	budget, err := admin.PolicyV1().PodDisruptionBudgets(ns).Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{MinAvailable: &one, Selector: &metav1.LabelSelector{MatchLabels: meta.Labels}},
	}, metav1.CreateOptions{})
	must(t, err)
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, CurrentHealthy: 1, DesiredHealthy: 1, ExpectedPods: 1}
	_, err = admin.PolicyV1().PodDisruptionBudgets(ns).UpdateStatus(ctx, budget, metav1.UpdateOptions{})
	must(t, err)
	return &policyv1.Eviction{ObjectMeta: meta}
}

func TestBlockedEvictionLeavesTheLimit(t *testing.T) {
	t.Parallel()
	const n = 60
	c := server(t)
	ns, pacer := namespace(t, c, 0), newPacer(t, headway.Policy{})
	eviction := guardedPod(t, clientFor(c.Admin()), ns)
	client := clientFor(kube.Wrap(c.User(), kube.WithPacer(pacer)))
	must(t, getNamespace(t.Context(), client))
	before := mainLane(pacer).Limit

	result := scenario.Start(t.Context(), n, func(ctx context.Context, _ int) error {
		return client.CoreV1().Pods(ns).EvictV1(ctx, eviction.DeepCopy())
	}).Wait()
	if result.Failed != n || !apierrors.IsTooManyRequests(result.Err) || !apierrors.HasStatusCause(result.Err, policyv1.DisruptionBudgetCause) {
		t.Fatalf("got %+v, want every eviction blocked by the budget", result)
	}
	counts := pacer.Stats().Operations["create pods/eviction"]
	if after := mainLane(pacer).Limit; after < before || counts.Sent != n || counts.Rejected+counts.Pauses > 0 {
		t.Errorf("the limit went from %d to %d, with %+v", before, after, counts)
	}
}
