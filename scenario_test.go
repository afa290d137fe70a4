package headway_test

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headway/headway"
)

// Each scenario is something that the limit must survive. Unless it says
// otherwise, the server takes 500 requests a second.
func scenario(t *testing.T, change func(*modelSettings), script func(r *modelRun, p *headway.Pacer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		settings := modelSettings{workers: 2, work: 4 * time.Millisecond}
		if change != nil {
			change(&settings)
		}
		r := &modelRun{modelServer: newModelServer(settings), t: t}
		script(r, quietPacer(t, headway.Policy{}))
		r.wg.Wait()
	})
}

const (
	msec = time.Millisecond
	sec  = time.Second
)

func TestLimitKeepsTheServerBusyAndItsQueueShort(t *testing.T) {
	scenario(t, nil, func(r *modelRun, p *headway.Pacer) {
		r.load(nil, "stock", "pods", 1000, 0, 4*sec)
		r.load(p, "us", "pods", 1000, 7*sec, 17*sec)
		r.wg.Wait()
		r.atLeast("latency with no limit", r.window(2*sec, 4*sec, "stock").latency.Seconds(), 1.5)
		w := r.window(7*sec, 17*sec, "us")
		r.atLeast("requests a second", w.perSecond, 495)
		r.atMost("latency", w.latency.Seconds(), 0.12)
	})
}

func TestLimitSurvivesSlowListsAmongFastPatches(t *testing.T) {
	lists := func(s *modelSettings) {
		s.workers, s.work, s.hook = 8, 16*msec, map[string]time.Duration{"lists": 900 * msec}
	}
	scenario(t, lists, func(r *modelRun, p *headway.Pacer) {
		r.load(p, "us", "pods", 500, 0, 10*sec)
		r.load(p, "us", "lists", 5, 0, 10*sec)
		r.wg.Wait()
		r.atLeast("patches a second", r.window(sec, 10*sec, "pods").perSecond, 480)
		r.atLeast("lists a second", r.window(sec, 10*sec, "lists").perSecond, 4.4)
	})
}

func TestLimitSurvivesAWebhookOnOneResource(t *testing.T) {
	webhook := func(s *modelSettings) { s.hook = map[string]time.Duration{"claims": 100 * msec} }
	scenario(t, webhook, func(r *modelRun, p *headway.Pacer) {
		r.load(p, "us", "claims", 500, 0, 10*sec)
		r.load(p, "us", "pods", 500, 5*sec, 10*sec)
		r.wg.Wait()
		r.atLeast("claims a second, alone", r.window(0, 5*sec, "claims").perSecond, 450)
		r.atLeast("requests a second, together", r.window(5*sec, 10*sec, "").perSecond, 490)
		r.atLeast("claims a second, together", r.window(6*sec, 10*sec, "claims").perSecond, 100)
		r.atLeast("pods a second, together", r.window(6*sec, 10*sec, "pods").perSecond, 100)
	})
}

func TestLimitRampsUpQuicklyOnADistantServer(t *testing.T) {
	for _, distance := range []time.Duration{50 * msec, 300 * msec} {
		t.Run(distance.String(), func(t *testing.T) {
			scenario(t, func(s *modelSettings) { s.distance = distance }, func(r *modelRun, p *headway.Pacer) {
				r.atMost("seconds for 5,000", r.job(p, 5000).Seconds(), (10.3*float64(sec)+6*float64(distance))/float64(sec))
			})
		})
	}
}

func TestLimitFollowsABaselineThatShiftsForGood(t *testing.T) {
	scenario(t, nil, func(r *modelRun, p *headway.Pacer) {
		r.at(3*sec, func(s *modelSettings) { s.distance = 200 * msec })
		r.at(15*sec, func(s *modelSettings) { s.distance = 0 })
		r.load(p, "us", "pods", 1000, 0, 22*sec)
		r.wg.Wait()
		r.atLeast("requests a second, once slower", r.window(8*sec, 15*sec, "").perSecond, 440)
		r.atMost("latency, once fast again", r.window(20*sec, 22*sec, "").latency.Seconds(), 0.12)
	})
}

