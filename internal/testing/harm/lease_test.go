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
