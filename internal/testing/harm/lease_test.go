package harm

import (
	"net/http"
	"testing"

	"k8s.io/client-go/rest"
)

// lead renews a lease as client-go's leader election does. A request has 5 s. If
// the update fails, it reads the lease and updates it again, all within 10 s.
func (r *run) lead(client rest.Interface) {
	d := r.dice()
	r.every(2*sec, func() {
		start := r.now()
		send := func(method string) error {
			c := d.request(method, leasePath)
			c.group, c.deadline = "", max(min(5*sec, start+10*sec-r.now()), 1)
			return r.send(client, c)
		}
		err := send(http.MethodPut)
		if err != nil {
			if err = send(http.MethodGet); err == nil {
				err = send(http.MethodPut)
			}
		}
		r.record("leader", r.now()-start, err)
	})
}

// A server that does 170 requests a second does a tenth of that for 25 s.
func TestKeepsTheLeaseWhileTheServerIsStarved(t *testing.T) {
	s := small()
	s.seats, s.slowness = 600, 4
	workload := func(r *run) {
		r.at(15*sec, func(s *server) { s.slowness = 40 })
		r.at(40*sec, func(s *server) { s.slowness = 4 })
		client := r.newClient(r.peer)
		r.lead(client)
		r.pool(client, 300, 6000, dice.patch)
	}
	base, got := play(t, stock, s, workload), play(t, wrapped, s, workload)
	if base.groups["leader"].failed == 0 {
		t.Error("the stock client kept its lease")
	}
	if got.groups["leader"].failed+got.groups["calls"].failed > 0 || exceeds(1.1, got.took, base.took) {
		t.Error("the wrapped client lost its lease, failed a call or was slower")
	}
}
