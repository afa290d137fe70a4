package ctrlheadway_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/headway/headway"
	"github.com/headway/headway/ctrlheadway"
	"github.com/headway/headway/kube"
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is the arguments of NewManager, for a server that has no objects and
// accepts every write.
type fixture struct {
	cfg     *rest.Config
	options ctrl.Options
	pacer   *headway.Pacer

	mu  sync.Mutex
	log string
}

func newFixture(t *testing.T) *fixture {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			http.NotFound(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		_, _ = w.Write(body)
	}))
	t.Cleanup(server.Close)
	f := &fixture{cfg: &rest.Config{Host: server.URL}}
	var err error
	f.pacer, err = headway.New(headway.Policy{}, headway.WithLogger(logr.Discard()))
	must(t, err)
	long := time.Hour // so that a loaded machine doesn't lose the lease
	f.options = ctrl.Options{
		LeaderElection: true, LeaderElectionID: "operator", LeaderElectionNamespace: "ns",
		LeaseDuration: new(time.Duration), RenewDeadline: &long,
		Logger: funcr.New(func(name, line string) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.log += name + " " + line + "\n"
		}, funcr.Options{}),
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) {
			mapper := meta.NewDefaultRESTMapper(nil)
			mapper.Add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), meta.RESTScopeNamespace)
			return mapper, nil
		},
	}
	*f.options.LeaseDuration, f.options.Metrics.BindAddress = 2*long, "0"
	// A manager with a LeaderElectionConfig writes to its scheme, so it can't share one.
	f.options.Scheme = runtime.NewScheme()
	must(t, corev1.AddToScheme(f.options.Scheme))
	return f
}

// lead starts a manager and waits until it is the leader. A nil Pacer is NewManager's own.
func (f *fixture) lead(t *testing.T) (mgr ctrl.Manager, stop func()) {
	t.Helper()
	mgr, err := ctrlheadway.NewManagerWithPacer(f.cfg, f.options, f.pacer)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- mgr.Start(ctx) }()
	select {
	case <-mgr.Elected():
	case err := <-ended:
		t.Fatalf("the manager ended: %v", err)
	}
	stop = sync.OnceFunc(func() { cancel(); must(t, <-ended) })
	t.Cleanup(stop)
	return mgr, stop
}

func (f *fixture) logged(phrase string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Count(f.log, phrase)
}

func create(t *testing.T, mgr ctrl.Manager) {
	t.Helper()
	must(t, mgr.GetClient().Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a"}}))
}

// managersWithMetrics returns the values of the "manager" label that begin with prefix.
func managersWithMetrics(t *testing.T, prefix string) (names []string) {
	families, err := ctrlmetrics.Registry.Gather()
	must(t, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "headway_queue_capacity" && strings.HasPrefix(metric.GetLabel()[0].GetValue(), prefix) {
				names = append(names, metric.GetLabel()[0].GetValue())
			}
		}
	}
	return names
}

// This is the signature that lets a program assign it to ctrl.NewManager.
var _ = []func(*rest.Config, ctrl.Options) (ctrl.Manager, error){ctrl.NewManager, ctrlheadway.NewManager}

func TestEveryClientSharesOnePacer(t *testing.T) {
	for name, change := range map[string]func(*fixture){
		"one config":           func(*fixture) {},
		"LeaderElectionConfig": func(f *fixture) { f.options.LeaderElectionConfig = rest.CopyConfig(f.cfg) },
		"a RateLimiter":        func(f *fixture) { f.cfg.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(50, 100) },
		"own HTTP client":      func(f *fixture) { f.options.Client.HTTPClient = &http.Client{} },
		"already wrapped":      func(f *fixture) { f.cfg = kube.Wrap(f.cfg) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			change(f)
			qps := f.cfg.QPS
			mgr, _ := f.lead(t)
			create(t, mgr)
			stats := f.pacer.Stats()
			if stats.LeaseLatency.Count == 0 || stats.Operations["create configmaps"].Requests != 1 {
				t.Errorf("the Pacer missed the lease or the write: %+v", stats.Operations)
			}
			if f.logged("Headway") > 0 {
				t.Errorf("correct wiring was logged:\n%s", f.log)
			}
			if own := f.options.Client.HTTPClient; f.cfg.QPS != qps || own != nil && own.Transport != nil {
				t.Error("an argument was changed")
			}
		})
	}
}

func TestTwoManagersHaveTheirOwnMetrics(t *testing.T) {
	f := newFixture(t)
	f.pacer, f.options.LeaderElectionID, f.options.Metrics.ExtraHandlers = nil, "twin", map[string]http.Handler{}
	_, stopFirst := f.lead(t)
	f.lead(t)
	if got := managersWithMetrics(t, "twin"); !slices.Equal(got, []string{"twin", "twin-2"}) {
		t.Errorf("the managers are %q", got)
	}
	stopFirst()
	if got := managersWithMetrics(t, "twin"); !slices.Equal(got, []string{"twin-2"}) {
		t.Errorf("after the first has stopped, the managers are %q", got)
	}
	if len(f.options.Metrics.ExtraHandlers) > 0 {
		t.Error("the caller's handlers were changed")
	}
}

