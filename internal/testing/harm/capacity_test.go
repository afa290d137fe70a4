package harm

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// Servers that reject, and never queue.

func TestStaysUnderACapacity(t *testing.T) {
	for _, seats := range []int{3, 10, 40} {
		t.Run(fmt.Sprint(seats), func(t *testing.T) {
			observe(t, plain().holding(seats), func(r *run) {
				r.keep(r.client, 1500, 0, 20*sec, costing("pods", 0, time.Duration(seats)*2*ms))
				w := r.window(0, 20*sec, "")
				r.atMost("part rejected", w.rejected, 0.005)
				r.atLeast("requests a second", w.perSecond, 0.95*500*float64(seats*9/10)/float64(seats))
			})
		})
	}
}

// A rejection near the end would add its Retry-After to the whole job.
func TestDoesNotProbeAtTheEndOfAJob(t *testing.T) {
	for _, n := range []int{1000, 1300, 1700, 2100} {
		observe(t, plain().holding(10), func(r *run) {
			r.atMost("time against the ideal", r.job(n, pods).Seconds()/(float64(n)/500), 1.03)
		})
	}
}

// One slow round makes a backlog look long enough to hide a probe.
func TestDoesNotProbeAfterAHiccupNearTheEnd(t *testing.T) {
	for hiccup := 1200 * ms; hiccup < 1800*ms; hiccup += 100 * ms {
		s := plain().holding(10)
		s.extra = between(hiccup, hiccup+200*ms, 32*ms)
		observe(t, s, func(r *run) {
			r.atMost("seconds, of 2.175 at best", r.job(4000, costing("pods", ms, 0)).Seconds(), 2.25)
		})
	}
}

// Finding the capacity costs a Retry-After, which a short job has no time to hide.
func TestShortJobEndsSoonAfterItsOneRetry(t *testing.T) {
	observe(t, plain().holding(10), func(r *run) {
		r.atMost("seconds for 2,000", r.job(2000, costing("pods", ms, 0)).Seconds(), 1.1)
	})
}

func TestFollowsACapacityThatHalvesAndReturns(t *testing.T) {
	observe(t, plain().holding(20), func(r *run) {
		r.at(5*sec, func(s *server) { s.seats = 10 })
		r.at(10*sec, func(s *server) { s.seats = 20 })
		r.keep(r.client, 1500, 0, 20*sec, costing("pods", 0, 40*ms))
		r.atLeast("requests a second, halved", r.window(6*sec, 10*sec, "").perSecond, 215)
		r.atLeast("requests a second, returned", r.window(13*sec, 20*sec, "").perSecond, 430)
		r.atMost("part rejected", r.window(0, 20*sec, "").rejected, 0.005)
	})
}

func TestRecoversFromOneStrayRejection(t *testing.T) {
	s := plain().away(20 * ms)
	s.fault = func(_ context.Context, at time.Duration, _ *call) (*http.Response, error) {
		if at < 500*ms {
			return tooMany(), nil
		}
		return nil, nil
	}
	observe(t, s, func(r *run) {
		r.job(1, pods)
		r.atMost("seconds for 1,000, of 2 with no limit", r.job(1000, pods).Seconds(), 2.6)
	})
}

func TestRejectionsThatAreNotItsDoing(t *testing.T) {
	for _, part := range []float64{0.01, 0.05, 0.2} {
		t.Run(fmt.Sprint(part), func(t *testing.T) {
			observe(t, plain().away(50*ms), func(r *run) {
				r.flaky(part)
				r.keep(r.client, 1000, 0, 30*sec, pods)
				r.atLeast("requests a second", r.window(0, 30*sec, "").perSecond, 350)
			})
		})
	}
}

func TestACapacityBehindAFlakyGateway(t *testing.T) {
	observe(t, plain().holding(20), func(r *run) {
		r.flaky(0.05)
		r.keep(r.client, 1000, 0, 20*sec, costing("pods", 0, 40*ms))
		w := r.window(0, 20*sec, "")
		r.atLeast("requests a second", w.perSecond, 250)
		r.atMost("part rejected", w.rejected, 0.12)
	})
}

// An aggregated API with two seats stands behind the apiserver.
func TestOneOperationsCapacityLeavesTheOthersAlone(t *testing.T) {
	var busy atomic.Int32
	s := plain().away(50 * ms)
	s.fault = func(ctx context.Context, _ time.Duration, c *call) (*http.Response, error) {
		if !strings.Contains(c.path, "metrics") {
			return nil, nil
		}
		defer busy.Add(-1)
		if busy.Add(1) > 2 {
			return tooMany(), nil
		}
		return answer(http.StatusOK), sleep(ctx, 20*ms)
	}
	observe(t, s, func(r *run) {
		r.keep(r.client, 100, sec, 5*sec, costing("metrics", 0, 0))
		r.keep(r.client, 500, 0, 5*sec, pods)
		r.atLeast("pods a second", r.window(sec, 5*sec, "pods").perSecond, 470)
	})
}

func TestManyOperationsStayUnderOneCapacity(t *testing.T) {
	observe(t, plain().holding(10), func(r *run) {
		for i := range 20 {
			r.keep(r.client, 100, 0, 20*sec, as("calls", costing(fmt.Sprint("kind", i), 4*ms, 0)))
		}
		w := r.window(0, 20*sec, "")
		r.atMost("part rejected", w.rejected, 0.01)
		r.atLeast("requests a second", w.perSecond, 490)
	})
}

// Each could take the rejections that the others cause for a flaky gateway's.
func TestClientsDoNotTolerateEachOthersRejections(t *testing.T) {
	observe(t, plain().holding(40).away(ms), func(r *run) {
		r.join(16, 100, 300*ms, 25*sec, pods)
		w := r.window(12*sec, 25*sec, "")
		r.atMost("part rejected", w.rejected, 0.05)
		r.atLeast("requests a second", w.perSecond, 490)
	})
}

// A program that starts thousands of goroutines reads its first answers late, and so
// takes larger steps. That misses the usual 0.5%. This line only keeps it from growing.
func TestBusyProgramOvershootsASmallServerOnlyOnce(t *testing.T) {
	s := plain().holding(10)
	s.extra = frozen(0, 80*ms)
	observe(t, s, func(r *run) {
		r.job(3000, costing("pods", ms, 0))
		r.atMost("part rejected", r.window(0, time.Minute, "").rejected, 0.01)
	})
}
