package harm

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// Workloads with the shapes of real controllers and servers. Each holds its lease with
// client-go's leader election.

var (
	qpsUnset = controller{wiring: ownLock}                      // client-go makes it 5, with a burst of 10
	qps20    = controller{wiring: ownLock, qps: 20, burst: 30}  // kube-controller-manager
	qps50    = controller{wiring: ownLock, qps: 50, burst: 100} // kube-scheduler, Flux, Argo CD
)

// runBoth tests a program with no limiter, and with its usual QPS.
func runBoth(t *testing.T, usual controller, test func(*testing.T, controller)) {
	for _, c := range []controller{{wiring: usual.wiring, qps: -1}, usual} {
		t.Run(c.String(), func(t *testing.T) { test(t, c) })
	}
}

func compareBoth(t *testing.T, s server, usual controller, workload func(*run)) {
	runBoth(t, usual, func(t *testing.T, c controller) { c.compare(t, s, workload) })
}

func write(group, method, path string) func(dice) *call {
	return as(group, func(d dice) *call { return d.request(method, path) })
}

// reconciles starts at random, each of which writes a child, its owner's status and an Event.
func (r *run) reconciles(perSecond float64, length time.Duration) {
	d, end := r.dice(), r.now()+length
	r.jobs.Go(func() {
		for r.now() < end {
			time.Sleep(time.Duration(d.ExpFloat64() / perSecond * float64(sec)))
			calls := []*call{
				write("calls", http.MethodPatch, podsPath+"/x")(d),
				write("statuses", http.MethodPatch, collection(0)+"/x/status")(d),
				write("events", http.MethodPost, "/api/v1/namespaces/apps/events")(d),
			}
			r.jobs.Go(func() {
				start := time.Now()
				for _, c := range calls {
					_ = r.send(r.client, c)
				}
				r.record("reconciles", time.Since(start), nil)
			})
		}
	})
}

func TestTheOnlyApiserverRestarts(t *testing.T) {
	const down, open = 6 * sec, 9 * sec
	s := modest()
	s.fault = restart(down, open)
	compareBoth(t, s, qps50, func(r *run) {
		r.poisson(30, 20*sec, r.apart(open, write("before the port opens", http.MethodPatch, collection(0)+"/x")))
	})
}

func TestThreeApiserversRestartInTurn(t *testing.T) {
	s := roomy()
	s.replicas, s.stopping = 3, rollingRestart(5*sec, 8*sec)
	compareBoth(t, s, qps50, func(r *run) { r.reconciles(12, 35*sec) })
}

// A stock client's limiter lets few calls meet the closed port, and a lifted one many.
func TestTheOnlyApiserverRestartsUnderABacklog(t *testing.T) {
	s := roomy()
	s.fault = restart(6*sec, 9*sec)
	qpsUnset.compare(t, s, bursts(200, dice.patch))
}

// Each replica asks the lease to stay away for 5 s, by when the next one is stopping.
func TestApiserversRestartInQuickSuccession(t *testing.T) {
	s := roomy()
	s.replicas, s.stopping = 3, rollingRestart(5*sec, 4*sec)
	_, got := qpsUnset.compare(t, s, bursts(200, dice.patch))
	if got.lostLease {
		t.Error("the lease was lost")
	}
}

// sameUser returns a stock client of another process with the controller's service account.
func (r *run) sameUser() rest.Interface {
	l := r.server.link(1)
	l.neighbour = true
	return corev1.NewForConfigOrDie(&rest.Config{Host: host, QPS: -1, Transport: l}).RESTClient()
}

// An operator shares its service account with its DaemonSet, whose 1,000 pods restart
// and list. The level drops requests for a while, so its Retry-After grows.
func TestOwnDaemonSetRestarts(t *testing.T) {
	s := roomy()
	s.leaseLevel = true
	restart := func(r *run) {
		r.reconciles(8, 60*sec)
		agents := r.sameUser()
		for range 1000 {
			d := r.dice()
			r.rest.Go(func() {
				time.Sleep(5*sec + time.Duration(d.Int64N(int64(10*sec))))
				for range 2 {
					c := uncounted(heavyList(60 * ms))(d)
					c.wait += d.around(300*ms, 0.3)
					_ = r.send(agents, c)
				}
			})
		}
	}
	runBoth(t, qps50, func(t *testing.T, c controller) { c.comparePooled(t, 10, s, restart) })
}

// kube-controller-manager gives each controller a clientset. One creates pods in bulk,
// one deletes them, and one marks a few as not ready within 5 s.
func TestAClientsetForEachController(t *testing.T) {
	compareBoth(t, roomy(), qps20, func(r *run) {
		r.pool(r.newClientset(), 500, 1000, write("creates", http.MethodPost, podsPath))
		r.pool(r.newClientset(), 20, 1000, write("deletes", http.MethodDelete, podsPath+"/x"))
		r.poisson(12, 30*sec, within(5*sec, write("statuses", http.MethodPut, podsPath+"/x/status")))
	})
}

// The webhook that verifies the images of 300 pods does eight a second.
func TestAnUnsetQPSMeetsASlowVerifier(t *testing.T) {
	compareBoth(t, roomy().away(2*ms), qpsUnset, bulk(300, verified(125*ms)))
}

func TestAnUnsetQPSMeetsHeavyLists(t *testing.T) {
	compareBoth(t, modest(), qpsUnset, bulk(200, heavyList(150*ms)))
}

// An idle level has lent most of its seats, and gets them back within 10 s.
func TestALevelThatHasLentItsSeats(t *testing.T) {
	s := roomy()
	s.borrows = true
	compareBoth(t, s, qps50, workers(200, 4000, hooked(300*ms)))
}

// A container at its CPU limit is stopped for 80 ms in every 100.
func TestAControllerAtItsCPULimit(t *testing.T) {
	s := roomy()
	s.paused = func(at time.Duration) time.Duration { return pauses(100*ms, 80*ms)(at, nil) }
	compareBoth(t, s, qps50, workers(100, 3000, dice.patch))
}

// The headers of a large list come at once, and its body takes seconds.
func TestListsThatStreamSlowly(t *testing.T) {
	compareBoth(t, roomy().away(10*ms), qps20, func(r *run) {
		r.reconciles(3, 20*sec)
		r.pool(r.client, 50, 200, func(d dice) *call {
			c := as("lists", heavyList(20*ms))(d)
			c.stream = d.around(3*sec, 0.3)
			return c
		})
	})
}
