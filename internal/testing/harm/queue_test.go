package harm

import (
	"fmt"
	"math"
	"testing"
	"time"
)

// Servers that queue, and never reject.

// shortQueue is twice the default delayTarget, in seconds.
const shortQueue = 0.3

// afterASlowSpell is longer, since the window falls only at the next queue test.
const afterASlowSpell = 0.6

func TestKeepsTheServerBusyAndItsQueueShort(t *testing.T) {
	observe(t, plain(), func(r *run) {
		r.keep(r.newClient(stock), 1000, 0, 4*sec, as("stock", pods))
		r.keep(r.client, 1000, 7*sec, 17*sec, pods)
		r.atLeast("latency with no limit", r.window(2*sec, 4*sec, "stock").latency, 1.5)
		w := r.window(7*sec, 17*sec, "pods")
		r.atLeast("requests a second", w.perSecond, 495)
		r.atMost("latency", w.latency, shortQueue)
	})
}

func TestSlowListsAmongFastPatches(t *testing.T) {
	s := plain()
	s.cores = 8
	observe(t, s, func(r *run) {
		r.keep(r.client, 500, 0, 10*sec, costing("pods", 16*ms, 0))
		r.keep(r.client, 5, 0, 10*sec, costing("lists", 16*ms, 900*ms))
		r.atLeast("patches a second", r.window(sec, 10*sec, "pods").perSecond, 480)
		// Each list also waits in the server's queue.
		r.atLeast("lists a second", r.window(sec, 10*sec, "lists").perSecond, 5/(0.95+shortQueue))
	})
}

func TestAWebhookOnOneResource(t *testing.T) {
	observe(t, plain(), func(r *run) {
		r.keep(r.client, 500, 0, 10*sec, costing("claims", 4*ms, 100*ms))
		r.keep(r.client, 500, 5*sec, 10*sec, pods)
		r.atLeast("claims a second, alone", r.window(0, 5*sec, "claims").perSecond, 450)
		r.atLeast("requests a second, together", r.window(5*sec, 10*sec, "").perSecond, 490)
		r.atLeast("claims a second, together", r.window(6*sec, 10*sec, "claims").perSecond, 100)
		r.atLeast("pods a second, together", r.window(6*sec, 10*sec, "pods").perSecond, 100)
	})
}

func TestFollowsALatencyThatShiftsForGood(t *testing.T) {
	s := plain()
	s.extra = between(3*sec, 15*sec, 200*ms)
	observe(t, s, func(r *run) {
		r.keep(r.client, 1000, 0, 28*sec, pods)
		r.atLeast("requests a second, once slower", r.window(8*sec, 15*sec, "").perSecond, 440)
		r.atMost("latency, once fast again", r.window(26*sec, 28*sec, "").latency, afterASlowSpell)
	})
}

func TestKeepsAShareBesideANeighbourThatQueues(t *testing.T) {
	observe(t, plain(), func(r *run) {
		r.keep(r.client, 500, 0, 25*sec, pods)
		r.keep(r.newClient(stock), 200, 2*sec, 25*sec, as("neighbour", pods))
		r.atLeast("our requests a second", r.window(12*sec, 25*sec, "pods").perSecond, 100)
		r.atLeast("the neighbour's, of 143 beside a stock client", r.window(12*sec, 25*sec, "neighbour").perSecond, 143)
	})
}

func TestLimitDoesNotGrowWhileUnused(t *testing.T) {
	observe(t, plain(), func(r *run) {
		r.keep(r.client, 2, 0, 5*sec, pods)
		time.Sleep(time.Minute)
		for _, lane := range r.pacer.Stats().Lanes {
			r.atMost("limit", float64(lane.Limit), 8)
		}
	})
}

// A stopped process sees every request in flight take as long as the stop.
func TestRegainsItsPaceAfterADebuggerStop(t *testing.T) {
	s := plain().away(50 * ms)
	s.extra = func(at time.Duration, c *call) time.Duration {
		if c.path == leasePath {
			return 0
		}
		return frozen(3*sec, 63*sec)(at, c) + frozen(66100*ms, 126100*ms)(at, c)
	}
	observe(t, s, func(r *run) {
		r.keep(r.client, 500, 0, 135*sec, pods)
		r.atLeast("requests in the second after the first stop", r.window(63*sec, 64*sec, "").perSecond, 450)
		r.atLeast("requests in the second after the second", r.window(126100*ms, 127100*ms, "").perSecond, 450)
	})
}

