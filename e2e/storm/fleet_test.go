package storm

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

const (
	// The kubelet's timings, but with a status in every period.
	period        = 10 * time.Second
	periodJitter  = 400 * time.Millisecond
	timeout       = 10 * time.Second
	leaseDuration = 40 * time.Second
	freshFor      = 20 * time.Second

	// A server with one seat for 50 clients, each held for 500 ms, serves a fifth
	// of their two requests in 10 s.
	clientsPerSeat = 50
	slowService    = 500 * time.Millisecond
)

// A storm is one run: before, during and after an outage.
type storm struct {
	clients               int
	resource              string // whose status is reported: "nodes" or "pods"
	paced                 bool
	before, outage, after time.Duration
}

func (s storm) String() string {
	if s.paced {
		return "headway-" + s.resource
	}
	return "stock-" + s.resource
}

// A server takes the fleet's requests.
type server interface {
	config() *rest.Config
	// slowUntil makes each request hold its seat for slowService on average.
	slowUntil(time.Time)
}

// A client is one node's agent, with its own connection settings and Pacer.
type client struct {
	renew, report func(ctx context.Context, now time.Time) error

	mu                sync.Mutex
	renewed, reported time.Time // what the stored lease and status say
	renewals, reports int
	expired           bool
}

func clientName(i int) string { return fmt.Sprintf("node-%d", i) }

func (s storm) newClient(cfg *rest.Config, name string) (*client, error) {
	cfg.Timeout, cfg.QPS = timeout, -1
	if s.paced {
		pacer, err := headway.New(headway.Policy{}, headway.WithLogger(logr.Discard()))
		if err != nil {
			return nil, err
		}
		cfg = kube.Wrap(cfg, kube.WithPacer(pacer))
	}
	core, err := coreclient.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	coordination, err := coordinationclient.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	return &client{
		renew: func(ctx context.Context, now time.Time) error {
			patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, now.UTC().Format(metav1.RFC3339Micro))
			_, err := coordination.Leases(corev1.NamespaceNodeLease).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		},
		report: func(ctx context.Context, now time.Time) (err error) {
			patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":"True","message":%q}]}}`, now.UTC().Format(time.RFC3339))
			if s.resource == "nodes" {
				_, err = core.Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
			} else {
				_, err = core.Pods(corev1.NamespaceNodeLease).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
			}
			return err
		},
	}, nil
}

// repeat writes once a period, from a random phase, whatever became of the last write.
func (c *client) repeat(ctx context.Context, tb testing.TB, random *rand.Rand, write func(context.Context, time.Time) error, stored *time.Time, count *int) {
	for tick := time.Now().Add(time.Duration(random.Int64N(int64(period)))); ; tick = tick.Add(period) {
		if !sleep(ctx, time.Until(tick)+time.Duration(random.Int64N(int64(periodJitter)))) {
			return
		}
		now := time.Now()
		switch err := write(ctx, now); {
		case err == nil:
			c.mu.Lock()
			*stored = now
			*count++
			c.mu.Unlock()
		case apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err):
			tb.Errorf("a write failed, and not for load: %v", err)
			return
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// run plays the storm, and looks at every stored lease and status once a second.
func (s storm) run(ctx context.Context, tb testing.TB, srv server) result {
	var wire scenario.Wire
	fleet := make([]*client, s.clients)
	for i := range fleet {
		cfg := srv.config()
		wire.Tap(cfg)
		var err error
		if fleet[i], err = s.newClient(cfg, clientName(i)); err != nil {
			tb.Error(err)
			return result{}
		}
	}
	ctx, stop := context.WithCancel(ctx)
	var loops sync.WaitGroup
	defer loops.Wait()
	defer stop()
	for i, c := range fleet {
		c.renewed, c.reported = time.Now(), time.Now()
		// Every run has the same phases.
		loops.Go(func() { c.repeat(ctx, tb, rand.New(rand.NewPCG(uint64(i), 1)), c.renew, &c.renewed, &c.renewals) })
		loops.Go(func() { c.repeat(ctx, tb, rand.New(rand.NewPCG(uint64(i), 2)), c.report, &c.reported, &c.reports) })
	}

	time.Sleep(s.before)
	start, first, earlier := time.Now(), takeCensus(fleet), wire.Rejected()
	srv.slowUntil(start.Add(s.outage))
	r := result{recovery: -1}
	samples := float64(s.outage / time.Second)
	for at := time.Second; at <= s.outage+s.after; at += time.Second {
		time.Sleep(time.Until(start.Add(at)))
		now := takeCensus(fleet)
		r.expiries += now.newlyExpired
		switch {
		case at <= s.outage:
			r.expired += float64(now.expired) / float64(s.clients) / samples
			r.fresh += float64(now.fresh) / float64(s.clients) / samples
			r.rejectedInOutage = wire.Rejected() - earlier
			r.renewals, r.reports = now.renewals-first.renewals, now.reports-first.reports
		case r.recovery < 0 && now.expired == 0 && now.fresh == s.clients:
			r.recovery = at - s.outage
		}
	}
	r.rejected = wire.Rejected()
	return r
}

// A census counts what is stored at one moment.
type census struct {
	expired, newlyExpired, fresh int
	renewals, reports            int
}

func takeCensus(fleet []*client) (n census) {
	for _, c := range fleet {
		c.mu.Lock()
		expired := time.Since(c.renewed) > leaseDuration
		if expired {
			n.expired++
		}
		if expired && !c.expired {
			n.newlyExpired++
		}
		if time.Since(c.reported) < freshFor {
			n.fresh++
		}
		c.expired = expired
		n.renewals += c.renewals
		n.reports += c.reports
		c.mu.Unlock()
	}
	return n
}

type result struct {
	rejected, rejectedInOutage int // requests
	expiries                   int // times that a lease ran out
	// Over the outage: the writes stored, and the mean share of the leases that
	// were expired and of the statuses that were fresh.
	renewals, reports int
	expired, fresh    float64
	// recovery is from the outage's end until no lease is expired and every status
	// is fresh. It is negative if that never came.
	recovery time.Duration
}

func (r result) String() string {
	recovery := "not within the run"
	if r.recovery >= 0 {
		recovery = r.recovery.String()
	}
	return fmt.Sprintf("rejected %d (%d in the outage), expiries %d, leases expired %.1f%%, statuses fresh %.1f%%, recovery %v, stored %d renewals and %d statuses",
		r.rejected, r.rejectedInOutage, r.expiries, 100*r.expired, 100*r.fresh, recovery, r.renewals, r.reports)
}
