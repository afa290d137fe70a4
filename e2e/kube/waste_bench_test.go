package kube_test

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/kube"
)

// BenchmarkWasteWrite times an update through a bare client and a wrapped one, in
// turns, so the ratio includes all of Headway's work. One kind of update changes
// nothing, which is the apiserver's quickest write, and the report must count each. The
// other makes progress, so the search for hot loops is at work. The target is 1.05.
func BenchmarkWasteWrite(b *testing.B) {
	cfg := cluster.New(b, cluster.Options{}).User()
	b.Run("unchanged", func(b *testing.B) { benchmarkWrites(b, cfg, false) })
	b.Run("progress", func(b *testing.B) { benchmarkWrites(b, cfg, true) })
}

// BenchmarkWasteEcho does the same with a server that only echoes the body. No
// apiserver is that quick, so this is the worst that the ratio can be.
func BenchmarkWasteEcho(b *testing.B) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		_, _ = w.Write(body)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	benchmarkWrites(b, &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, false)
}

func benchmarkWrites(b *testing.B, cfg *rest.Config, progress bool) {
	for _, size := range []int{2_000, 1_000_000} {
		for _, format := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
			b.Run(fmt.Sprintf("%dkB/%s", size/1000, format[strings.LastIndexAny(format, "/.")+1:]), func(b *testing.B) {
				cfg.ContentType = format
				benchmarkWrite(b, unlimited(cfg), size, progress)
			})
		}
	}
}

func benchmarkWrite(b *testing.B, cfg *rest.Config, size int, progress bool) {
	pacer, _ := headway.New(headway.Policy{}) // The zero policy is valid.
	const bare, wrapped = 0, 1
	clients := [...]*kubernetes.Clientset{bare: clientFor(cfg), wrapped: clientFor(kube.Wrap(cfg, kube.WithPacer(pacer)))}
	var objects [2]*corev1.ConfigMap
	for i := range objects {
		object, err := clients[bare].CoreV1().ConfigMaps("default").Create(b.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("write-", namespaces.Add(1))}, Data: map[string]string{"a": strings.Repeat("x", size)},
		}, metav1.CreateOptions{})
		if err != nil {
			b.Fatal(err)
		}
		object.ResourceVersion = cmp.Or(object.ResourceVersion, "7") // The echo gives none.
		objects[i] = object
	}

	var took [2][]time.Duration
	var total [2]time.Duration
	for b.Loop() {
		// A fixed order could fall in step with the garbage collector.
		for _, i := range rand.Perm(len(clients)) {
			if progress {
				objects[i].Data["done"] = fmt.Sprint(len(took[i]))
			}
			start := time.Now()
			var err error
			if objects[i], err = clients[i].CoreV1().ConfigMaps("default").Update(b.Context(), objects[i], metav1.UpdateOptions{}); err != nil {
				b.Fatal(err)
			}
			d := time.Since(start)
			took[i], total[i] = append(took[i], d), total[i]+d
		}
	}
	if waste := pacer.Stats().Waste; progress && len(waste) > 0 {
		b.Fatalf("the report has %+v, want nothing", waste)
	} else if !progress && (len(waste) != 1 || waste[0].Count != uint64(b.N)) {
		b.Fatalf("the report has %+v, want %d unchanged writes", waste, b.N)
	}
	slices.Sort(took[bare])
	slices.Sort(took[wrapped])
	b.ReportMetric(float64(took[bare][b.N/2]), "ns/op")
	b.ReportMetric(float64(took[wrapped][b.N/2])/float64(took[bare][b.N/2]), "median-ratio")
	b.ReportMetric(float64(total[wrapped])/float64(total[bare]), "mean-ratio")
}