func TestLimitKeepsAShareBesideANeighbourThatQueues(t *testing.T) {
	scenario(t, nil, func(r *modelRun, p *headway.Pacer) {
		r.load(p, "us", "pods", 500, 0, 25*sec)
		r.load(nil, "neighbour", "pods", 200, 2*sec, 25*sec)
		r.wg.Wait()
		r.atLeast("our requests a second", r.window(12*sec, 25*sec, "us").perSecond, 100)
		r.atLeast("the neighbour's", r.window(12*sec, 25*sec, "neighbour").perSecond, 200)
	})
}

func TestLimitDoesNotGrowWhileUnused(t *testing.T) {
	scenario(t, nil, func(r *modelRun, p *headway.Pacer) {
		r.load(p, "us", "pods", 2, 0, 5*sec)
		r.wg.Wait()
		time.Sleep(time.Minute)
		r.atMost("limit", float64(mainLane(p).Limit), 8)
	})
}

// A stopped process sees every request in flight take as long as the stop.
func TestLimitRegainsItsPaceAfterADebuggerStop(t *testing.T) {
	scenario(t, func(s *modelSettings) { s.distance = 50 * msec }, func(r *modelRun, p *headway.Pacer) {
		for _, stop := range []time.Duration{3 * sec, 66*sec + 100*msec} { // between dips, and in one
			time.AfterFunc(stop, func() { r.stop(time.Minute) })
		}
		r.load(p, "us", "pods", 500, 0, 130*sec)
		r.wg.Wait()
		r.atLeast("requests in the second after the first stop", r.window(63*sec, 64*sec, "").perSecond, 450)
		r.atLeast("requests in the second after the second", r.window(126100*msec, 127100*msec, "").perSecond, 450)
		r.atMost("latency afterwards", r.window(128500*msec, 130*sec, "").latency.Seconds(), 0.2)
	})
}

func TestLimitIsNotFooledByLatencyThatVariesByNature(t *testing.T) {
	scenario(t, func(s *modelSettings) { s.distance, s.spread = 50*msec, sec }, func(r *modelRun, p *headway.Pacer) {
		r.load(p, "us", "pods", 100, 0, 60*sec)
		r.wg.Wait()
		r.atLeast("requests a second, of 180 with no limit", r.window(5*sec, 60*sec, "").perSecond, 150)
	})
}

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

func TestOneOperationsRejectionsLeaveTheOthersAlone(t *testing.T) {
	scenario(t, func(s *modelSettings) { s.distance = 50 * msec }, func(r *modelRun, p *headway.Pacer) {
		aggregated := &modelRun{modelServer: newModelServer(modelSettings{workers: 2, work: 20 * msec, wall: 2}), t: r.t}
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

// Latecomers take the others' queue for the unloaded latency until a dip shows them.
func TestClientsShareAServer(t *testing.T) {
	for name, wall := range map[string]int{"queueing": 0, "rejecting": 40} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(s *modelSettings) { s.wall = wall }, func(r *modelRun, _ *headway.Pacer) {
				const clients = 8
				for i := range clients {
					r.load(quietPacer(r.t, headway.Policy{}), fmt.Sprint(i), "pods", 200, time.Duration(i)*700*msec, 40*sec)
				}
				r.wg.Wait()
				var sum, squares float64
				least := math.Inf(1)
				for i := range clients {
					share := r.window(24*sec, 40*sec, fmt.Sprint(i)).perSecond
					sum, squares, least = sum+share, squares+share*share, min(least, share)
				}
				if wall == 0 {
					r.atLeast("Jain's index", sum*sum/(clients*squares), 0.9)
				}
				// A wall doesn't tell a client how much the others have, so the first keep more.
				r.atLeast("the smallest share", least, 10)
				r.atLeast("requests a second", sum, 490)
				r.atMost("latency at the end", r.window(35*sec, 40*sec, "").latency.Seconds(), 0.25)
				r.atMost("part rejected", r.window(10*sec, 40*sec, "").rejected, 0.02)
			})
		})
	}
}
