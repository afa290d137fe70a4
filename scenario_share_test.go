package headway_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/headway/headway"
)

// Latecomers take the others' queue for the unloaded latency until a dip shows them.
func TestClientsShareAServer(t *testing.T) {
	for name, wall := range map[string]int{"queueing": 0, "rejecting": 40} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(s *modelSettings) { s.wall = wall }, func(r *modelRun, _ *headway.Pacer) {
				const clients = 8
				for i := range clients {
					r.load(r.pacer(), fmt.Sprint(i), "pods", 200, time.Duration(i)*700*msec, 40*sec)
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

// Each takes the rejections that the others cause for a flaky gateway's. If all go
// on tolerating them, they keep each other's estimate true.
func TestClientsDoNotTolerateEachOthersRejections(t *testing.T) {
	for seed := range uint64(4) {
		scenario(t, func(s *modelSettings) { s.wall = 40 }, func(r *modelRun, _ *headway.Pacer) {
			r.chance = rand.New(rand.NewPCG(*scenarioSeed, seed))
			for i := range 16 {
				r.load(r.pacer(), fmt.Sprint(i), "pods", 100, time.Duration(i)*300*msec, 25*sec)
			}
			r.wg.Wait()
			w := r.window(12*sec, 25*sec, "")
			r.atMost("part rejected", w.rejected, 0.05)
			r.atLeast("requests a second", w.perSecond, 490)
		})
	}
}

// With a queue of seconds, dips that ran into each other would never drain it.
func TestManyLatecomersDrainTheirQueue(t *testing.T) {
	scenario(t, nil, func(r *modelRun, _ *headway.Pacer) {
		r.chance = rand.New(rand.NewPCG(*scenarioSeed, 4))
		for i := range 16 {
			r.load(r.pacer(), fmt.Sprint(i), "pods", 200, time.Duration(i)*700*msec, 80*sec)
		}
		r.wg.Wait()
		r.atMost("latency at the end", r.window(74*sec, 80*sec, "").latency.Seconds(), 0.3)
	})
}

// Each sees the others' first requests as its unloaded latency.
func TestClientsThatStartTogetherDoNotFloodANearServer(t *testing.T) {
	scenario(t, func(s *modelSettings) { s.work = 1500 * time.Microsecond }, func(r *modelRun, _ *headway.Pacer) {
		var pacers [8]*headway.Pacer
		for i := range pacers {
			pacers[i] = r.pacer()
			r.send(r.t.Context(), pacers[i], r.caller("", "leases"))
		}
		time.Sleep(100 * msec)
		r.stop(100 * msec)
		for i, p := range pacers {
			r.load(p, fmt.Sprint(i), "pods", 300, 0, 1900*msec)
		}
		r.wg.Wait()
		r.atMost("latency", r.window(0, 1900*msec, "pods").latency.Seconds(), 0.17)
	})
}
