package harm

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

// The Lease that a [Program] must hold.
const (
	LeaseNamespace = "apps"
	LeaseName      = "leader"
)

// A Program is a controller's wiring.
type Program struct {
	// Config is the one from which it makes its clients.
	Config *rest.Config
	// Lead runs leader election, calls elected once it leads, and returns when the
	// lease is lost or ctx ends. The work uses clientset.
	Lead func(ctx context.Context, clientset kubernetes.Interface, elected func())
}

// A Wiring puts Headway under a program. For a nil pacer it leaves the program stock.
type Wiring func(cfg *rest.Config, pacer *headway.Pacer) (Program, error)

// ownLock uses kube.Wrap, and gives the lock a clientset of its own, with a Timeout of 5 s.
func ownLock(cfg *rest.Config, pacer *headway.Pacer) (Program, error) {
	cfg = wrapWith(pacer, cfg)
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, LeaseNamespace, LeaseName, resourcelock.ResourceLockConfig{Identity: "a"}, cfg, renewDeadline)
	return Program{cfg, func(ctx context.Context, _ kubernetes.Interface, elected func()) { elect(ctx, lock, elected) }}, err
}

// sharedLock uses kube.Wrap, and renews the lease through the clientset of the work.
func sharedLock(cfg *rest.Config, pacer *headway.Pacer) (Program, error) {
	return Program{wrapWith(pacer, cfg), func(ctx context.Context, clientset kubernetes.Interface, elected func()) {
		elect(ctx, &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: LeaseNamespace, Name: LeaseName},
			Client:     clientset.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: "a"},
		}, elected)
	}}, nil
}

func wrapWith(pacer *headway.Pacer, cfg *rest.Config) *rest.Config {
	if pacer == nil {
		return cfg
	}
	return kube.Wrap(cfg, kube.WithPacer(pacer))
}

const renewDeadline = 10 * sec

// elect has the usual timings.
func elect(ctx context.Context, lock resourcelock.Interface, elected func()) {
	leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: 15 * sec, RenewDeadline: renewDeadline, RetryPeriod: 2 * sec,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { elected() }, OnStoppedLeading: func() {}},
	})
}

// A controller is a program with its settings, which are the same stock and wrapped.
type controller struct {
	wiring      Wiring
	qps         float32
	burst       int
	rateLimiter bool          // qps and burst are those of a RateLimiter, which all clients share
	timeout     time.Duration // the config's
	clientsets  int           // that take the calls in turn; one if 0
}

func (c controller) String() string {
	switch {
	case c.qps < 0:
		return "NoLimiter"
	case c.qps == 0:
		return "QPSUnset"
	case c.rateLimiter:
		return fmt.Sprint("RateLimiter", c.qps)
	default:
		return fmt.Sprint("QPS", c.qps)
	}
}

// startUp is the time that a controller has to become the leader and fill its caches.
const startUp = 3 * sec

// play runs a workload once the controller leads.
func (c controller) play(t *testing.T, p peer, s server, workload func(*run)) *run {
	return simulate(t, p, s, func(r *run) {
		r.server.start = r.server.start.Add(startUp)
		r.newPacer()
		var pacer *headway.Pacer
		if p.name == wrapped.name {
			pacer = r.pacer
		}
		program, err := c.wiring(c.config(r), pacer)
		if err != nil {
			panic(err) // Only the goroutine outside the bubble may stop the test.
		}
		r.cfg = program.Config
		first := kubernetes.NewForConfigOrDie(r.cfg)
		clients := &rotation{Interface: first.CoreV1().RESTClient()}
		clients.all = append(clients.all, clients.Interface)
		for len(clients.all) < c.clientsets {
			clients.all = append(clients.all, r.newClientset())
		}
		r.client = clients
		r.lead(program, first)
		r.fillCaches()
		time.Sleep(-r.now())
	}, workload)
}

func (c controller) config(r *run) *rest.Config {
	cfg := r.config(host)
	cfg.QPS, cfg.Burst, cfg.Timeout = c.qps, c.burst, c.timeout
	if c.rateLimiter {
		cfg.QPS, cfg.Burst, cfg.RateLimiter = 0, 0, flowcontrol.NewTokenBucketRateLimiter(c.qps, c.burst)
	}
	return cfg
}

// lead returns once the program leads. It resigns when the jobs have ended.
func (r *run) lead(program Program, clientset kubernetes.Interface) {
	ctx, resign := context.WithCancel(context.Background())
	elected := make(chan struct{})
	r.rest.Go(func() {
		program.Lead(ctx, clientset, func() { close(elected) })
		r.lostLease = ctx.Err() == nil
	})
	r.rest.Go(func() {
		<-r.over
		resign()
	})
	<-elected
}

// fillCaches lists five kinds, as informers do before the work starts.
func (r *run) fillCaches() {
	var lists sync.WaitGroup
	d := r.dice()
	for kind := range 5 {
		c := uncounted(dice.get)(d)
		c.method, c.path = http.MethodGet, collection(kind)
		lists.Go(func() { _ = r.send(r.client, c) })
	}
	lists.Wait()
}

// collection is the path of one of many custom resources.
func collection(kind int) string {
	return fmt.Sprintf("/apis/example.com/v1/namespaces/apps/kind%ds", kind)
}

// newClientset makes a further client in the controller's process.
func (r *run) newClientset() rest.Interface {
	return kubernetes.NewForConfigOrDie(r.cfg).CoreV1().RESTClient()
}

// A rotation sends through several clients in turn.
type rotation struct {
	rest.Interface
	all  []rest.Interface
	sent atomic.Uint64
}

func (r *rotation) Verb(verb string) *rest.Request {
	return r.all[r.sent.Add(1)%uint64(len(r.all))].Verb(verb)
}
