package harm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"time"
)

// A call is one request: what the program asks, and what that costs the server.
type call struct {
	method, path string
	group        string        // the figures that it counts in; none if empty
	deadline     time.Duration // the caller's; none if 0
	abandon      time.Duration // the time of the run at which the caller loses interest; never if 0

	tries int // how often the caller tries, with no pause after a failure; once if 0

	work   time.Duration // on a core
	width  int           // seats, if more than one
	verify time.Duration // in a webhook that takes one request at a time
	stream time.Duration // how long the answer's body takes to arrive
	wait   time.Duration // for etcd or a webhook
	status int           // an answer that the caller expects, if not 200
	during func() error  // what a webhook does while the request waits for it
	luck   float64       // from 0 to 1, for faults
}

const (
	configMaps = "/api/v1/namespaces/apps/configmaps"
	podsPath   = "/api/v1/namespaces/apps/pods"
)

func isLease(c *call) bool { return c.path == leasePath }

// A dice draws a workload.
type dice struct{ *rand.Rand }

// around draws from a log-normal distribution with that median.
func (d dice) around(median time.Duration, sigma float64) time.Duration {
	return time.Duration(float64(median) * math.Exp(sigma*d.NormFloat64()))
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// request is an ordinary one, of about 6 ms in the server.
func (d dice) request(method, path string) *call {
	return &call{method: method, path: path, group: "calls", work: d.around(1450*us, 0.25), wait: d.around(4*ms, 0.4), luck: d.Float64()}
}

func (d dice) patch() *call { return d.request(http.MethodPatch, configMaps+"/x") }

func (d dice) get() *call {
	c := d.request(http.MethodGet, configMaps+"/x")
	c.work, c.wait = c.work/3, c.wait/3
	return c
}

// within gives calls a deadline.
func within(deadline time.Duration, next func(dice) *call) func(dice) *call {
	return func(d dice) *call {
		c := next(d)
		c.deadline = deadline
		return c
	}
}

// as counts calls in a group of their own.
func as(group string, next func(dice) *call) func(dice) *call {
	return func(d dice) *call {
		c := next(d)
		c.group = group
		return c
	}
}

func uncounted(next func(dice) *call) func(dice) *call { return as("", next) }

// hooked is a patch that passes a webhook.
func hooked(median time.Duration) func(dice) *call {
	return func(d dice) *call {
		c := d.patch()
		c.wait += d.around(median, 0.3)
		return c
	}
}

// heavyTailed has a median of 20 ms, and a p99 of 650 ms.
func heavyTailed(d dice) *call {
	c := d.patch()
	c.wait = min(d.around(20*ms, 1.5), 10*sec)
	return c
}

// partlyHooked sends one patch in n to a namespace whose webhook takes that long.
func partlyHooked(n int, median time.Duration) func(dice) *call {
	return func(d dice) *call {
		c := d.patch()
		if c.group = "plain"; d.oneIn(n) {
			c.group, c.path = "hooked", "/api/v1/namespaces/hooked/configmaps/x"
			c.wait += d.around(median, 0.2)
		}
		return c
	}
}

func anyKind(d dice) *call {
	kind := d.IntN(200)
	return d.request(http.MethodPatch, fmt.Sprintf("/apis/g%d.example.org/v1/kind%ds/x", kind/10, kind))
}

// verified creates a Pod through a webhook that takes that long for each, one at a time.
func verified(each time.Duration) func(dice) *call {
	return func(d dice) *call {
		c := d.request(http.MethodPost, podsPath)
		c.verify = each
		return c
	}
}

// heavyList takes a core for about that long, and ten seats.
func heavyList(work time.Duration) func(dice) *call {
	return func(d dice) *call {
		c := d.request(http.MethodGet, podsPath)
		c.work, c.width = d.around(work, 0.3), 10
		return c
	}
}

// insisting has the caller try five times in a row, as the kubelet does for a Node's status.
func insisting(next func(dice) *call) func(dice) *call {
	return func(d dice) *call {
		c := next(d)
		c.tries = 5
		return c
	}
}
