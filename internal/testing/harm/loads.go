package harm

import (
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// poisson starts calls at random, whether or not earlier ones have ended.
func (r *run) poisson(perSecond float64, length time.Duration, next func(dice) *call) {
	d, end := r.dice(), r.now()+length
	r.jobs.Go(func() {
		for r.now() < end {
			time.Sleep(time.Duration(d.ExpFloat64() / perSecond * float64(sec)))
			c := next(d)
			r.jobs.Go(func() { _ = r.send(r.client, c) })
		}
	})
}

// burst starts n calls at once.
func (r *run) burst(n int, next func(dice) *call) { r.pool(r.client, n, n, next) }

// pool has some workers make n calls, each after its last.
func (r *run) pool(client rest.Interface, workers, n int, next func(dice) *call) {
	r.reconcile(client, workers, n, func(d dice) []*call { return []*call{next(d)} })
}

// reconcile has some workers get through n items, each a series of calls.
func (r *run) reconcile(client rest.Interface, workers, n int, next func(dice) []*call) {
	d, items := r.dice(), make([][]*call, n)
	for i := range items {
		items[i] = next(d)
	}
	var taken atomic.Int64
	for range workers {
		r.jobs.Go(func() {
			for i := taken.Add(1); i <= int64(n); i = taken.Add(1) {
				for _, c := range items[i-1] {
					_ = r.send(client, c)
				}
			}
		})
	}
}

// every calls f once in each period until the jobs end.
func (r *run) every(period time.Duration, f func()) {
	r.rest.Go(func() {
		tick := time.NewTicker(period)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				f()
			case <-r.over:
				return
			}
		}
	})
}

const leasePath = "/apis/coordination.k8s.io/v1/namespaces/apps/leases/leader"

// renew keeps a lease with leader election's default period and deadline.
func (r *run) renew(client rest.Interface) {
	d := r.dice()
	r.every(2*sec, func() {
		c := d.request(http.MethodPut, leasePath)
		c.group, c.deadline = "lease", 10*sec
		_ = r.send(client, c)
	})
}

// keep has n workers make calls from one time of the run to another.
func (r *run) keep(client rest.Interface, n int, from, to time.Duration, next func(dice) *call) {
	for range n {
		d := r.dice()
		r.jobs.Go(func() {
			time.Sleep(from - r.now())
			for r.now() < to {
				c := next(d)
				c.abandon = to
				_ = r.send(client, c)
			}
		})
	}
}

// job starts n calls at once, and returns how long they took.
func (r *run) job(n int, next func(dice) *call) time.Duration {
	start := r.now()
	r.burst(n, next)
	r.jobs.Wait()
	return r.now() - start
}

func steady(perSecond float64, length time.Duration, next func(dice) *call) func(*run) {
	return func(r *run) { r.poisson(perSecond, length, next) }
}

func workers(n, calls int, next func(dice) *call) func(*run) {
	return func(r *run) { r.pool(r.client, n, calls, next) }
}

func bursts(n int, next func(dice) *call) func(*run) {
	return func(r *run) {
		for range loadFor / (4 * sec) {
			r.burst(n, next)
			time.Sleep(4 * sec)
		}
	}
}
