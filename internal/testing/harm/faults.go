package harm

import (
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"syscall"
	"time"
)

// outage answers with f, in the server's place, for a time that starts after 5 s.
func outage(length time.Duration, f func(context.Context, *call) (*http.Response, error)) server {
	s := roomy()
	s.fault = func(ctx context.Context, at time.Duration, c *call) (*http.Response, error) {
		if at < 5*sec || at > 5*sec+length {
			return nil, nil
		}
		return f(ctx, c)
	}
	return s
}

func rejectAll(context.Context, *call) (*http.Response, error) { return tooMany(), nil }

// flaky rejects a part of the requests at random, whatever the load. A call's luck
// is its own, so that it is the same for each peer whatever the order of sending.
func (r *run) flaky(part float64) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.server.fault = func(_ context.Context, _ time.Duration, c *call) (*http.Response, error) {
		if c.luck = rand.New(rand.NewPCG(*seed, math.Float64bits(c.luck))).Float64(); c.luck < part {
			return tooMany(), nil
		}
		return nil, nil
	}
}

// between is an extra of that length, from one time to another.
func between(from, to, length time.Duration) func(time.Duration, *call) time.Duration {
	return func(at time.Duration, _ *call) time.Duration {
		if at < from || at >= to {
			return 0
		}
		return length
	}
}

// gradually adds a latency that rises evenly from nothing, and then stays.
func gradually(from, length, by time.Duration) func(time.Duration, *call) time.Duration {
	return func(at time.Duration, _ *call) time.Duration {
		return time.Duration(float64(by) * min(max(float64(at-from)/float64(length), 0), 1))
	}
}

// pauses returns an extra that holds every answer for length, once in each period.
func pauses(period, length time.Duration) func(time.Duration, *call) time.Duration {
	return func(at time.Duration, _ *call) time.Duration {
		if left := period - at%period; left <= length {
			return left
		}
		return 0
	}
}

// slowsDown makes every call but the leader's take about that much longer, from a
// time on: a policy engine is installed, say, or one that was there gets busy.
func slowsDown(from, by time.Duration) server {
	s := roomy()
	s.extra = func(at time.Duration, c *call) time.Duration {
		if at < from || c.path == leasePath {
			return 0
		}
		return time.Duration(float64(by) * (0.7 + 0.6*c.luck))
	}
	return s
}

// overload has the priority level drop every request for a time that starts after 5 s,
// so that its Retry-After doubles. Leases with a level of their own get through.
func (r *run) overload(length time.Duration) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.server.fault = func(_ context.Context, at time.Duration, c *call) (*http.Response, error) {
		if at < 5*sec || at > 5*sec+length || r.server.leaseLevel && isLease(c) {
			return nil, nil
		}
		return r.server.levels[0].drop(), nil
	}
}

// restart closes the only apiserver's port from one time to another. For a second more
// it has not installed the paths of custom resources.
func restart(down, open time.Duration) func(context.Context, time.Duration, *call) (*http.Response, error) {
	return func(_ context.Context, at time.Duration, c *call) (*http.Response, error) {
		switch {
		case at > down && at < open:
			return nil, syscall.ECONNREFUSED
		case at >= open && at < open+sec && strings.Contains(c.path, "example."):
			return failure(http.StatusServiceUnavailable, 5, "the request has been made before all known HTTP paths have been installed, please try again"), nil
		}
		return nil, nil
	}
}

// rollingRestart shuts the replicas down one after another, each for that long.
func rollingRestart(from, each time.Duration) func(int, time.Duration) bool {
	return func(replica int, at time.Duration) bool { return at >= from && int((at-from)/each) == replica }
}
