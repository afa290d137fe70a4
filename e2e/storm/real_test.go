package storm

import (
	"context"
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
)

var (
	realOutage   = flag.Duration("outage", 20*time.Second, "how long the real server is slow, in whole periods of 10s")
	realResource = flag.String("resource", "nodes", "whose status the clients of the real server report: nodes or pods")
)

// An apiserver is a real one with the model's seats, which a webhook slows down.
type apiserver struct {
	slowdown
	cluster *cluster.Cluster
}

func (a *apiserver) config() *rest.Config { return a.cluster.User() }

func startAPIServer(t *testing.T, s storm) *apiserver {
	a := &apiserver{cluster: cluster.New(t, cluster.Options{
		Small: true, Flags: []string{fmt.Sprint("--max-mutating-requests-inflight=", s.clients/clientsPerSeat)},
	})}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	admin, err := kubernetes.NewForConfig(a.cluster.Admin())
	must(err)
	const namespace = corev1.NamespaceNodeLease
	for i := range s.clients {
		meta := metav1.ObjectMeta{Name: clientName(i)}
		_, err = admin.CoordinationV1().Leases(namespace).Create(t.Context(), &coordinationv1.Lease{ObjectMeta: meta}, metav1.CreateOptions{})
		must(err)
		if s.resource == "nodes" {
			_, err = admin.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: meta}, metav1.CreateOptions{})
		} else {
			pod := &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "none", Image: "none"}}}}
			_, err = admin.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{})
		}
		must(err)
	}
	// A namespace selector lets every Node through.
	hook, err := scenario.StartWebhook(t.Context(), admin, namespace, "*/*", func(ctx context.Context, _ *admissionv1.AdmissionRequest) error {
		sleep(ctx, a.delay())
		return ctx.Err()
	})
	must(err)
	t.Cleanup(func() { must(hook.Close()) })
	return a
}

func TestModelAgreesWithARealServer(t *testing.T) {
	stock := storm{clients: 100, resource: *realResource, before: period, outage: *realOutage, after: max(period, *realOutage/2)}
	paced := stock
	paced.paced = true
	storms := []storm{stock, paced}

	// Real time is dear, so the fleets run side by side, on a server each.
	servers := []server{startAPIServer(t, stock), startAPIServer(t, paced)}
	results := make([]result, len(storms))
	var runs sync.WaitGroup
	for i, s := range storms {
		runs.Go(func() { results[i] = s.run(t.Context(), t, servers[i]) })
	}
	runs.Wait()

	for i, s := range storms {
		got, want := results[i], s.simulate(t)
		t.Logf(" real, %d clients, %v: %v", s.clients, s, got)
		// Only the outage counts: on a loaded machine even the healthy server rejects.
		if !within(got.rejectedInOutage, want.rejectedInOutage, 0.25) {
			t.Errorf("%v: the model is off in rejections", s)
		}
		if !within(got.renewals+got.reports, want.renewals+want.reports, 0.35) {
			t.Errorf("%v: the model is off in writes stored", s)
		}
	}
	// So short an outage ends before the back-off has grown to its full length.
	if 10*results[1].rejectedInOutage > 9*results[0].rejectedInOutage {
		t.Error("the paced fleet had more than 90% of the stock fleet's rejections")
	}
}

func BenchmarkModelAgainstARealServer(b *testing.B) {
	rerun(b, "TestModelAgreesWithARealServer", "-outage", "60s")
}
