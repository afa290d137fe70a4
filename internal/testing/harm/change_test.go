package harm

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"
)

// The work or the server changes while the limit is in use.

func TestBurstAfterLightSlowWork(t *testing.T) {
	compare(t, roomy(), func(r *run) {
		r.poisson(2, 10*sec, uncounted(hooked(sec)))
		time.Sleep(10 * sec)
		r.burst(200, hooked(sec))
	})
}

func TestPoolStartsOnASlowWebhook(t *testing.T) {
	compare(t, roomy(), workers(100, 1000, within(10*sec, hooked(2*sec))))
}

func TestWebhookSlowsUnderAFullServer(t *testing.T) {
	s := slowsDown(5*sec, sec)
	s.cores, s.seats = 1, 1000
	compare(t, s, workers(400, 9000, within(10*sec, dice.patch)))
}

func TestWebhookSlowsGradually(t *testing.T) {
	s := roomy()
	s.extra = func(at time.Duration, c *call) time.Duration {
		return slowsDown(0, at/20).extra(at, c)
	}
	compare(t, s, steady(100, 30*sec, within(5*sec, dice.patch)))
}

// The window is full throughout, and the answers never stop for long enough to be a silence.
// It is a known miss on p99, explained in docs/performance.md.
func TestWholeServerSlowsGraduallyUnderABacklog(t *testing.T) {
	for _, length := range []time.Duration{20 * sec, 80 * sec} {
		s := roomy()
		s.cores, s.seats, s.extra = 1, 1000, gradually(3*sec, length, 2*sec)
		t.Run(length.String(), func(t *testing.T) {
			lines{time: usualLines.time, p99: 2.5}.compare(t, stock, s, workers(600, 20000, within(10*sec, dice.patch)))
		})
	}
}

// The slowdown comes too fast for a queue test, and too slowly for a silence. Each call has 3 s to spare.
func TestWholeServerSlowsWithinASecond(t *testing.T) {
	next := within(5*sec, dice.patch)
	loads := map[string]func(*run){"Steady": steady(300, 15*sec, next), "Pool": workers(400, 6000, next)}
	for name, load := range loads {
		for _, length := range []time.Duration{100 * ms, 600 * ms} {
			s := roomy()
			s.cores, s.seats, s.extra = 1, 1000, gradually(5*sec, length, 2*sec)
			t.Run(name+length.String(), func(t *testing.T) { controller{wiring: ownLock, qps: -1}.compare(t, s, load) })
		}
	}
}

// Earlier bursts met a queue. The server slows between two of them, and the lease shows it first.
func TestWholeServerSlowsBetweenBursts(t *testing.T) {
	s := wholeServerSlows(1200 * ms)
	s.seats, s.cores = 800, 1
	controller{wiring: ownLock, qps: -1}.compare(t, s, bursts(360, dice.patch))
}

func wholeServerSlows(by time.Duration) server {
	s := roomy()
	s.extra = between(5*sec, time.Hour, by)
	return s
}

func TestWholeServerSlowsSteady(t *testing.T) {
	compare(t, wholeServerSlows(2*sec), steady(80, 40*sec, within(8*sec, dice.patch)))
}

func TestWholeServerSlowsPool(t *testing.T) {
	s := wholeServerSlows(2 * sec)
	s.cores = 1
	compare(t, s, workers(200, 7000, within(8*sec, dice.patch)))
}

// In these four the leases are late, but nothing queues.
func TestWholeServerSlowsUnderAHighRate(t *testing.T) {
	s := wholeServerSlows(800 * ms)
	s.seats, s.cores = 1300, 2
	compare(t, s, steady(750, 20*sec, partlyHooked(8, 40*ms)))
}

func TestWholeServerSlowsUnderMixedCalls(t *testing.T) {
	s := wholeServerSlows(1100 * ms)
	s.seats = 1200
	compare(t, s, steady(250, 15*sec, partlyHooked(3, 800*ms)))
}

func TestWholeServerSlowsUnderBursts(t *testing.T) {
	s := wholeServerSlows(1600 * ms)
	s.seats, s.cores = 430, 2
	compare(t, s, bursts(330, heavyTailed))
}

func TestWholeServerSlowsUnderFewWorkers(t *testing.T) {
	compare(t, wholeServerSlows(800*ms), workers(30, 460, partlyHooked(2, sec)))
}

