package explain

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

// A program is a stock client's environment.
type program struct {
	*testing.T
	cluster   *cluster.Cluster
	admin     kubernetes.Interface
	namespace string
	stderr    *scenario.Transcript
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func (p program) client(qps float32) kubernetes.Interface {
	cfg := p.cluster.User()
	cfg.QPS, cfg.Burst = qps, 5
	return must(kubernetes.NewForConfig(cfg))(p)
}

// create starts n creates that log their errors, as a reconciler would.
func (p program) create(ctx context.Context, client kubernetes.Interface, n int) *scenario.Job {
	op := scenario.Creates(client, p.namespace)
	return scenario.Start(ctx, n, func(ctx context.Context, i int) error {
		err := op(ctx, i)
		if err != nil {
			klog.FromContext(ctx).Error(err, "Reconciler error")
		}
		return err
	})
}

func (p program) awaitLoss(leader *scenario.Leader) {
	select {
	case <-leader.Lost():
	case <-time.After(time.Minute):
		p.Fatal("the stock client kept its lease")
	}
}

func TestStockClientsGetTheRightCause(t *testing.T) {
	c := cluster.New(t, cluster.Options{})
	admin := must(kubernetes.NewForConfig(c.Admin()))(t)
	// client-go samples its waits for the whole process, so these programs,
	// which share one, log at level 3 to get their own.
	loggers := map[string]func(*scenario.Transcript) logr.Logger{
		"klog": func(out *scenario.Transcript) logr.Logger {
			return textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(out), textlogger.Verbosity(3)))
		},
		"slog": func(out *scenario.Transcript) logr.Logger {
			return logr.FromSlogHandler(slog.NewJSONHandler(out, &slog.HandlerOptions{Level: slog.Level(-3)}))
		},
	}
	var running sync.WaitGroup // they mostly wait, so not t.Parallel, which goes by cores
	for cause, run := range map[string]func(context.Context, program){
		"none":                keepsItsLease,
		"client-throttle":     waitsInTheLimiter,
		"lease-starved":       starvesItsLease,
		"lease-lost-other":    losesTheNetwork,
		"caller-canceled":     cancelsItsCalls,
		"deadline-in-limiter": outwaitsItsDeadline,
		"eviction-blocked":    evictsAGuardedPod,
	} {
		for name, logger := range loggers {
			running.Go(func() {
				t.Run(cause+"/"+name, func(t *testing.T) {
					p := program{t, c, admin, cause + "-" + name, &scenario.Transcript{}}
					if err := scenario.Seed(t.Context(), admin, p.namespace, 0); err != nil {
						t.Fatal(err)
					}
					run(klog.NewContext(t.Context(), logger(p.stderr)), p)
					log := p.stderr.String()
					r := diagnose(t, log)
					want := cause
					// From v0.37 client-go returns a context's error bare, so there is no blame to correct.
					if cause == "caller-canceled" && strings.Contains(log, "context canceled") && !strings.Contains(log, "rate limiter") {
						want = "none"
					}
					if waits := strings.Count(log, "client-side throttling"); r.Cause != want || r.Waits != waits {
						t.Errorf("got %s with %d waits of %d, from:\n%s", r.Cause, r.Waits, waits, log)
					}
				})
			})
		}
	}
	running.Wait()

	t.Run("discovery-storm", func(t *testing.T) {
		// Discovery takes no context, so it logs through the process's klog.
		stderr := &scenario.Transcript{}
		klog.SetLoggerWithOptions(loggers["klog"](stderr), klog.ContextualLogger(true))
		defer klog.ClearLogger()
		cfg := c.User()
		cfg.QPS, cfg.Burst = 10, 2
		client := must(discovery.NewDiscoveryClientForConfig(cfg))(t)
		client.UseLegacyDiscovery = true
		if _, _, err := client.ServerGroupsAndResources(); err != nil {
			t.Fatal(err)
		}
		if r := diagnose(t, stderr.String()); r.Cause != "discovery-storm" || len(r.LesserFindings) > 0 {
			t.Errorf("got %s and %v from:\n%s", r.Cause, r.LesserFindings, stderr)
		}
	})

	t.Run("kubectl drain", func(t *testing.T) {
		p := program{t, c, admin, "drain", &scenario.Transcript{}}
		if err := scenario.Seed(t.Context(), admin, p.namespace, 0); err != nil {
			t.Fatal(err)
		}
		p.guardPod(t.Context())
		must(admin.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: p.namespace}}, metav1.CreateOptions{}))(t)
		dir := t.TempDir()
		kubeconfig := filepath.Join(dir, "kubeconfig")
		if err := cluster.WriteKubeconfig(kubeconfig, c.User()); err != nil {
			t.Fatal(err)
		}
		out, err := exec.CommandContext(t.Context(), must(cluster.Tool("kubectl"))(t),
			"--kubeconfig", kubeconfig, "--cache-dir", dir, "-v=6", "drain", p.namespace, "--force", "--timeout=3s").CombinedOutput()
		if r := diagnose(t, string(out)); err == nil || r.Cause != "eviction-blocked" {
			t.Errorf("kubectl returned %v; got %s from:\n%s", err, r.Cause, out)
		}
	})
}

