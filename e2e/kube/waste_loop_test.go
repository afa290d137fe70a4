package kube_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/kube"
)

// A keeper is a controller with one worker, which keeps data.key of each ConfigMap
// in its namespace at the value that it wants.
type keeper struct {
	// revisions counts its writes to the ConfigMap "hot", and others those to the rest.
	revisions, others atomic.Int64
	stop              func()
}

func startKeeper(tb testing.TB, cfg *rest.Config, ns, name string, want func() string) *keeper {
	cfg = rest.CopyConfig(cfg)
	cfg.UserAgent = name
	client := clientFor(cfg)
	ctx, cancel := context.WithCancel(tb.Context())
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace(ns))
	maps := factory.Core().V1().ConfigMaps()
	enqueue := func(object any) { queue.Add(object.(*corev1.ConfigMap).Name) }
	if _, err := maps.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) }}); err != nil {
		tb.Fatal(err)
	}
	factory.Start(ctx.Done())

	k := &keeper{}
	reconcile := func(name string) error {
		object, err := maps.Lister().ConfigMaps(ns).Get(name)
		value, count := "done", &k.others
		if name == "hot" {
			value, count = want(), &k.revisions
		}
		if err != nil || object.Data["key"] == value {
			return err
		}
		object = object.DeepCopy()
		object.Data = map[string]string{"key": value}
		if _, err = client.CoreV1().ConfigMaps(ns).Update(ctx, object, metav1.UpdateOptions{}); err == nil {
			count.Add(1)
		}
		return err
	}
	var worker sync.WaitGroup
	worker.Go(func() {
		for name, over := queue.Get(); !over; name, over = queue.Get() {
			if reconcile(name) != nil {
				queue.AddRateLimited(name)
			}
			queue.Done(name)
		}
	})
	k.stop = func() { cancel(); queue.ShutDown(); worker.Wait(); factory.Shutdown() }
	tb.Cleanup(k.stop)
	return k
}

func now() string { return time.Now().Format(time.RFC3339Nano) }

func createHot(tb testing.TB, c *cluster.Cluster, ns string) {
	data := map[string]string{"key": ""} // The server tracks no field managers for an object that was created empty.
	if _, err := clientFor(c.Admin()).CoreV1().ConfigMaps(ns).Create(tb.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "hot"}, Data: data}, metav1.CreateOptions{}); err != nil {
		tb.Fatal(err)
	}
}

// hotLoops are the two common ones. Each call of config is for another process.
var hotLoops = map[string]func(tb testing.TB, config func() *rest.Config, ns string) []*keeper{
	"loop": func(tb testing.TB, config func() *rest.Config, ns string) []*keeper {
		return []*keeper{startKeeper(tb, config(), ns, "left", now)}
	},
	"fight": func(tb testing.TB, config func() *rest.Config, ns string) []*keeper {
		return []*keeper{
			startKeeper(tb, config(), ns, "left", func() string { return "black" }),
			startKeeper(tb, config(), ns, "right", func() string { return "white" }),
		}
	},
}

func revisions(keepers []*keeper) (n int64) {
	for _, k := range keepers {
		n += k.revisions.Load()
	}
	return n
}

// A wrapped loop may have a burst, and then no more than a stock client's five a
// second. On a slow machine it has fewer, so the bound holds there too.
func TestHotLoopIsNamedAndCalmed(t *testing.T) {
	c := server(t)
	for name, start := range hotLoops {
		for format, qps := range map[string]float32{runtime.ContentTypeJSON: 0, runtime.ContentTypeProtobuf: -1} {
			t.Run(fmt.Sprint(name, " in ", format), func(t *testing.T) {
				ns := namespace(t, c, 0)
				createHot(t, c, ns)
				var pacers []*headway.Pacer
				keepers := start(t, func() *rest.Config {
					cfg := c.User()
					cfg.QPS, cfg.ContentType = qps, format
					pacers = append(pacers, newPacer(t, headway.Policy{}))
					return kube.Wrap(cfg, kube.WithPacer(pacers[len(pacers)-1]))
				}, ns)
				finder := -1
				eventually(t, "the loop is found", func() bool {
					finder = slices.IndexFunc(pacers, func(p *headway.Pacer) bool { return len(p.Stats().Loops) > 0 })
					return finder >= 0
				})

				began, before := time.Now(), revisions(keepers)
				eventually(t, "it goes on", func() bool { return revisions(keepers) >= before+int64(8*len(keepers)) })
				if n, took := revisions(keepers)-before, time.Since(began); float64(n) > float64(len(keepers))*(5*took.Seconds()+4) {
					t.Errorf("%d more revisions in %v", n, took)
				}
				loop := pacers[finder].Stats().Loops[0]
				var others []string
				if name == "fight" {
					others = []string{[]string{"right", "left"}[finder]}
				}
				if loop.Object != ns+"/hot" || !slices.Equal(loop.Fields, []string{"data.key"}) || !slices.Equal(loop.OtherManagers, others) ||
					!strings.Contains(loop.CallSite, "waste_loop_test.go:") {
					t.Errorf("got %+v", loop)
				}
			})
		}
	}
}
