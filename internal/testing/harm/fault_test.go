package harm

import (
	"context"
	"net/http"
	"syscall"
	"testing"
	"time"
)

// Faults, and the way back from them.

// apart counts the calls that start after a time on their own.
func (r *run) apart(after time.Duration, next func(dice) *call) func(dice) *call {
	return func(d dice) *call {
		c := next(d)
		if r.now() > after {
			c.group = "afterwards"
		}
		return c
	}
}

func TestConnectionRefusedFor10s(t *testing.T) {
	s := outage(10*sec, func(context.Context, *call) (*http.Response, error) { return nil, syscall.ECONNREFUSED })
	compare(t, s, func(r *run) { r.poisson(200, 25*sec, r.apart(15*sec, dice.patch)) })
}

func TestEverythingRejectedFor5s(t *testing.T) {
	compare(t, outage(5*sec, rejectAll), func(r *run) { r.poisson(200, 30*sec, r.apart(10*sec, dice.patch)) })
}

// Three rejections in a quiet moment, and a job 3 s later.
func TestJobSoonAfterABriefRejection(t *testing.T) {
	compare(t, outage(200*ms, rejectAll), func(r *run) {
		r.poisson(20, 8*sec, uncounted(hooked(100*ms)))
		time.Sleep(8 * sec)
		r.pool(r.client, 50, 500, hooked(100*ms))
	})
}

func TestStatusWritesRejectedFor8s(t *testing.T) {
	compare(t, outage(8*sec, rejectAll), steady(20, 30*sec, func(d dice) *call {
		return d.request(http.MethodPatch, "/apis/apps/v1/namespaces/apps/deployments/x/status")
	}))
}

// A gateway rejects 2% of the requests, whatever the load.
func TestStrayRejections(t *testing.T) {
	compare(t, roomy().away(30*ms), func(r *run) {
		r.flaky(0.02)
		r.poisson(200, 40*sec, dice.patch)
	})
}

func TestEtcdFrozenFor5s(t *testing.T) {
	s := roomy()
	s.extra = frozen(5*sec, 10*sec)
	compare(t, s, func(r *run) { r.poisson(100, 25*sec, r.apart(10*sec, within(10*sec, hooked(30*ms)))) })
}

// The one HTTP/2 connection goes silent. Its health check closes it after 45 s.
func TestBlackHoledConnection(t *testing.T) {
	compare(t, roomy(), func(r *run) {
		r.server.fault = func(ctx context.Context, at time.Duration, _ *call) (*http.Response, error) {
			if at < 5*sec || at >= 50*sec {
				return nil, nil
			}
			if err := sleep(ctx, 50*sec-at); err != nil {
				return nil, err
			}
			return nil, syscall.ETIMEDOUT
		}
		r.poisson(50, 70*sec, r.apart(52*sec, dice.patch))
	})
}

// A client that keeps testing the outage keeps the Retry-After high, and then waits it out.
func TestALongOutageLetsTheRetryAfterFall(t *testing.T) {
	s := roomy()
	s.leaseLevel = true
	controller{wiring: ownLock, qps: -1}.compare(t, s, func(r *run) {
		r.overload(55 * sec)
		r.pool(r.client, 130, 500, within(100*sec, verified(45*ms)))
	})
}
