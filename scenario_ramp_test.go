package headway_test

import (
	"testing"
	"time"

	"github.com/headway/headway"
)

func TestLimitRampsUpQuicklyOnADistantServer(t *testing.T) {
	for _, distance := range []time.Duration{50 * msec, 300 * msec} {
		t.Run(distance.String(), func(t *testing.T) {
			scenario(t, func(s *modelSettings) { s.distance = distance }, func(r *modelRun, p *headway.Pacer) {
				r.atMost("seconds for 5,000", r.job(p, 5000).Seconds(), (10.3*float64(sec)+6*float64(distance))/float64(sec))
			})
		})
	}
}

// On a server this large, ramping up is all that a job can lose.
func TestLimitRampsUpInAFewRoundTrips(t *testing.T) {
	for name, c := range map[string]struct {
		distance, hook time.Duration
		trips          float64
	}{
		"a host known to be distant": {distance: 50 * msec, trips: 5},
		"a webhook on a near host":   {hook: 100 * msec, trips: 6},
		"a very slow webhook":        {hook: 3 * sec, trips: 8},
	} {
		t.Run(name, func(t *testing.T) {
			large := func(s *modelSettings) {
				s.workers, s.distance, s.hook = 1000, c.distance, map[string]time.Duration{"pods": c.hook}
			}
			scenario(t, large, func(r *modelRun, p *headway.Pacer) {
				r.send(t.Context(), p, r.caller("us", "leases"))
				trip := c.distance + c.hook + r.now.work
				r.atMost("round trips for 600", float64(r.job(p, 600).Round(trip)/trip), c.trips)
			})
		})
	}
}

func TestLimitTakesSmallStepsForAShortQueue(t *testing.T) {
	slowAndSmall := func(s *modelSettings) { s.wall, s.hook = 10, map[string]time.Duration{"pods": 100 * msec} }
	scenario(t, slowAndSmall, func(r *modelRun, p *headway.Pacer) {
		r.send(t.Context(), p, r.caller("us", "leases"))
		r.load(p, "us", "pods", 20, 0, 4*sec)
		r.wg.Wait()
		r.atMost("part rejected", r.window(0, 4*sec, "").rejected, 0.005)
	})
}

// A program that starts thousands of goroutines reads its first answers late.
func TestLimitDoesNotTakeABusyProgramForADistantServer(t *testing.T) {
	scenario(t, func(s *modelSettings) { s.wall, s.work = 10, msec }, func(r *modelRun, p *headway.Pacer) {
		r.stop(80 * msec)
		r.job(p, 3000)
		r.atMost("part rejected", r.window(0, time.Minute, "").rejected, 0.001)
	})
}

func TestLimitDoesNotDipInABurstThatIsNearlyOver(t *testing.T) {
	for _, after := range []time.Duration{0, 700 * msec, 1400 * msec} {
		scenario(t, func(s *modelSettings) { s.distance = 100 * msec }, func(r *modelRun, p *headway.Pacer) {
			r.job(p, 1000)
			time.Sleep(after)
			r.atMost("seconds for 900, of 1.9 with no limit", r.job(p, 900).Seconds(), 1.91)
		})
	}
}