// The few requests that outlast an outage say nothing about the server's capacity.
// It is a known miss on time, explained in docs/performance.md. This line only keeps it from growing.
func TestOutageUnderAHeavyTail(t *testing.T) {
	lines{time: 1.25, p99: 1.5}.compare(t, stock, outage(2300*ms, rejectAll).away(35*ms), workers(350, 24000, heavyTailed))
}

func TestBriefOutageUnderSlowWork(t *testing.T) {
	compare(t, outage(300*ms, rejectAll), workers(150, 6000, hooked(500*ms)))
}

// A brief outage cuts the limit to almost nothing, while older requests fill it.
func TestBriefOutageUnderASteadyLoad(t *testing.T) {
	t.Run("a heavy tail", func(t *testing.T) {
		compare(t, outage(340*ms, rejectAll).away(45*ms), steady(250, 12*sec, heavyTailed))
	})
	t.Run("few calls", func(t *testing.T) {
		compare(t, outage(1100*ms, rejectAll), steady(90, 12*sec, heavyTailed))
	})
	t.Run("a webhook", func(t *testing.T) {
		compare(t, outage(1150*ms, rejectAll).away(70*ms), steady(170, 12*sec, hooked(360*ms)))
	})
}

// The last calls before the outage are the few at the end of a burst.
func TestOutageBetweenSlowBursts(t *testing.T) {
	compare(t, outage(4800*ms, rejectAll), bursts(60, hooked(560*ms)))
}

// Each kind has one call that backs off, and no other to show that the outage is over.
func TestOutageUnderManyKinds(t *testing.T) {
	s := outage(500*ms, rejectAll).away(47 * ms)
	s.cores = 1
	compare(t, s, workers(180, 8000, anyKind))
}

func TestSlowWebhookBehindAFlakyGateway(t *testing.T) {
	compare(t, roomy().away(3*ms), func(r *run) {
		r.flaky(0.1)
		r.pool(r.client, 240, 12000, hooked(200*ms))
	})
}

// The quick calls make the server look quick, while the slow ones fill a small limit.
func TestWebhookOnSomeCallsBehindAFlakyGateway(t *testing.T) {
	compare(t, roomy().away(3*ms), func(r *run) {
		r.flaky(0.06)
		r.pool(r.client, 150, 4000, partlyHooked(3, 300*ms))
	})
}

// A stock client ends each of these calls with a few milliseconds to spare.
func TestFirstBurstHasNoTimeToSpare(t *testing.T) {
	compare(t, roomy(), bulk(100, within(2050*ms, costing("pods", ms, 2*sec))))
}

func TestOutageThatEndsJustBeforeTheDeadline(t *testing.T) {
	compare(t, outage(3900*ms, rejectAll), steady(30, 12*sec, within(4500*ms, dice.patch)))
}

// No later success shows the last call that the server is well.
func TestStatusWritesRejectedAtRandom(t *testing.T) {
	compare(t, roomy(), func(r *run) {
		r.flaky(0.03)
		r.poisson(100, 20*sec, func(d dice) *call {
			return d.request(http.MethodPatch, "/apis/apps/v1/namespaces/apps/deployments/x/status")
		})
	})
}

func TestSeveralRejectedOperationsSlowNoOther(t *testing.T) {
	s := roomy().away(30 * ms)
	s.fault = func(_ context.Context, _ time.Duration, c *call) (*http.Response, error) {
		if strings.HasPrefix(c.path, "/apis/example.org") {
			return tooMany(), nil
		}
		return nil, nil
	}
	compare(t, s, func(r *run) {
		r.poisson(300, 15*sec, dice.patch)
		time.Sleep(3 * sec)
		r.burst(100, uncounted(within(10*sec, func(d dice) *call { return create(d, d.IntN(6)) })))
	})
}

func TestWorkersOnAServerThatOnlyRejects(t *testing.T) {
	spares(t, fixed(16), rejecting(20).away(10*ms), oneRejection, workers(100, 3000, dice.patch))
}

func TestTwelveBusyClientsJoin(t *testing.T) {
	s := small()
	s.seats = 6000
	compare(t, s, joining(12, 60, 1000, 500*ms))
}
