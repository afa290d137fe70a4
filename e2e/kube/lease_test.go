package kube_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

// timings let a starved leader fall in seconds, and leave a healthy one room on a busy machine.
var timings = scenario.Timings{Lease: 7 * time.Second, Renew: 6 * time.Second, Retry: 500 * time.Millisecond}

const (
	// starving is a backlog that lasts 30 s at 20/s.
	starving = 600
	// trial is how long a leader must last to have outlived a starved one.
	trial = 9 * time.Second
)

// fate waits for a stock leader to fall, or a wrapped one to last the trial.
func fate(t *testing.T, wrapped bool, lost <-chan struct{}) {
	t.Helper()
	patience := trial
	if !wrapped {
		patience = time.Minute
	}
	select {
	case <-lost:
		if wrapped {
			t.Fatal("the wrapped client lost its lease")
		}
	case <-time.After(patience):
		if !wrapped {
			t.Fatal("the stock client kept its lease, so the scenario shows nothing")
		}
	}
}

// metered returns a check that cfg's clients stay within the bucket of limited.
// It is for wrapped clients: a stock one can exceed it when hundreds wait at once.
func metered(t *testing.T, cfg *rest.Config) (check func()) {
	var counted atomic.Int64
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if !req.URL.Query().Has("watch") { // Watches skip the limiter, stock or wrapped.
				counted.Add(1)
			}
			return next.RoundTrip(req)
		})
	})
	start := time.Now()
	return func() {
		t.Helper()
		sent := int(counted.Load())
		if allowed := 30 + int(20*time.Since(start).Seconds()); sent > allowed || sent < 60 {
			t.Errorf("sent %d requests, want from 60 to the %d that the limiter allows", sent, allowed)
		}
	}
}

func TestLeaseOutlastsBacklogUnderSharedLimiter(t *testing.T) {
	t.Parallel()
	sideBySide(t, func(t *testing.T, wrapped bool) {
		c := server(t)
		ns, cfg := namespace(t, c, 0), limited(c.User())
		checkRate := metered(t, cfg)
		if wrapped {
			cfg = kube.Wrap(cfg)
		}
		leader, err := scenario.Elect(t.Context(), clientFor(cfg), ns, timings)
		must(t, err)
		defer leader.Stop()
		backlog(t, starving, scenario.Creates(clientFor(cfg), ns))
		fate(t, wrapped, leader.Lost())
		if wrapped {
			checkRate()
		}
	})
}

func managerOptions(ns string) manager.Options {
	// A manager adds to its scheme, so tests that run at once can't share the default.
	own := runtime.NewScheme()
	utilruntime.Must(corev1.AddToScheme(own))
	return manager.Options{
		Scheme:         own,
		LeaderElection: true, LeaderElectionID: "manager", LeaderElectionNamespace: ns,
		LeaseDuration: &timings.Lease, RenewDeadline: &timings.Renew, RetryPeriod: &timings.Retry,
		Metrics: metricsserver.Options{BindAddress: "0"},
	}
}

// starveManager runs a manager, and gives it a backlog of creates once it leads.
func starveManager(t *testing.T, mgr manager.Manager, ns string) (lost <-chan struct{}) {
	ended := make(chan struct{})
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer close(ended)
		defer stop() // or a read would wait for ever for its informer
		if err := mgr.Start(ctx); err != nil && err.Error() != "leader election lost" {
			t.Errorf("the manager ended with: %v", err)
		}
	}()
	t.Cleanup(func() { stop(); <-ended })
	select {
	case <-mgr.Elected():
	case <-ended:
		t.Fatal("the manager never led")
	}
	// Its first read starts an informer.
	must(t, mgr.GetClient().List(ctx, &corev1.SecretList{}))
	backlog(t, starving, func(ctx context.Context, _ int) error {
		return mgr.GetClient().Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ns, GenerateName: "bulk-"}})
	})
	return ended
}

func TestManagerOutlastsBacklogUnderSharedLimiter(t *testing.T) {
	t.Parallel()
	sideBySide(t, func(t *testing.T, wrapped bool) {
		c := server(t)
		ns, cfg := namespace(t, c, 0), limited(c.User())
		checkRate := metered(t, cfg)
		if wrapped {
			cfg = kube.Wrap(cfg)
		}
		mgr, err := manager.New(cfg, managerOptions(ns))
		must(t, err)
		fate(t, wrapped, starveManager(t, mgr, ns))
		if wrapped {
			checkRate()
		}
	})
}

// A real server asks for 32 s only after minutes of overload, so the one
// rejection is put on the wire here.
func TestLeaseSurvivesOneLongRetryAfter(t *testing.T) {
	t.Parallel()
	sideBySide(t, func(t *testing.T, wrapped bool) {
		c := server(t)
		var renewals atomic.Int64
		cfg := intercept(c.User(), func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
			if req.Method != http.MethodPut || renewals.Add(1) != 2 {
				return next.RoundTrip(req)
			}
			req.Body.Close()
			return &http.Response{
				StatusCode: http.StatusTooManyRequests, Request: req,
				Header: http.Header{"Retry-After": {"32"}, "Content-Type": {"text/plain"}},
				Body:   io.NopCloser(strings.NewReader("Too many requests, please try again later.\n")),
			}, nil
		})
		if wrapped {
			cfg = kube.Wrap(cfg)
		}
		leader, err := scenario.Elect(t.Context(), clientFor(cfg), namespace(t, c, 0), timings)
		must(t, err)
		defer leader.Stop()
		fate(t, wrapped, leader.Lost())
		if renewals.Load() < 2 {
			t.Error("no renewal was rejected")
		}
	})
}
