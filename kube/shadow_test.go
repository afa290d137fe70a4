package kube_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

func TestShadowChangesNothing(t *testing.T) {
	type record struct {
		Requests, Errors []string
	}
	run := func(wrap func(*rest.Config) *rest.Config) (r record) {
		synctest.Test(t, func(t *testing.T) {
			failed := func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Retry-After", "2")
				w.WriteHeader(http.StatusInternalServerError)
			}
			b := newBackend(t, serve, failed, serve, serve, reject("1"))
			cfg := b.config()
			cfg.QPS, cfg.Burst, cfg.Timeout = 2, 1, time.Minute
			client := core(wrap(cfg))
			for range 4 {
				if err := create(t.Context(), client); err != nil {
					r.Errors = append(r.Errors, err.Error())
				}
			}
			for _, a := range b.seen() {
				r.Requests = append(r.Requests, a.at.Format("04:05.000 ")+a.method+a.uri+a.body)
			}
		})
		return r
	}
	// Were this policy enforced, it would show.
	pacer := newPacer(t, rule(headway.Rule{Attempts: 1, Rate: 0.1}))
	stock := run(rest.CopyConfig)
	shadow := run(func(cfg *rest.Config) *rest.Config { return kube.Wrap(cfg, kube.Shadow(), kube.WithPacer(pacer)) })
	if diff := cmp.Diff(stock, shadow); diff != "" || len(stock.Requests) != 4+11 {
		t.Errorf("stock sent %d requests; -stock +shadow:\n%s", len(stock.Requests), diff)
	}
}

func TestShadowReportsWhatItWouldHaveDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var log strings.Builder
		pacer, err := headway.New(headway.Policy{}, headway.WithLogger(funcr.New(func(_, line string) {
			mu.Lock()
			defer mu.Unlock()
			log.WriteString(line + "\n")
		}, funcr.Options{})))
		must(t, err)
		seats := make(chan struct{}, 20)
		cfg := newBackend(t, func(w http.ResponseWriter, r *http.Request) {
			select {
			case seats <- struct{}{}:
				time.Sleep(10 * time.Millisecond)
				<-seats
				serve(w, r)
			default:
				reject("1")(w, r)
			}
		}).config()
		cfg.QPS = -1
		client := core(kube.Wrap(cfg, kube.Shadow(), kube.WithPacer(pacer)))

		for range 20 {
			must(t, create(t.Context(), client))
		}
		time.Sleep(5 * time.Minute)
		must(t, create(t.Context(), client))
		if calm := pacer.Stats().Total; calm.Requests != 21 || calm.WouldQueue+calm.WouldRetry > 0 {
			t.Errorf("one request at a time gave %+v", calm)
		}
		together(t, 100, func() error { return create(t.Context(), client) })
		time.Sleep(10 * time.Second)
		must(t, get(t.Context(), client))

		counts := pacer.Stats().Operations["create configmaps"]
		if counts.WouldQueue == 0 || counts.Rejected == 0 || counts.WouldRetry != counts.Rejected || counts.Retries > 0 || counts.Waited > 0 {
			t.Errorf("a flood gave %+v", counts)
		}
		t.Log(log.String())
		for _, want := range []string{
			"is in shadow mode", "would have held nothing back", "wouldQueue", "wouldRetry", "rejectedByServer",
			`"mostQueuedOperation"="create configmaps"`, `"criticalRejected"=0`,
		} {
			if !strings.Contains(log.String(), want) {
				t.Errorf("the log lacks %q", want)
			}
		}
	})
}

// The lease shares a clientset with bulk work, which starts after ten seconds.
func TestShadowSaysThatTheLeaseIsAtRiskInTheStockLimiter(t *testing.T) {
	for name, limit := range map[string]func(*rest.Config){
		"QPS":         func(cfg *rest.Config) { cfg.QPS, cfg.Burst = 20, 30 },
		"RateLimiter": func(cfg *rest.Config) { cfg.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(20, 30) },
	} {
		for shared, want := range map[bool]int{true: 1, false: 0} {
			synctest.Test(t, func(t *testing.T) {
				var risks, summaries atomic.Int32
				pacer, err := headway.New(headway.Policy{}, headway.WithLogger(funcr.New(func(_, line string) {
					if strings.Contains(line, "the lease is at risk") {
						risks.Add(1)
					} else if strings.Contains(line, "was used up for") {
						summaries.Add(1)
					}
				}, funcr.Options{})))
				must(t, err)
				cfg := newBackend(t, serve).config()
				limit(cfg)
				cfg = kube.Wrap(cfg, kube.Shadow(), kube.WithPacer(pacer))
				work := core(cfg)
				leases := work
				if !shared {
					cfg.RateLimiter, cfg.QPS = nil, -1
					leases = core(cfg)
				}
				ctx, stop := context.WithCancel(t.Context())
				var renewals sync.WaitGroup
				renewals.Go(func() {
					for ; ctx.Err() == nil; time.Sleep(2 * time.Second) {
						leases.RESTClient().Put().AbsPath("/apis/coordination.k8s.io/v1/namespaces/ns/leases/a").Body([]byte("{}")).Do(ctx)
					}
				})
				time.Sleep(10 * time.Second)
				together(t, 200, func() error { return create(t.Context(), work) })
				time.Sleep(2 * time.Minute) // A later renewal brings the summary.
				stop()
				renewals.Wait()
				if int(risks.Load()) != want || summaries.Load() == 0 {
					t.Errorf("%s, shared %t: %d warnings and %d summaries", name, shared, risks.Load(), summaries.Load())
				}
			})
		}
	}
}
