package harm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

// A program that never set a QPS sends five requests a second, and depends on that
// without knowing. In each test a client with no limiter shows what it is spared.

// verifier takes eight requests a second, one at a time. It fails one that has waited
// for 10 s, which is a webhook's default timeout.
func verifier() scenario.Handler {
	const each, timeout = 125 * time.Millisecond, 10 * time.Second
	var mu sync.Mutex
	var free time.Time
	return func(ctx context.Context, req *admissionv1.AdmissionRequest) error {
		mu.Lock()
		wait := max(time.Until(free), 0) + each
		free = time.Now().Add(wait)
		mu.Unlock()
		if err := scenario.Delay(min(wait, timeout))(ctx, req); err != nil || wait <= timeout {
			return err
		}
		return apierrors.NewInternalError(errors.New("the verifier timed out"))
	}
}

func TestUnsetQPSSparesASlowWebhook(t *testing.T) {
	t.Parallel()
	const creates = 160 // twice what the verifier does within its timeout
	c := cluster.New(t, cluster.Roomy())
	jobs := map[string]*scenario.Job{}
	configs := map[string]*rest.Config{"stock": c.Tenant(0), "wrapped": kube.Wrap(c.Tenant(1)), "unlimited": unlimited(c.Tenant(2))}
	for name := range configs {
		hooked(t, c, name, verifier())
	}
	for name, cfg := range configs {
		jobs[name] = scenario.Start(t.Context(), creates, scenario.Creates(clientFor(cfg), name))
	}
	for name, job := range jobs {
		result := job.Wait()
		t.Logf("%s: %+v", name, result)
		if wantFailures := name == "unlimited"; wantFailures != (result.Failed > 0) {
			t.Errorf("%d of the %s client's %d creates failed", result.Failed, name, creates)
		}
	}
}

const listNamespace = "large"

// list leaves the answer compressed, so that the server's core is all that it is short of.
func list(ctx context.Context, client kubernetes.Interface) error {
	_, err := client.CoreV1().RESTClient().Get().Namespace(listNamespace).Resource("configmaps").SetHeader("Accept-Encoding", "gzip").DoRaw(ctx)
	return err
}

// fill adds objects until the quickest of a few lists takes that long.
func fill(t *testing.T, admin kubernetes.Interface, length time.Duration) {
	must(t, scenario.Seed(t.Context(), admin, listNamespace, 0))
	for quickest := time.Duration(0); quickest < length; {
		data := map[string]string{}
		for i := range 10_000 {
			data[fmt.Sprint(i)] = rand.Text()
		}
		_, err := admin.CoreV1().ConfigMaps(listNamespace).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "large-"}, Data: data}, metav1.CreateOptions{})
		must(t, err)
		quickest = time.Hour
		for i := 0; i < 5 && quickest >= length; i++ {
			start := time.Now()
			must(t, list(t.Context(), admin))
			quickest = min(quickest, time.Since(start))
		}
	}
}

// It is not parallel: it needs a core, and the speed of that core must hold.
func TestUnsetQPSKeepsTheLeaseUnderHeavyLists(t *testing.T) {
	const lists = 80 // of 130 ms, which is twice the renew deadline
	timings := scenario.Timings{Lease: 6 * time.Second, Renew: 5 * time.Second, Retry: 500 * time.Millisecond}
	c := cluster.New(t, cluster.Options{Cores: 1})
	// With a default level's 49 seats, it would take five times the lists to fill the queues.
	_, err := scenario.NewLevel(t.Context(), clientFor(c.Admin()), cluster.Operators, scenario.Capacity{Shares: 5, Seats: 12}, scenario.Queueing())
	must(t, err)
	fill(t, clientFor(c.Admin()), 130*time.Millisecond)
	run := func(name string, cfg *rest.Config) (works bool, worstRenewal time.Duration) {
		leader, err := scenario.Elect(t.Context(), clientFor(cfg), metav1.NamespaceDefault, timings)
		must(t, err)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		client := clientFor(cfg)
		job := scenario.Start(ctx, lists, func(ctx context.Context, _ int) error { return list(ctx, client) })
		select {
		case <-job.Done():
		case <-leader.Lost():
			stop()
		}
		result, leadership := job.Wait(), leader.Stop()
		t.Logf("%s: %+v, %+v", name, result, leadership)
		return leadership.Kept && result.Failed == 0, leadership.WorstRenewal
	}
	// Five lists a second take most of the core. If the machine slows by a third, any client
	// may lose its lease, so a loss counts only if it repeats beside a stock client at ease.
	for round := range 2 {
		stock, worstRenewal := run("stock", c.Tenant(0))
		if wrapped, _ := run("wrapped", kube.Wrap(c.Tenant(2+round))); wrapped {
			if kept, _ := run("unlimited", unlimited(c.Tenant(1))); kept {
				t.Skip("a client with no limiter kept its lease, so the machine has become quicker since the lists were timed")
			}
			return
		}
		if !stock || worstRenewal > timings.Renew/2 {
			t.Skip("the stock client lost its lease or came close, so this machine is too busy to compare")
		}
	}
	t.Error("the wrapped client lost its lease or failed a list, twice")
}
