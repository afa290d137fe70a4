package kube_test

import (
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

func seeded(b *testing.B, c *cluster.Cluster, n int) string {
	ns := fmt.Sprint("loop-", namespaces.Add(1))
	if err := scenario.Seed(b.Context(), clientFor(c.Admin()), ns, n); err != nil {
		b.Fatal(err)
	}
	return ns
}

func loopConfig(c *cluster.Cluster, format string, qps float32, wrapped bool) *rest.Config {
	cfg := c.User()
	cfg.QPS, cfg.ContentType = qps, format
	if !wrapped {
		return cfg
	}
	pacer, _ := headway.New(headway.Policy{}, headway.WithLogger(logr.Discard())) // The zero policy is valid.
	return kube.Wrap(cfg, kube.WithPacer(pacer))
}

// BenchmarkHotLoop counts a loop's revisions in 10 s: stock at its default QPS, and
// beside it wrapped with QPS unset and negative. The target for both ratios is 3.
func BenchmarkHotLoop(b *testing.B) {
	c := cluster.New(b, cluster.Roomy())
	for name, start := range hotLoops {
		for _, format := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
			b.Run(name+"/"+path.Base(format), func(b *testing.B) {
				run := func(qps float32, wrapped bool) []*keeper {
					ns := seeded(b, c, 0)
					createHot(b, c, ns)
					return start(b, func() *rest.Config { return loopConfig(c, format, qps, wrapped) }, ns)
				}
				stock, unset, negative := run(0, false), run(0, true), run(-1, true)
				time.Sleep(10 * time.Second)
				b.ReportMetric(float64(revisions(stock)), "stock-revisions")
				b.ReportMetric(float64(revisions(unset))/float64(revisions(stock)), "unset-ratio")
				b.ReportMetric(float64(revisions(negative))/float64(revisions(stock)), "negative-ratio")
			})
		}
	}
}

// BenchmarkBesideAHotLoop times one worker's reconciles of 1,000 objects while it also
// runs a loop, with no limiter on either side. The target for the ratio is 1.1.
func BenchmarkBesideAHotLoop(b *testing.B) {
	const others = 1000
	c := cluster.New(b, cluster.Roomy())
	admin := clientFor(c.Admin()).CoreV1()
	took := map[bool]time.Duration{}
	for b.Loop() {
		for _, wrapped := range []bool{false, true, true, false} {
			ns := seeded(b, c, 0)
			createHot(b, c, ns)
			k := startKeeper(b, loopConfig(c, runtime.ContentTypeProtobuf, -1, wrapped), ns, "left", now)
			for k.revisions.Load() < 60 { // past the burst
				time.Sleep(time.Millisecond)
			}
			start := time.Now()
			for i := range others {
				if _, err := admin.ConfigMaps(ns).Create(b.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: scenario.ObjectName(i)}}, metav1.CreateOptions{}); err != nil {
					b.Fatal(err)
				}
			}
			for k.others.Load() < others {
				time.Sleep(time.Millisecond)
			}
			took[wrapped] += time.Since(start)
			k.stop()
		}
	}
	b.ReportMetric(float64(took[true])/float64(took[false]), "time-ratio")
}
