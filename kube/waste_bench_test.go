package kube_test

import (
	"io"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

// BenchmarkWasteMemory reads and writes a million distinct objects, and reports how far the
// live heap has grown after a tenth of them and after all.
func BenchmarkWasteMemory(b *testing.B) {
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc) / 1e6
	}
	for b.Loop() {
		var version int
		next := func() io.Reader {
			return strings.NewReader(strings.Replace(versionedJSON, "7", strconv.Itoa(version), 1))
		}
		pacer, _ := headway.New(headway.Policy{})
		transport, err := rest.TransportFor(kube.Wrap(answering(nil, next), kube.WithPacer(pacer)))
		if err != nil {
			b.Fatal(err)
		}
		send := func(method string, i int) {
			req, _ := http.NewRequest(method, "http://apiserver.test"+configMapPath+strconv.Itoa(i), nil)
			resp, err := transport.RoundTrip(req)
			if err != nil {
				b.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
		}
		read := func(from, to int) {
			for i := from; i < to; i++ {
				// Two quick writes have an object's fields hashed.
				for version = 2*i + 1; version <= 2*i+2 && i%4 == 0 && from < 999_000; version++ {
					send(http.MethodPut, i)
				}
				version = 2*i + 2
				send(http.MethodGet, i)
			}
		}
		start := heap()
		read(0, 100_000)
		b.ReportMetric(heap()-start, "MB-at-100k")
		read(100_000, 1_000_000)
		b.ReportMetric(heap()-start, "MB-at-1M")
		if read(999_000, 1_000_000); wasteCount(pacer) != 1000 {
			b.Fatalf("the report counted %d of 1,000 repeated reads", wasteCount(pacer))
		}
	}
}
