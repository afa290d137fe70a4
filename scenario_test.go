package headway_test

import (
	"math/rand/v2"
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
		script(r, r.pacer())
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
	// Much depends on which answers come first.
	const seeds = 8
	var sum float64
	for seed := range uint64(seeds) {
		scenario(t, func(s *modelSettings) { s.distance, s.spread = 50*msec, sec }, func(r *modelRun, p *headway.Pacer) {
			r.chance = rand.New(rand.NewPCG(*scenarioSeed, seed+1))
			r.load(p, "us", "pods", 100, 0, 60*sec)
			r.wg.Wait()
			perSecond := r.window(5*sec, 60*sec, "").perSecond
			r.atLeast("requests a second, of 180 with no limit", perSecond, 130)
			sum += perSecond
		})
	}
	if mean := sum / seeds; mean < 155 {
		t.Errorf("the mean is %.4g requests a second, want at least 155", mean)
	}
}
