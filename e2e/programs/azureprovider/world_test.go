package main

import (
	"context"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/controllers/nodelifecycle"
	controllersmetrics "k8s.io/component-base/metrics/prometheus/controllers"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cloud-provider-azure/pkg/azclient"
	"sigs.k8s.io/cloud-provider-azure/pkg/azclient/utils"
	"sigs.k8s.io/cloud-provider-azure/pkg/provider"
	azconfig "sigs.k8s.io/cloud-provider-azure/pkg/provider/config"

	"github.com/headway/headway"
	"github.com/headway/headway/azure"
	"github.com/headway/headway/nodeguard"
)

const day = 24 * time.Hour

var (
	kinds     = []string{flexible, uniform, standard}
	transport inProcess
)

func TestMain(m *testing.M) {
	// The provider reaches only the simulator, and finds no credential.
	http.DefaultClient.Transport = &transport
	azclient.DefaultResourceClientTransport.Transport, azclient.DefaultResourceClientTransport.Timeout = &transport, 0
	utils.DefaultTransport.DialContext = func(_ context.Context, _, address string) (net.Conn, error) { panic("a dial to " + address) }
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AZURE_") {
			_ = os.Unsetenv(name)
		}
	}
	utilruntime.ErrorHandlers = nil //nolint:reassign // They keep real time, and sleep.
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A setup is one way to run the provider.
type setup string

const (
	stock      setup = "stock"
	check      setup = "check"       // stock clients, and a guard with the ready-made check
	pacedCheck setup = "paced check" // paced clients, and the same guard
)

// A world runs the real provider and the real lifecycle controller in virtual time.
type world struct {
	*testing.T
	*simulator
	setup setup
	ctx   context.Context
	kube  *fake.Clientset
	// mirror, if set, is the provider's view of the Nodes, and has no deletions. On
	// one, the provider would retry a listing while it holds a mutex that the
	// controller needs, and virtual time stops while a goroutine waits for a mutex.
	mirror  *fake.Clientset
	clients azclient.ClientFactoryConfig
	az      *provider.Cloud
	guard   nodeguard.Guard

	mu      sync.Mutex
	deleted map[string]time.Time
	lastErr map[string]error
	slowest time.Duration // of the controller's calls
}

func eachSetup(t *testing.T, kind string, f func(w *world)) {
	for _, s := range []setup{stock, check, pacedCheck} {
		t.Run(kind+"/"+string(s), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				w := &world{
					T: t, simulator: &simulator{kind: kind}, setup: s, ctx: ctx,
					kube:    fake.NewSimpleClientset(),
					deleted: map[string]time.Time{}, lastErr: map[string]error{},
				}
				transport.Store(w.simulator)
				defer func() {
					cancel()
					w.fail(nil)
					time.Sleep(2 * time.Hour) // Some of the provider's calls ignore the context.
				}()
				f(w)
			})
		})
	}
}

func eachWorld(t *testing.T, f func(w *world)) {
	for _, kind := range kinds {
		eachSetup(t, kind, f)
	}
}

func (w *world) checked() bool { return w.setup == check || w.setup == pacedCheck }

func (w *world) start() {
	w.az = must(provider.NewCloud(w.ctx, nil, must(azconfig.ParseConfig(strings.NewReader(cloudConfig(w.kind)))), false)).(*provider.Cloud)
	pacer := must(headway.New(headway.Policy{}, headway.WithLogger(logr.Discard())))
	signIn(w.az, w.clients, func(options *arm.ClientOptions) {
		if w.setup == pacedCheck {
			azure.Wrap(options, azure.WithPacer(pacer))
		}
	})
	var cloud cloudprovider.Interface = w.az
	if w.checked() {
		w.guard = must(newGuard(w.az))
		cloud = w.guard
	}

	factory := informers.NewSharedInformerFactory(w.kube, 0)
	w.az.KubeClient = w.kube
	if w.mirror == nil {
		w.az.SetInformers(factory)
	} else {
		mirrored := informers.NewSharedInformerFactory(w.mirror, 0)
		w.az.SetInformers(mirrored)
		mirrored.Start(w.ctx.Done())
		mirrored.WaitForCacheSync(w.ctx.Done())
	}
	nodes := factory.Core().V1().Nodes()
	must(nodes.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(obj any) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.deleted[obj.(*v1.Node).Name] = time.Now()
	}}))
	instances, _ := cloud.InstancesV2()
	controller := must(nodelifecycle.NewCloudNodeLifecycleController(nodes, w.kube, spy{cloud, spyInstances{instances, w}}, 5*time.Second, 1))
	factory.Start(w.ctx.Done())
	factory.WaitForCacheSync(w.ctx.Done())
	go controller.Run(w.ctx, controllersmetrics.NewControllerManagerMetrics("test"))
	time.Sleep(time.Second) // Steps of the test fall between passes.
}

// A spy notes what the controller is told, and how long it waits.
type spy struct {
	cloudprovider.Interface
	instances spyInstances
}

func (s spy) InstancesV2() (cloudprovider.InstancesV2, bool) { return s.instances, true }