func TestMetricsServerHasTheDebugPageBehindItsFilter(t *testing.T) {
	f := newFixture(t)
	filtered := make(chan http.Handler, 2)
	f.options.Metrics.BindAddress = "127.0.0.1:0"
	f.options.Metrics.FilterProvider = func(*rest.Config, *http.Client) (metricsserver.Filter, error) {
		return func(_ logr.Logger, h http.Handler) (http.Handler, error) { filtered <- h; return h, nil }, nil
	}
	f.lead(t)
	for _, want := range []string{`headway_attempts_total{class=`, "<html"} {
		page := httptest.NewRecorder()
		(<-filtered).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
		if !strings.Contains(page.Body.String(), want) {
			t.Errorf("want %q in:\n%s", want, page.Body)
		}
	}
}

func TestOffMakesAStockManager(t *testing.T) {
	t.Setenv("HEADWAY", "off")
	f := newFixture(t)
	f.options.LeaderElectionID = "stock"
	mgr, _ := f.lead(t)
	create(t, mgr)
	if mgr.GetConfig() != f.cfg || f.pacer.Stats().Total.Requests > 0 || managersWithMetrics(t, "stock") != nil {
		t.Error("Headway is still there")
	}
}

func TestBadVariablesAreLoggedThroughTheManager(t *testing.T) {
	t.Setenv("HEADWAY", rand.Text()) // new each time, since a process logs a value once
	t.Setenv("HEADWAY_POLICY", t.TempDir()+"/missing.yaml")
	f := newFixture(t)
	f.pacer = nil
	mgr, _ := f.lead(t)
	must(t, kube.Check(mgr.GetConfig()))
	if f.logged("must be off, shadow or on") != 1 || f.logged("can't use the policy file") != 1 {
		t.Errorf("want each fault once in:\n%s", f.log)
	}
}

func TestLeaderElectionLeavesASharedRateLimiterToTheRest(t *testing.T) {
	for name, own := range map[string]bool{"one config": false, "LeaderElectionConfig": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.cfg.RateLimiter, f.cfg.Timeout = flowcontrol.NewFakeAlwaysRateLimiter(), time.Hour
			f.cfg.RateLimiter = spentLimiter{f.cfg.RateLimiter}
			if own {
				f.options.LeaderElectionConfig = rest.CopyConfig(f.cfg)
			}
			mgr, _ := f.lead(t)
			if cfg := mgr.GetConfig(); cfg.RateLimiter != f.cfg.RateLimiter || cfg.Timeout != time.Hour {
				t.Errorf("the manager's config has %v and %v", cfg.RateLimiter, cfg.Timeout)
			}
		})
	}
}

// A spentLimiter lets nothing through.
type spentLimiter struct{ flowcontrol.RateLimiter }

func (spentLimiter) Wait(context.Context) error { return context.DeadlineExceeded }

func TestLimiterSetByAHookIsLoggedIfThePolicyLiftsIt(t *testing.T) {
	f := newFixture(t)
	must(t, f.pacer.SetPolicy(headway.Policy{ConfigQPS: headway.QPSIgnore}))
	f.options.NewClient = func(cfg *rest.Config, options client.Options) (client.Client, error) {
		cfg.QPS, cfg.Burst = 20, 30
		return client.New(cfg, options)
	}
	mgr, _ := f.lead(t)
	create(t, mgr)
	if f.logged("QPS was set to 20") != 1 {
		t.Errorf("want the mistake once in:\n%s", f.log)
	}
}

func TestLeaseThatBypassesThePacerIsLogged(t *testing.T) {
	for _, mode := range []string{"on", "shadow"} {
		for want, wrapped := range []bool{true, false} {
			t.Run(fmt.Sprint(mode, " wrapped=", wrapped), func(t *testing.T) {
				t.Setenv("HEADWAY", mode)
				f := newFixture(t)
				cfg := f.cfg
				if wrapped {
					cfg = kube.Wrap(cfg, kube.WithPacer(f.pacer))
				}
				f.options.LeaderElectionResourceLockInterface = &resourcelock.LeaseLock{
					LeaseMeta:  metav1.ObjectMeta{Namespace: "ns", Name: "own"},
					Client:     coordinationclient.NewForConfigOrDie(cfg),
					LockConfig: resourcelock.ResourceLockConfig{Identity: "me"},
				}
				f.lead(t)
				if got := f.logged("lease doesn't pass through"); got != want {
					t.Errorf("logged %d times, want %d", got, want)
				}
			})
		}
	}
}

func TestNilConfigFailsAsInControllerRuntime(t *testing.T) {
	_, want := ctrl.NewManager(nil, ctrl.Options{})
	if _, err := ctrlheadway.NewManager(nil, ctrl.Options{}); err == nil || err.Error() != want.Error() {
		t.Errorf("got %v, want %v", err, want)
	}
}
