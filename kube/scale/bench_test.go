package scale

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// BenchmarkReplicasGrowth reads every object in random order from a small and a
// large Client, in alternating batches. The target for growth is at most 3.
func BenchmarkReplicasGrowth(b *testing.B) {
	const batch = 100_000
	key := func(n int) types.NamespacedName {
		return types.NamespacedName{Namespace: "default", Name: fmt.Sprintf("web-%06d", n)}
	}
	reader := func(size int) func() time.Duration {
		v := testView()
		c := &Client{view: v, source: &watcher{view: v, listed: true, openedAt: time.Now().Add(-settleTime)}}
		keys := make([]types.NamespacedName, size)
		for i, n := range rand.Perm(size) {
			keys[i] = key(n)
		}
		for n := range size {
			v.observe(key(n), count{strconv.Itoa(n + 1), 3, true})
		}
		return func() time.Duration {
			ctx, start := b.Context(), time.Now()
			for i := range batch {
				if n, err := c.Replicas(ctx, keys[i%size]); n != 3 {
					b.Fatal(n, err)
				}
			}
			return time.Since(start)
		}
	}
	readSmall, readLarge := reader(1000), reader(100_000)
	var small, large time.Duration
	for b.Loop() {
		small += readSmall()
		large += readLarge()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(small)/float64(b.N*batch), "ns/read-1k")
	b.ReportMetric(float64(large)/float64(b.N*batch), "ns/read-100k")
	b.ReportMetric(float64(large)/float64(small), "growth")
}
