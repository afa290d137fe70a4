package headway_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/headway/headway"
)

func BenchmarkUncontended(b *testing.B) {
	p := quietPacer(b, headway.Policy{})
	b.ReportAllocs()
	for b.Loop() {
		if err := p.Do(b.Context(), aGet, func(headway.Attempt) headway.Answer { return headway.Answer{} }); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkAdmission compares the cost of a request with 100,000 waiting and with
// 1,000, and measures the heap that a waiter adds to its goroutine.
func BenchmarkAdmission(b *testing.B) {
	var few, many time.Duration
	var heap float64
	for b.Loop() {
		perRequest, _ := admission(b, 1000)
		few += perRequest
		perRequest, heap = admission(b, 100_000)
		many += perRequest
	}
	b.ReportMetric(float64(few)/float64(b.N), "ns/request-1k")
	b.ReportMetric(float64(many)/float64(b.N), "ns/request-100k")
	b.ReportMetric(float64(many)/float64(few), "ratio")
	b.ReportMetric(heap, "B/waiter")
}

// admission keeps that many waiting for one seat, while each in turn is sent and queues again.
func admission(b *testing.B, waiting int) (perRequest time.Duration, bytesPerWaiter float64) {
	const requests = 300_000
	p := quietPacer(b, headway.Policy{MaxLimit: 1, MaxQueue: 2 * waiting})
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	var (
		wg            sync.WaitGroup
		join, release = make(chan struct{}), make(chan struct{})
		sent          int // guarded by the one seat
		start         time.Time
	)
	send := func(headway.Attempt) headway.Answer {
		switch sent++; sent {
		case 1:
			<-release
			start = time.Now()
		case requests:
			perRequest = time.Since(start) / requests
			cancel()
		}
		return headway.Answer{}
	}
	for range waiting + 1 {
		wg.Go(func() {
			<-join
			for p.Do(ctx, aPatch, send) == nil {
			}
		})
	}

	before := heapInUse()
	close(join)
	for s := p.Stats(); s.Total.Requests <= uint64(waiting); s = p.Stats() {
		runtime.Gosched()
	}
	bytesPerWaiter = (heapInUse() - before) / float64(waiting)
	close(release)
	wg.Wait()
	return perRequest, bytesPerWaiter
}

func heapInUse() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}
