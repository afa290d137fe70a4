package headway_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/headway/headway"
)

func TestLimitStaysUnderAWall(t *testing.T) {
	for _, wall := range []int{3, 10, 40} {
		t.Run(fmt.Sprint(wall), func(t *testing.T) {
			walled := func(s *modelSettings) { s.wall, s.workers, s.work = wall, wall, time.Duration(wall)*2*msec }
			scenario(t, walled, func(r *modelRun, p *headway.Pacer) {
				r.load(p, "us", "pods", 1500, 0, 20*sec)
				r.wg.Wait()
				w := r.window(0, 20*sec, "")
				r.atMost("part rejected", w.rejected, 0.005)
				r.atLeast("requests a second", w.perSecond, 0.95*500*float64(wall*9/10)/float64(wall))
			})
		})
	}
}

// A rejection near the end would add its Retry-After to the whole job.
func TestLimitDoesNotProbeAtTheEndOfAJob(t *testing.T) {
	for _, n := range []int{1000, 1300, 1700, 2100} {
		scenario(t, func(s *modelSettings) { s.wall = 10 }, func(r *modelRun, p *headway.Pacer) {
			r.atMost("time against the ideal", r.job(p, n).Seconds()/(float64(n)/500), 1.03)
		})
	}
}

// One slow round makes a backlog look long enough to hide a probe.
func TestLimitDoesNotProbeAfterAHiccupNearTheEnd(t *testing.T) {
	for hiccup := 1200 * msec; hiccup < 1800*msec; hiccup += 100 * msec {
		scenario(t, func(s *modelSettings) { s.wall, s.work = 10, msec }, func(r *modelRun, p *headway.Pacer) {
			r.at(hiccup, func(s *modelSettings) { s.work = 8 * msec })
			r.at(hiccup+200*msec, func(s *modelSettings) { s.work = msec })
			r.atMost("seconds, of 2.175 at best", r.job(p, 4000).Seconds(), 2.25)
		})
	}
}

// Finding the wall costs a Retry-After, which a short job has no time to hide.
func TestShortJobEndsSoonAfterItsOneRetry(t *testing.T) {
	for seed := range uint64(10) {
		scenario(t, func(s *modelSettings) { s.wall, s.work = 10, msec }, func(r *modelRun, p *headway.Pacer) {
			p.DrawJitterFrom(rand.NewPCG(*scenarioSeed, seed))
			r.atMost("seconds for 2,000", r.job(p, 2000).Seconds(), 1.1)
		})
	}
}

func TestLimitFollowsCapacityThatHalvesAndReturns(t *testing.T) {
	scenario(t, func(s *modelSettings) { s.wall, s.workers, s.work = 20, 20, 40*msec }, func(r *modelRun, p *headway.Pacer) {
		r.at(5*sec, func(s *modelSettings) { s.wall = 10 })
		r.at(10*sec, func(s *modelSettings) { s.wall = 20 })
		r.load(p, "us", "pods", 1500, 0, 20*sec)
		r.wg.Wait()
		r.atLeast("requests a second, halved", r.window(6*sec, 10*sec, "").perSecond, 215)
		r.atLeast("requests a second, returned", r.window(13*sec, 20*sec, "").perSecond, 430)
		r.atMost("part rejected", r.window(0, 20*sec, "").rejected, 0.005)
	})
}

func TestLimitRecoversFromOneStrayRejection(t *testing.T) {
	scenario(t, func(s *modelSettings) { s.flaky, s.distance = 1, 20*msec }, func(r *modelRun, p *headway.Pacer) {
		r.at(500*msec, func(s *modelSettings) { s.flaky = 0 })
		r.job(p, 1)
		r.atMost("seconds for 1,000, of 2 with no limit", r.job(p, 1000).Seconds(), 2.6)
	})
}

func TestLimitDoesNotCollapseUnderRejectionsThatAreNotItsDoing(t *testing.T) {
	for _, flaky := range []float64{0.01, 0.05, 0.2} {
		t.Run(fmt.Sprint(flaky), func(t *testing.T) {
			scenario(t, func(s *modelSettings) { s.flaky, s.distance = flaky, 50*msec }, func(r *modelRun, p *headway.Pacer) {
				r.load(p, "us", "pods", 1000, 0, 30*sec)
				r.wg.Wait()
				r.atLeast("requests a second", r.window(0, 30*sec, "").perSecond, 350)
			})
		})
	}
}

func TestLimitDoesNotCollapseAtAWallBehindAFlakyGateway(t *testing.T) {
	both := func(s *modelSettings) { s.flaky, s.wall, s.workers, s.work = 0.05, 20, 20, 40*msec }
	scenario(t, both, func(r *modelRun, p *headway.Pacer) {
		r.load(p, "us", "pods", 1000, 0, 20*sec)
		r.wg.Wait()
		w := r.window(0, 20*sec, "")
		r.atLeast("requests a second", w.perSecond, 250)
		r.atMost("part rejected", w.rejected, 0.12)
	})
}

func TestOneOperationsRejectionsLeaveTheOthersAlone(t *testing.T) {
	scenario(t, func(s *modelSettings) { s.distance = 50 * msec }, func(r *modelRun, p *headway.Pacer) {
		aggregated := &modelRun{modelServer: newModelServer(modelSettings{workers: 2, work: 20 * msec, wall: 2}), t: r.t, callers: slots / 2}
		aggregated.load(p, "us", "metrics", 100, sec, 5*sec)
		r.load(p, "us", "pods", 500, 0, 5*sec)
		r.wg.Wait()
		aggregated.wg.Wait()
		r.atLeast("pods a second", r.window(sec, 5*sec, "").perSecond, 470)
	})
}

func TestManyOperationsStayUnderOneWall(t *testing.T) {
	scenario(t, func(s *modelSettings) { s.wall = 10 }, func(r *modelRun, p *headway.Pacer) {
		for i := range 20 {
			r.load(p, "us", fmt.Sprint("kind", i), 100, 0, 20*sec)
		}
		r.wg.Wait()
		w := r.window(0, 20*sec, "")
		r.atMost("part rejected", w.rejected, 0.01)
		r.atLeast("requests a second", w.perSecond, 490)
	})
}
