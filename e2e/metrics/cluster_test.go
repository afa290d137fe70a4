package metrics

import (
	"context"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/yaml"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/kube"
	"github.com/headway/headway/metrics"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lastHeader keeps the headers of the latest response.
type lastHeader struct {
	next   http.RoundTripper
	header http.Header
}

func (l *lastHeader) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := l.next.RoundTrip(req)
	if err == nil {
		l.header = resp.Header
	}
	return resp, err
}

func TestFlowSchemaGivesTheLeaseLeaderElectionPriority(t *testing.T) {
	c, ctx := cluster.New(t, cluster.Options{}), t.Context()
	flowControl := kubernetes.NewForConfigOrDie(c.Admin()).FlowcontrolV1()
	cfg, err := c.ServiceAccount(ctx, "default", "my-operator")
	must(t, err)
	last := &lastHeader{}
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { last.next = next; return last })
	client := kubernetes.NewForConfigOrDie(kube.Wrap(cfg))
	leases := client.CoordinationV1().Leases("default")
	wantLevel := func(what, name string, err error) {
		t.Helper()
		must(t, err)
		level, err := flowControl.PriorityLevelConfigurations().Get(ctx, name, metav1.GetOptions{})
		must(t, err)
		if got := last.header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID); got != string(level.UID) {
			t.Errorf("%s had priority level %q, want %s (%s)", what, got, name, level.UID)
		}
	}

	lease, err := leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "leader"}}, metav1.CreateOptions{})
	wantLevel("without the FlowSchema, the lease", "workload-low", err)

	file, err := os.ReadFile("../../deploy/components/flowschema/flowschema.yaml")
	must(t, err)
	schema := &flowcontrolv1.FlowSchema{}
	must(t, yaml.UnmarshalStrict(file, schema))
	schema, err = flowControl.FlowSchemas().Create(ctx, schema, metav1.CreateOptions{})
	must(t, err)
	must(t, wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := leases.Get(ctx, "leader", metav1.GetOptions{})
		return last.header.Get(flowcontrolv1.ResponseHeaderMatchedFlowSchemaUID) == string(schema.UID), err
	}))

	wantLevel("get", "leader-election", nil)
	_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	wantLevel("update", "leader-election", err)
	_, err = leases.Patch(ctx, "leader", types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
	wantLevel("patch", "leader-election", err)
	_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "second"}}, metav1.CreateOptions{})
	wantLevel("create", "leader-election", err)
	_, err = client.CoreV1().ConfigMaps("default").List(ctx, metav1.ListOptions{})
	wantLevel("other work", "workload-low", err)
}

func TestRegistersWithControllerRuntime(t *testing.T) {
	pacer, err := headway.New(headway.Policy{})
	must(t, err)
	t.Cleanup(func() { ctrlmetrics.Registry.Unregister(metrics.NewCollector(pacer)) })
	ctrlmetrics.Registry.MustRegister(metrics.NewCollector(pacer))

	lease := headway.Request{Host: "a", Verb: "update", Resource: "leases", Class: headway.Critical, Role: headway.Leader}
	must(t, pacer.Do(t.Context(), lease, func(headway.Attempt) headway.Answer { return headway.Answer{} }))
	if got := leasesSeen(t, ctrlmetrics.Registry); got != 1 {
		t.Errorf("controller-runtime's registry has %d lease requests, want 1", got)
	}
}

func leasesSeen(t *testing.T, registry prometheus.Gatherer) uint64 {
	t.Helper()
	families, err := registry.Gather()
	must(t, err)
	for _, f := range families {
		if f.GetName() == "headway_lease_latency_seconds" {
			return f.GetMetric()[0].GetHistogram().GetSampleCount()
		}
	}
	return 0
}