func TestLatencyThatVariesByNature(t *testing.T) {
	observe(t, plain().away(50*ms), func(r *run) {
		r.keep(r.client, 100, 0, 60*sec, func(d dice) *call { return costing("pods", 4*ms, time.Duration(d.Int64N(int64(sec))))(d) })
		r.atLeast("requests a second, of 180 with no limit", r.window(5*sec, 60*sec, "").perSecond, 165)
	})
}

func TestRampsUpQuicklyOnADistantServer(t *testing.T) {
	for _, distance := range []time.Duration{50 * ms, 300 * ms} {
		t.Run(distance.String(), func(t *testing.T) {
			observe(t, plain().away(distance), func(r *run) {
				r.atMost("seconds for 5,000", r.job(5000, pods).Seconds(), (10300*ms + 6*distance).Seconds())
			})
		})
	}
}

// On a server this large, ramping up is all that a job can lose.
func TestRampsUpInAFewRoundTrips(t *testing.T) {
	for name, c := range map[string]struct {
		distance, hook time.Duration
		trips          float64
	}{
		"a host known to be distant": {distance: 50 * ms, trips: 5},
		"a webhook on a near host":   {hook: 100 * ms, trips: 6},
		"a very slow webhook":        {hook: 3 * sec, trips: 8},
	} {
		t.Run(name, func(t *testing.T) {
			s := plain().away(c.distance)
			s.cores = 1000
			observe(t, s, func(r *run) {
				r.job(1, costing("namespaces", 4*ms, 0))
				trip := c.distance + c.hook + 4*ms
				r.atMost("round trips for 600", float64(r.job(600, costing("pods", 4*ms, c.hook)).Round(trip)/trip), c.trips)
			})
		})
	}
}

func TestSecondBurstNeedsNoRamp(t *testing.T) {
	for _, after := range []time.Duration{0, 700 * ms, 1400 * ms} {
		observe(t, plain().away(100*ms), func(r *run) {
			r.job(1000, pods)
			time.Sleep(after)
			r.atMost("seconds for 900, of 1.9 with no limit", r.job(900, pods).Seconds(), 1.91)
		})
	}
}

// join starts clients one after another. Each has a lease, and a group of its own.
func (r *run) join(clients, workers int, apart, until time.Duration, next func(dice) *call) {
	for i := range clients {
		client := r.newClient(wrapped)
		r.renew(client)
		r.keep(client, workers, time.Duration(i)*apart, until, as(fmt.Sprint(i), next))
	}
}

func TestClientsShareAServer(t *testing.T) {
	for name, s := range map[string]server{"queueing": plain(), "rejecting": plain().holding(40).away(ms)} {
		t.Run(name, func(t *testing.T) {
			observe(t, s, func(r *run) {
				const clients = 8
				r.join(clients, 200, 700*ms, 40*sec, pods)
				var sum, squares float64
				least := math.Inf(1)
				for i := range clients {
					share := r.window(24*sec, 40*sec, fmt.Sprint(i)).perSecond
					sum, squares, least = sum+share, squares+share*share, min(least, share)
				}
				// Rejections don't tell a client how much the others have, so the first keep more.
				if name == "queueing" {
					r.atLeast("Jain's index", sum*sum/(clients*squares), 0.9)
				} else {
					r.atMost("latency at the end", r.window(35*sec, 40*sec, "").latency, 2)
				}
				r.atLeast("the smallest share", least, 10)
				r.atLeast("requests a second", sum, 490)
				r.atMost("part rejected", r.window(10*sec, 40*sec, "").rejected, 0.02)
			})
		})
	}
}

func TestClientsThatStartTogetherDoNotFloodANearServer(t *testing.T) {
	s := plain()
	s.extra = frozen(0, 100*ms)
	observe(t, s, func(r *run) {
		r.join(8, 300, 0, 1900*ms, costing("pods", 1500*us, 0))
		r.atMost("latency, of 1.8 s with no limit", r.window(0, 1900*ms, "").latency, 1.2)
	})
}
