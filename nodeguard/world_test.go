package nodeguard_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/controllers/nodelifecycle"
	controllersmetrics "k8s.io/component-base/metrics/prometheus/controllers"
	"k8s.io/klog/v2"

	"github.com/headway/headway"
	"github.com/headway/headway/httpclient"
	"github.com/headway/headway/internal/testing/faultycloud"
	"github.com/headway/headway/nodeguard"
)

// pass is the lifecycle controller's default period.
const pass = 5 * time.Second

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// A provider answers from a function, through InstancesV2 or the older Instances.
type provider struct {
	cloudprovider.Interface
	older bool
	has   func(ctx context.Context, name string) (bool, error)
	calls atomic.Int64
}

func (p *provider) ProviderName() string { return "test" }

func (p *provider) Instances() (cloudprovider.Instances, bool) {
	if !p.older {
		return nil, false
	}
	return instances{p: p}, true
}

func (p *provider) InstancesV2() (cloudprovider.InstancesV2, bool) {
	if p.older {
		return nil, false
	}
	return instances{p: p}, true
}

type instances struct {
	cloudprovider.Instances
	cloudprovider.InstancesV2
	p *provider
}

func (i instances) InstanceExists(ctx context.Context, node *v1.Node) (bool, error) {
	return i.InstanceExistsByProviderID(ctx, node.Name)
}

func (i instances) InstanceExistsByProviderID(ctx context.Context, id string) (bool, error) {
	i.p.calls.Add(1)
	return i.p.has(ctx, strings.TrimPrefix(id, "test://"))
}

func (i instances) InstanceID(ctx context.Context, name types.NodeName) (string, error) {
	exists, err := i.InstanceExistsByProviderID(ctx, string(name))
	if err == nil && !exists {
		return "", cloudprovider.InstanceNotFound
	}
	return string(name), err
}

func (instances) InstanceShutdown(context.Context, *v1.Node) (bool, error) { return false, nil }
func (instances) InstanceShutdownByProviderID(context.Context, string) (bool, error) {
	return false, nil
}

// A setup is one way to run the provider.
type setup struct {
	name                           string
	unguarded, older, noProviderID bool
}

var guarded = []setup{
	{name: "InstancesV2"},
	{name: "Instances", older: true},
	{name: "Instances by name", older: true, noProviderID: true},
}

// A world runs the real lifecycle controller in virtual time, over the faulty
// client. Every Node is NotReady, so the controller asks about each on every pass.
type world struct {
	*testing.T
	setup
	api      faultycloud.API
	client   *faultycloud.Client
	provider *provider
	guard    nodeguard.Guard
	nodes    cache.Indexer
	start    func()

	mu      sync.Mutex
	deleted []string
}

func eachWorld(t *testing.T, setups []setup, f func(w *world)) {
	for _, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { f(newWorld(t, s)) })
		})
	}
}

func newWorld(t *testing.T, s setup) *world {
	w := &world{T: t, setup: s}
	pacer := newPacer(t)
	w.client = &faultycloud.Client{
		HTTP: &http.Client{Transport: httpclient.Wrap(&w.api, httpclient.WithPacer(pacer))},
		URL:  "http://cloud.example", TTL: 20 * time.Second,
	}
	w.provider = &provider{older: s.older, has: func(ctx context.Context, name string) (bool, error) {
		return w.client.Has(ctx, name), nil
	}}
	kube := fake.NewSimpleClientset() //nolint:staticcheck // It stores nothing, so it needs no field management.
	factory := informers.NewSharedInformerFactory(kube, 0)
	w.nodes = factory.Core().V1().Nodes().Informer().GetIndexer()
	kube.PrependReactor("*", "*", func(action k8stesting.Action) (bool, runtime.Object, error) {
		if del, ok := action.(k8stesting.DeleteActionImpl); ok {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.deleted = append(w.deleted, del.Name)
			return true, nil, w.nodes.Delete(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: del.Name}})
		}
		return true, &v1.Event{}, nil
	})

	var cloud cloudprovider.Interface = w.provider
	if s.unguarded {
		w.client.HTTP.Transport = &w.api
	} else {
		w.guard = wrap(t, w.provider, nodeguard.Options{Check: func(ctx context.Context, node *v1.Node) (bool, error) {
			return w.client.Exists(ctx, "/vms/"+node.Name)
		}})
		w.guard.SetInformers(factory)
		cloud = w.guard
	}
	controller, err := faultycloud.NewController[nodelifecycle.CloudNodeLifecycleController](
		nodelifecycle.NewCloudNodeLifecycleController, factory.Core().V1().Nodes(), kube, cloud, pass)
	if err != nil {
		t.Fatal(err)
	}
	w.start = sync.OnceFunc(func() {
		go controller.Run(t.Context(), controllersmetrics.NewControllerManagerMetrics("test"))
		// The provider's other work goes on, and succeeds whatever the listings do.
		go func() {
			for t.Context().Err() == nil {
				_, _ = w.client.Exists(t.Context(), "/status")
				select {
				case <-time.After(17 * time.Second):
				case <-t.Context().Done():
				}
			}
		}()
		time.Sleep(time.Second) // Steps of the test fall between passes.
	})
	return w
}

func newPacer(t *testing.T) *headway.Pacer {
	pacer, err := headway.New(headway.Policy{}, headway.WithLogger(logr.Discard()))
	if err != nil {
		t.Fatal(err)
	}
	return pacer
}

func wrap(t *testing.T, p cloudprovider.Interface, opts nodeguard.Options) nodeguard.Guard {
	t.Helper()
	guard, err := nodeguard.Wrap(p, opts)
	if err != nil {
		t.Fatal(err)
	}
	return guard
}

func newNode(name string, age time.Duration) *v1.Node {
	born := metav1.NewTime(time.Now().Add(-age))
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name + born.String()), CreationTimestamp: born},
		Spec:       v1.NodeSpec{ProviderID: "test://" + name},
	}
}

// add makes n VMs with their Nodes, and returns the names.
func (w *world) add(prefix string, n int, age time.Duration) (names []string) {
	for i := range n {
		node := newNode(fmt.Sprintf("%s-%03d", prefix, i), age)
		if w.noProviderID {
			node.Spec.ProviderID = ""
		}
		w.api.Add(node.Name)
		if err := w.nodes.Add(node); err != nil {
			w.Fatal(err)
		}
		names = append(names, node.Name)
	}
	return names
}

// run lets time pass, and returns the Nodes deleted so far.
func (w *world) run(d time.Duration) []string {
	w.start()
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(slices.Values(w.deleted))
}

func (w *world) wantDeletedAfter(d time.Duration, want ...string) {
	w.Helper()
	if got := w.run(d); !slices.Equal(got, want) {
		w.Fatalf("after %v more, %d Nodes are deleted, want %d: the first are %q", d, len(got), len(want), got[:min(len(got), 5)])
	}
}