type spyInstances struct {
	cloudprovider.InstancesV2
	w *world
}

func (s spyInstances) InstanceExists(ctx context.Context, node *v1.Node) (bool, error) {
	return s.note(ctx, node, s.InstancesV2.InstanceExists)
}

func (s spyInstances) InstanceShutdown(ctx context.Context, node *v1.Node) (bool, error) {
	return s.note(ctx, node, s.InstancesV2.InstanceShutdown)
}

func (s spyInstances) note(ctx context.Context, node *v1.Node, ask func(context.Context, *v1.Node) (bool, error)) (bool, error) {
	began := time.Now()
	yes, err := ask(ctx, node)
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	s.w.lastErr[node.Name], s.w.slowest = err, max(s.w.slowest, time.Since(began))
	return yes, err
}

func nodeOf(v *vm, ready bool, age time.Duration) *v1.Node {
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: v.name, UID: types.UID(v.name), CreationTimestamp: metav1.NewTime(time.Now().Add(-age))},
		Spec:       v1.NodeSpec{ProviderID: "azure://" + v.id},
		Status:     nodeStatus(ready),
	}
}

func nodeStatus(ready bool) v1.NodeStatus {
	status := v1.ConditionUnknown
	if ready {
		status = v1.ConditionTrue
	}
	return v1.NodeStatus{Conditions: []v1.NodeCondition{{Type: v1.NodeReady, Status: status, LastTransitionTime: metav1.Now()}}}
}

// old makes a VM whose Node has been Ready for a day.
func (w *world) old(pool string, i int) *vm { return w.register(w.add(pool, i), true, day) }

// join makes a VM whose Node is new, and not yet Ready.
func (w *world) join(pool string, i int) *vm { return w.register(w.add(pool, i), false, 0) }

func (w *world) register(v *vm, ready bool, age time.Duration) *vm {
	if w.mirror != nil {
		must(w.mirror.CoreV1().Nodes().Create(w.ctx, nodeOf(v, ready, age), metav1.CreateOptions{}))
	}
	must(w.kube.CoreV1().Nodes().Create(w.ctx, nodeOf(v, ready, age), metav1.CreateOptions{}))
	return v
}

func (w *world) setReady(ready bool, vms ...*vm) {
	for _, v := range vms {
		if node, err := w.kube.CoreV1().Nodes().Get(w.ctx, v.name, metav1.GetOptions{}); err == nil {
			node.Status = nodeStatus(ready)
			must(w.kube.CoreV1().Nodes().UpdateStatus(w.ctx, node, metav1.UpdateOptions{}))
		}
	}
}

func (w *world) destroy(vms ...*vm) {
	for _, v := range vms {
		w.remove(v)
	}
	w.setReady(false, vms...)
}

// startWarm starts, and fills the provider's cache as the Nodes' first minute would have.
func (w *world) startWarm(vms ...*vm) {
	w.start()
	w.setReady(false, vms...)
	time.Sleep(10 * time.Second)
	w.setReady(true, vms...)
	time.Sleep(10 * time.Second)
}

// readRoutes stands in for the route controller.
func (w *world) readRoutes(every time.Duration) {
	go func() {
		for time.Sleep(every); w.ctx.Err() == nil; time.Sleep(every) {
			_, _ = w.az.NetworkClientFactory.GetRouteTableClient().Get(w.ctx, "rg", "rt")
		}
	}()
}

// fate returns whether a VM's Node was deleted, and the controller's last error for it.
func (w *world) fate(v *vm) (deleted bool, lastErr error) {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	_, deleted = w.deleted[v.name]
	return deleted, w.lastErr[v.name]
}

// wantKept wants a live Node kept under the guard. stockLoses says whether the
// scenario must delete it without one.
func (w *world) wantKept(v *vm, stockLoses bool) {
	w.Helper()
	if deleted, err := w.fate(v); deleted != (w.setup == stock && stockLoses) {
		w.Errorf("live Node %s: deleted is %v; the last error was %v", v.name, deleted, err)
	}
}

// wantDeleted waits for dead Nodes to go.
func (w *world) wantDeleted(within time.Duration, vms ...*vm) {
	w.Helper()
	start := time.Now()
	for _, v := range vms {
		for deleted, err := w.fate(v); !deleted; deleted, err = w.fate(v) {
			if time.Since(start) >= within {
				w.Fatalf("dead Node %s is still there after %v: %v", v.name, within, err)
			}
			time.Sleep(time.Second)
		}
	}
	w.Logf("deleted after %v", time.Since(start))
}

func (w *world) wantTainted(v *vm) {
	w.Helper()
	if node, err := w.kube.CoreV1().Nodes().Get(w.ctx, v.name, metav1.GetOptions{}); err != nil || !tainted(node) {
		_, lastErr := w.fate(v)
		w.Errorf("stopped VM %s has no Node with the shutdown taint: %v; the last error was %v", v.name, err, lastErr)
	}
}

func tainted(node *v1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.MatchTaint(nodelifecycle.ShutdownTaint) })
}
