package cache

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// BenchmarkGetGrowth reads keys in random order from a small and a
// large cache, in alternating batches. The target for growth is at most 3.
// Reading all keys adds the misses of the CPU's caches to the cost of the lookup.
func BenchmarkGetGrowth(b *testing.B) {
	b.Run("1000 keys", func(b *testing.B) { benchmarkGrowth(b, 1000) })
	b.Run("all keys", func(b *testing.B) { benchmarkGrowth(b, 100_000) })
}

func benchmarkGrowth(b *testing.B, distinct int) {
	const batch = 100_000
	reader := func(size int) func() time.Duration {
		entries := make(map[string]int, size)
		keys := make([]string, size)
		for i, n := range rand.Perm(size) {
			keys[i] = fmt.Sprintf("vm-%06d", n)
		}
		for n := range size {
			entries[fmt.Sprintf("vm-%06d", n)] = n
		}
		c, err := New(func(context.Context) (map[string]int, error) { return entries, nil }, Options{TTL: time.Hour})
		if err == nil {
			err = c.Refresh(b.Context())
		}
		if err != nil {
			b.Fatal(err)
		}
		keys = keys[:min(size, distinct)]
		return func() time.Duration {
			ctx, start := b.Context(), time.Now()
			for i := range batch {
				if res, err := c.Get(ctx, keys[i%len(keys)]); res.State != Found {
					b.Fatal(res.State, err)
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
