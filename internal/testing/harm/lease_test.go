package harm

import (
	"fmt"
	"testing"
	"time"
)

// A server that does 170 requests a second does a tenth of that for 25 s. A law that
// waits for rejections or a late renewal loses the lease in only some of these.
func TestKeepsTheLeaseWhileTheServerIsStarved(t *testing.T) {
	s := small()
	s.seats, s.slowness = 600, 4
	c := controller{wiring: ownLock, qps: -1}
	for _, n := range []int{100, 150, 300} {
		for _, from := range []time.Duration{6 * sec, 15 * sec} {
			t.Run(fmt.Sprintf("%dWorkersFrom%v", n, from), func(t *testing.T) {
				base, got := c.compare(t, s, func(r *run) {
					r.at(from, func(s *server) { s.slowness = 40 })
					r.at(from+25*sec, func(s *server) { s.slowness = 4 })
					// The work outlasts the starvation.
					r.pool(r.client, n, 170*int(from/sec)+1500, dice.patch)
				})
				if !base.lostLease {
					t.Error("the stock client kept its lease")
				}
				if got.lostLease {
					t.Error("LOSS of the lease")
				}
			})
		}
	}
}

// The server's queues fill with lists, and the lease waits in them. Stock loses it, and
// many of its calls time out just before their turn.
func TestKeepsTheLeaseBehindItsOwnLists(t *testing.T) {
	s := server{seats: 900, queue: 50, cores: 3, rtt: 2 * ms}
	base, got := controller{wiring: ownLock, qps: -1}.compare(t, s, workers(420, 1400, insisting(within(5*sec, heavyList(45*ms)))))
	if !base.lostLease {
		t.Error("the stock client kept its lease")
	}
	if got.lostLease {
		t.Error("LOSS of the lease")
	}
}

// The lease is late and the server rejects, but fewer requests can't make etcd quicker.
func TestALateLeaseThatTheLoadDoesNotCause(t *testing.T) {
	s := roomy()
	s.extra = between(5*sec, time.Hour, 1200*ms)
	controller{wiring: ownLock, qps: -1}.compare(t, s, func(r *run) {
		time.Sleep(5 * sec)
		r.pool(r.client, 700, 8000, dice.patch)
	})
}

// Only the lease meets the start of the outage, while the calls before it are ending.
func TestAnOutageUndoesTheCutForTheLease(t *testing.T) {
	s := outage(4700*ms, rejectAll)
	s.seats = 630
	c := controller{wiring: sharedLock, qps: 160, burst: 300, clientsets: 3}
	base, got := c.play(t, stock, s, bursts(400, hooked(1500*ms))), c.play(t, wrapped, s, bursts(400, hooked(1500*ms)))
	checkLosses(t, base, got)
	got.atMost("median latency against stock's", float64(got.group("calls").quantile(0.5))/float64(base.group("calls").quantile(0.5)), usualLines.p99)
}
