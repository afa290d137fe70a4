package scale

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// BenchmarkReplicasGrowth reads keys in random order from a small and a
// large Client, in alternating batches. The target for growth is at most 3.
// Reading all keys adds the misses of the CPU's caches to the cost of the lookup.
func BenchmarkReplicasGrowth(b *testing.B) {
	b.Run("1000 keys", func(b *testing.B) { benchmarkGrowth(b, 1000) })
	b.Run("all keys", func(b *testing.B) { benchmarkGrowth(b, 100_000) })
}

func benchmarkGrowth(b *testing.B, distinct int) {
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
			v.observe(key(n), count{version: strconv.Itoa(n + 1), replicas: 3, known: true})
		}
		keys = keys[:min(size, distinct)]
		return func() time.Duration {
			ctx, start := b.Context(), time.Now()
			for i := range batch {
				if n, err := c.Replicas(ctx, keys[i%len(keys)]); n != 3 {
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
