package headway_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"
	"pgregory.net/rapid"

	"github.com/headway/headway"
)

// TestMain seeds the property tests, so that a failure repeats. -rapid.seed=0 explores.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A plannedCall is one request and all that will happen to it.
type plannedCall struct {
	Request                   headway.Request
	Ceiling                   int // none, QPS, opaque or assumed
	Arrives, Cancels, Latency time.Duration
	Answers                   []headway.Outcome // then Served
	Holds                     time.Duration
}

func plannedCalls() *rapid.Generator[[]plannedCall] {
	duration := func(t *rapid.T, label string, choices ...int) time.Duration {
		return time.Duration(rapid.SampledFrom(choices).Draw(t, label)) * msec
	}
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) plannedCall {
		return plannedCall{
			Request: headway.Request{
				Host:     rapid.SampledFrom([]string{"a", "b"}).Draw(t, "host"),
				Resource: rapid.SampledFrom([]string{"pods", "capped", "rated"}).Draw(t, "resource"),
				Name:     rapid.SampledFrom([]string{"x", "y"}).Draw(t, "name"),
				Class:    rapid.SampledFrom([]headway.Class{headway.Normal, headway.Critical, headway.Background}).Draw(t, "class"),
				Role:     rapid.SampledFrom([]headway.Role{headway.Work, headway.Leader}).Draw(t, "role"),
				User:     rapid.SampledFrom([]string{"", "", "other"}).Draw(t, "user"),
				Limit:    rapid.SampledFrom([]headway.Limit{headway.InFlight, headway.InFlight, headway.InFlight, headway.Unlimited}).Draw(t, "limit"),
				Turn:     rapid.SampledFrom([]headway.Turn{headway.ByArrival, headway.ByArrival, headway.ByArrival, headway.Resent}).Draw(t, "turn"),
				Timeout:  duration(t, "timeout", 0, 0, 1500),
			},
			Ceiling: rapid.IntRange(0, 3).Draw(t, "ceiling"),
			Arrives: duration(t, "arrives", 0, 0, 10, 100, 1000, 70_000),
			Cancels: duration(t, "cancels", -1, -1, -1, 0, 10, 100, 1100),
			Latency: duration(t, "latency", 0, 10, 100, 3000),
			Answers: rapid.SliceOfN(rapid.SampledFrom([]headway.Outcome{headway.Rejected, headway.Failed, headway.Deferred}), 0, 3).Draw(t, "answers"),
			Holds:   duration(t, "holds", -1, -1, 0, 100, 6000),
		}
	}), 20, 120)
}

// The bubble itself fails the test if a goroutine is left, or a call never returns.
func TestNothingLeaksAndCeilingsHoldUnderAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		calls := plannedCalls().Draw(t, "calls")
		policy := headway.Policy{
			MaxQueue:  rapid.SampledFrom([]int{0, 10}).Draw(t, "maxQueue"),
			MaxLimit:  rapid.SampledFrom([]int{0, 1, 3}).Draw(t, "maxLimit"),
			ConfigQPS: headway.QPSTotal,
			Rules: []headway.Rule{
				{Match: headway.Match{Resources: []string{"capped"}}, MaxInFlight: 2},
				{Match: headway.Match{Resources: []string{"rated"}}, Rate: 5, Burst: 2, MaxWait: 4 * sec},
			},
		}
		reload := time.Duration(rapid.IntRange(0, 2000).Draw(t, "reload")) * msec
		rapid.SyncTest(t, func(t *rapid.T) { playCalls(t, policy, calls, reload) })
	})
}

func playCalls(t *rapid.T, policy headway.Policy, calls []plannedCall, reload time.Duration) {
	p := quietPacer(t, policy)
	ceilings := []*headway.Ceiling{nil, {QPS: 10, Burst: 3}, {Wait: rate.NewLimiter(10, 3).Wait}, {Kind: headway.Assumed, QPS: 5, Burst: 2}}
	var (
		wg     sync.WaitGroup
		mu     sync.Mutex
		sends  = map[string][]time.Time{}
		capped = map[string]*atomic.Int32{"a": {}, "b": {}}
	)
	wg.Go(func() {
		time.Sleep(reload)
		if err := p.SetPolicy(policy); err != nil {
			t.Error(err)
		}
	})
	for _, plan := range calls {
		req := under(plan.Request, ceilings[plan.Ceiling])
		wg.Go(func() {
			time.Sleep(plan.Arrives)
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			if plan.Cancels >= 0 {
				time.AfterFunc(plan.Cancels, cancel)
			}
			served := false
			err := p.Do(ctx, req, func(a headway.Attempt) headway.Answer {
				mu.Lock()
				keys := []string{req.Host + req.Resource}
				if req.Turn != headway.Resent || a.Number > 1 { // It has had its token.
					keys = append(keys, fmt.Sprint(req.Host, plan.Ceiling))
				}
				for _, key := range keys {
					sends[key] = append(sends[key], time.Now())
				}
				mu.Unlock()
				if req.Resource == "capped" {
					defer capped[req.Host].Add(-1)
					if n := capped[req.Host].Add(1); n > 2 {
						t.Errorf("%d in flight under a cap of 2", n)
					}
				}
				time.Sleep(plan.Latency)
				if a.Number <= len(plan.Answers) {
					return headway.Answer{Outcome: plan.Answers[a.Number-1], Retry: true, RetryAfter: sec, Err: os.ErrInvalid}
				}
				if served = true; plan.Holds >= 0 {
					release := a.Hold()
					wg.Go(func() { time.Sleep(plan.Holds); release() })
				}
				return headway.Answer{}
			})
			if served != (err == nil) {
				t.Errorf("served is %v, but the error is %v", served, err)
			}
		})
	}
	wg.Wait()

	stats := p.Stats()
	for _, lane := range stats.Lanes {
		if lane.InFlight != 0 || lane.Waiting != 0 || lane.Limit < 1 {
			t.Errorf("a lane is left at %+v", lane)
		}
	}
	n := stats.Total
	if ended := n.Served + n.Failed + n.Throttled + n.Shed + n.Canceled; int(n.Requests) != len(calls) || ended != n.Requests {
		t.Errorf("%d calls were counted as %+v", len(calls), n)
	}
	for _, host := range []string{"a", "b"} {
		checkBucket(t, sends[host+"rated"], 5, 2)
		checkBucket(t, sends[host+"1"], 10, 3)
		checkBucket(t, sends[host+"2"], 10, 3+2) // Each user may fetch one token ahead of its seat.
	}
}

func checkBucket(t *rapid.T, sends []time.Time, perSecond float64, burst int) {
	slices.SortFunc(sends, time.Time.Compare)
	for i := range sends {
		for j := i; j < len(sends); j++ {
			if span := sends[j].Sub(sends[i]); float64(j-i+1) > float64(burst)+perSecond*span.Seconds()+1e-6 {
				t.Fatalf("%d were sent in %v under a ceiling of %g/s, burst %d", j-i+1, span, perSecond, burst)
			}
		}
	}
}