func keepsItsLease(ctx context.Context, p program) {
	client := p.client(-1)
	leader := must(scenario.Elect(ctx, client, p.namespace, scenario.DefaultTimings()))(p)
	p.create(ctx, client, 10).Wait()
	leader.Stop()
}

func waitsInTheLimiter(ctx context.Context, p program) {
	if result := p.create(ctx, p.client(5), 20).Wait(); result.Err != nil {
		p.Fatal(result.Err)
	}
}

// quick timings leave a loaded machine time to answer the calls that are sent.
func quick() scenario.Timings {
	return scenario.Timings{Lease: 6 * time.Second, Renew: 5 * time.Second, Retry: time.Second}
}

func starvesItsLease(ctx context.Context, p program) {
	client := p.client(5)
	leader := must(scenario.Elect(ctx, client, p.namespace, quick()))(p)
	work, stop := context.WithCancel(ctx)
	job := p.create(work, client, 200)
	p.awaitLoss(leader)
	stop()
	job.Wait()
}

// losesTheNetwork has long waits in another client at the same time.
func losesTheNetwork(ctx context.Context, p program) {
	relay := must(scenario.StartRelay(p.cluster.Addr(), 0))(p)
	disconnect := sync.OnceFunc(relay.Close)
	defer disconnect()
	cfg := p.cluster.User()
	cfg.Host = relay.URL()
	leader := must(scenario.Elect(ctx, must(kubernetes.NewForConfig(cfg))(p), p.namespace, quick()))(p)
	job := p.create(ctx, p.client(5), 35)
	disconnect()
	p.awaitLoss(leader)
	job.Wait()
}

func cancelsItsCalls(ctx context.Context, p program) {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	if err := p.create(ctx, p.client(5), 8).Wait().Err; !errors.Is(err, context.Canceled) {
		p.Fatalf("got %v, want a cancelled call", err)
	}
}

func outwaitsItsDeadline(ctx context.Context, p program) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if p.create(ctx, p.client(5), 60).Wait().Failed == 0 {
		p.Fatal("the stock limiter refused nothing")
	}
}

func evictsAGuardedPod(ctx context.Context, p program) {
	pod := p.guardPod(ctx)
	err := p.client(5).CoreV1().Pods(p.namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: pod})
	if err == nil {
		p.Fatal("the eviction wasn't blocked")
	}
	klog.FromContext(ctx).Error(err, "Reconciler error")
}

// guardPod makes a ready pod, on a node named like the namespace, under a
// budget that allows no disruption. It writes the statuses, as no controller runs.
func (p program) guardPod(ctx context.Context) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: "quorum", Namespace: p.namespace, Labels: map[string]string{"app": "quorum"}}
	must(p.admin.CoreV1().ServiceAccounts(p.namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{}))(p)
	pods, budgets := p.admin.CoreV1().Pods(p.namespace), p.admin.PolicyV1().PodDisruptionBudgets(p.namespace)
	pod := must(pods.Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
		NodeName: p.namespace, Containers: []corev1.Container{{Name: "app", Image: "app"}},
	}}, metav1.CreateOptions{}))(p)
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	must(pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}))(p)
	one := intstr.FromInt32(1)
	budget := must(budgets.Create(ctx, &policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: &one, Selector: &metav1.LabelSelector{MatchLabels: meta.Labels},
	}}, metav1.CreateOptions{}))(p)
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, CurrentHealthy: 1, DesiredHealthy: 1, ExpectedPods: 1}
	must(budgets.UpdateStatus(ctx, budget, metav1.UpdateOptions{}))(p)
	return meta
}

