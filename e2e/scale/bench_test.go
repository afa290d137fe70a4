package scale

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsinformers "k8s.io/client-go/informers/apps/v1"
	"k8s.io/client-go/kubernetes"
)

// BenchmarkCachedRead alternates a live GET by the stock client with a batch of
// cached reads. The target for speedup is at least 100.
func BenchmarkCachedRead(b *testing.B) {
	const batch = 1000
	e := start(b)
	o := e.object(b, deployment, e.namespace(b), "web", 3)
	stock := e.stock(b, e.user()).Scales(o.key.Namespace)
	get := func() {
		_, err := stock.Get(b.Context(), o.resource.GroupResource(), o.key.Name, metav1.GetOptions{})
		must(b, err)
	}
	get() // discovery
	c := deployment.client(b, e.user(), o.key.Namespace, "own")

	var live, cached time.Duration
	for ctx := b.Context(); b.Loop(); {
		start := time.Now()
		get()
		live += time.Since(start)
		start = time.Now()
		for range batch {
			if n, err := c.Replicas(ctx, o.key); n != 3 {
				b.Fatal(n, err)
			}
		}
		cached += time.Since(start)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(live)/float64(b.N), "ns/live")
	b.ReportMetric(float64(cached)/float64(b.N*batch), "ns/cached")
	b.ReportMetric(float64(live)*batch/float64(cached), "speedup")
}

// BenchmarkInformerMemory compares the heap that a Client and a stock typed
// informer keep for the same Deployments.
func BenchmarkInformerMemory(b *testing.B) {
	const objects = 1000
	e := start(b)
	ns := e.namespace(b)
	for i := range objects {
		e.object(b, deployment, ns, fmt.Sprint("web-", i), 3)
	}
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	var ours, stock float64
	for b.Loop() {
		before := heap()
		deployment.client(b, e.user(), ns, "own")
		between := heap()
		informer := appsinformers.NewDeploymentInformer(kubernetes.NewForConfigOrDie(e.user()), ns, 0, nil)
		go informer.RunWithContext(b.Context())
		eventually(b, "the informer syncs", informer.HasSynced)
		ours, stock = ours+between-before, stock+heap()-between
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours/float64(b.N*objects), "B/object")
	b.ReportMetric(stock/float64(b.N*objects), "stock-B/object")
	b.ReportMetric(stock/ours, "saving")
}
