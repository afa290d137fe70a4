package proxy

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

func TestRateDetectorSpotsATokenBucket(t *testing.T) {
	const ms = time.Millisecond
	random := rand.New(rand.NewPCG(1, 2))
	bucket := func(qps, burst int) func(int) time.Duration {
		return func(i int) time.Duration {
			return max(time.Duration(i)*4*ms, time.Duration(i-burst)*time.Second/time.Duration(qps)) + time.Duration(random.Int64N(int64(ms)))
		}
	}
	every := func(gap time.Duration) func(int) time.Duration {
		return func(i int) time.Duration { return time.Duration(i) * gap }
	}
	for _, tc := range []struct {
		name    string
		arrival func(i int) time.Duration
		latency time.Duration
		polls   bool
		want    int
	}{
		{"client-go's default", bucket(5, 10), 3 * ms, false, 5},
		{"controller-runtime's old default", bucket(20, 30), 3 * ms, false, 20},
		{"a high limit", bucket(50, 100), 3 * ms, false, 50},
		{"a poll", every(100 * ms), 3 * ms, true, 0},
		{"one at a time to a distant server", every(50 * ms), 49 * ms, false, 0},
		{"steady work", every(80 * ms), 3 * ms, false, 0},
		{"a slow loop", every(2 * time.Second), 3 * ms, false, 0},
	} {
		var r rateDetector
		got, begin := 0, time.Now()
		for i := range 600 {
			at, read := begin.Add(tc.arrival(i)), fmt.Sprint("/", i)
			if tc.polls {
				read = "/same"
			}
			got = max(got, r.arrive(at, read))
			r.leave(at.Add(tc.latency))
		}
		if got != tc.want {
			t.Errorf("%s: got %d, want %d", tc.name, got, tc.want)
		}
	}
}