func TestOverloadShowsInEveryKindOfLog(t *testing.T) {
	c := cluster.New(t, cluster.Options{Small: true, Audit: true})
	p := program{t, c, must(kubernetes.NewForConfig(c.Admin()))(t), "overload", &scenario.Transcript{}}
	if err := scenario.Seed(t.Context(), p.admin, p.namespace, 0); err != nil {
		t.Fatal(err)
	}
	// Slow admission keeps the seats taken, however fast the machine is.
	webhook := must(scenario.StartWebhook(t.Context(), p.admin, p.namespace, "configmaps", scenario.Delay(100*time.Millisecond)))(t)
	defer webhook.Close()

	poller := must(kubernetes.NewForConfig(rest.AddUserAgent(c.Other(), "poller")))(t)
	for range 6 {
		must(poller.CoreV1().ConfigMaps(p.namespace).List(t.Context(), metav1.ListOptions{}))(t)
	}
	var wire scenario.Wire
	cfg := c.User()
	cfg.QPS = -1
	wire.Tap(cfg)
	logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(p.stderr), textlogger.Verbosity(4)))
	p.create(klog.NewContext(t.Context(), logger), must(kubernetes.NewForConfig(cfg))(t), 300).Wait()
	if wire.Rejected() == 0 {
		t.Fatal("the server rejected nothing")
	}
	if r := diagnose(t, p.stderr.String()); r.Cause != "server-429" || r.Waits != 0 {
		t.Errorf("the client's log: got %s with %d waits from:\n%.3000s", r.Cause, r.Waits, p.stderr)
	}

	// The server writes an event after it has answered.
	var r report
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if r = diagnose(t, "", c.AuditLog()); r.Audit.Rejected >= wire.Rejected() {
			break
		}
	}
	if r.Cause != "server-429" || len(r.Audit.RejectedClients) == 0 {
		t.Fatalf("the audit log: got %s, %+v; it ends:\n%s", r.Cause, r.Audit, tail(t, c.AuditLog()))
	}
	if top := r.Audit.RejectedClients[0]; top.User != "user" || top.Rejected != wire.Rejected() || top.Mostly != "POST configmaps" || r.Audit.Senders[0].User != top.User || r.Audit.Senders[0].Rejected != top.Rejected {
		t.Errorf("got %+v, want user first, with %d rejections", r.Audit, wire.Rejected())
	}
	if len(r.Timeline.Load) == 0 {
		t.Error("the timeline has no load")
	}
	if polling := fmt.Sprintf("%+v", r.Audit.Polling); !strings.Contains(polling, "User:other") {
		t.Errorf("the poller isn't among %s", polling)
	}

	metrics := must(p.admin.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context()))(t)
	if r := diagnose(t, string(metrics)); r.Cause != "server-429" || r.Rejections < wire.Rejected() || r.Operations[0].Name != "POST configmaps" {
		t.Errorf("the metrics: got %s with %d rejections of %d, and %+v", r.Cause, r.Rejections, wire.Rejected(), r.Operations)
	}

	// This keeps explain in step with what Headway itself logs. A ceiling makes the waits long on any machine.
	var own scenario.Transcript
	pacer := must(headway.New(headway.Policy{}, headway.WithLogger(logr.FromSlogHandler(slog.NewJSONHandler(&own, nil)))))(t)
	cfg = c.User()
	cfg.QPS, cfg.Burst = 5, 1
	p.create(t.Context(), must(kubernetes.NewForConfig(kube.Wrap(cfg, kube.WithPacer(pacer))))(t), 10).Wait()
	if r := diagnose(t, own.String()); r.Cause != "client-throttle" || r.MaxWaitSeconds < 1 || r.Operations[0].Name != "POST configmaps" {
		t.Errorf("Headway's own log: got %s with waits of %v s from:\n%s", r.Cause, r.MaxWaitSeconds, own.String())
	}
}

func tail(t *testing.T, path string) []byte {
	t.Helper()
	data := must(os.ReadFile(path))(t)
	return data[max(len(data)-3000, 0):]
}
