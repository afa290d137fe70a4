package cloud

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// readGroups makes 1,000 reads of Resource Manager from 50 workers that wait out each
// 429, as azurerm does. A neighbour asks for that share of the quota.
func readGroups(t *testing.T, paced bool, neighbour float64) (took time.Duration, throttles int32) {
	const perSecond = 25
	var throttled atomic.Int32
	quota := rate.NewLimiter(perSecond, 250)
	serve := func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(12*time.Millisecond + rand.N(25*time.Millisecond))
		allowed := quota.Allow()
		w.Header().Set("X-Ms-Ratelimit-Remaining-Subscription-Reads", strconv.Itoa(int(quota.Tokens())))
		time.Sleep(12*time.Millisecond + rand.N(25*time.Millisecond))
		if !allowed {
			throttled.Add(1)
			w.Header().Set("Retry-After", "1")
			http.Error(w, `{"error":{"code":"SubscriptionRequestsThrottled"}}`, http.StatusTooManyRequests)
		}
	}
	inVirtualTime(t, 0, serve, func(_ *testing.T, p *Proxy) {
		read := func() int { return must(served(serve).RoundTrip(armCall(http.MethodGet, "t"))).StatusCode }
		if paced {
			read = func() int { return try(p, armCall(http.MethodGet, "t"), 0).status }
		}
		var (
			workers sync.WaitGroup
			next    atomic.Int32
			done    atomic.Bool
		)
		go func() {
			for neighbour > 0 && !done.Load() {
				quota.Allow()
				time.Sleep(time.Duration(rand.ExpFloat64() / perSecond / neighbour * float64(time.Second)))
			}
		}()
		start := time.Now()
		for range 50 {
			workers.Go(func() {
				for next.Add(1) <= 1000 {
					for read() != http.StatusOK {
						time.Sleep(time.Second)
					}
				}
			})
		}
		workers.Wait()
		done.Store(true)
		took = time.Since(start)
	})
	return took, throttled.Load()
}

func TestANeighbourInAzureDoesNotGetOurShare(t *testing.T) {
	median := func(paced bool, neighbour float64) time.Duration {
		var times []time.Duration
		for range 7 {
			took, _ := readGroups(t, paced, neighbour)
			times = append(times, took)
		}
		slices.Sort(times)
		return times[len(times)/2]
	}
	for _, neighbour := range []float64{0.5, 1} {
		if direct, paced := median(false, neighbour), median(true, neighbour); paced > direct*115/100 {
			t.Errorf("beside a neighbour that asks for %v of the quota: %v, against %v directly", neighbour, paced, direct)
		}
	}
}

func TestOurOwnCallsAreNotTakenForANeighbours(t *testing.T) {
	if _, throttles := readGroups(t, false, 0); throttles == 0 {
		t.Fatal("nothing was throttled without the proxy")
	}
	if _, throttles := readGroups(t, true, 0); throttles > 0 {
		t.Errorf("%d calls were throttled", throttles)
	}
}
