package headway

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
	"pgregory.net/rapid"
)

func changePolicy(t rapid.TB, p *Pacer, policy Policy) {
	t.Helper()
	if err := p.SetPolicy(policy); err != nil {
		t.Fatal(err)
	}
}

func TestLiftingTheConfigsLimitFreesItsWaitersInOrder(t *testing.T) {
	for name, ceiling := range map[string]*Ceiling{"QPS": {QPS: 1, Burst: 1}, "RateLimiter": {Wait: rate.NewLimiter(1, 1).Wait}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				one := Rule{MaxInFlight: 1}
				p, start := pacerWithRules(t, one), time.Now()
				var (
					calls sync.WaitGroup
					order []int // guarded by the cap
				)
				for i := range 100 {
					calls.Go(func() {
						_ = p.Do(t.Context(), Request{Ceiling: ceiling}, func(Attempt) Answer { order = append(order, i); return Answer{} })
					})
					synctest.Wait()
				}
				time.Sleep(2500 * time.Millisecond)
				if sent := p.Stats().Total.Sent; sent != 3 {
					t.Errorf("%d sent under the ceiling, want 3", sent)
				}
				changePolicy(t, p, Policy{ConfigQPS: QPSIgnore, Rules: []Rule{one}})
				calls.Wait()
				if len(order) != 100 || !slices.IsSorted(order) || time.Since(start) != 2500*time.Millisecond {
					t.Errorf("after %v, sent %v", time.Since(start), order)
				}
			})
		})
	}
}

func TestRequestInFlightRetriesUnderTheNewPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := pacerWithRules(t, Rule{Attempts: 2}), time.Now()
		err := p.Do(t.Context(), Request{Ceiling: &Ceiling{QPS: 0.001, Burst: 1}}, func(a Attempt) Answer {
			if a.Number == 1 {
				changePolicy(t, p, Policy{ConfigQPS: QPSIgnore})
			}
			if a.Number < 3 {
				return rejectFor(0)
			}
			return Answer{}
		})
		if err != nil || time.Since(start) > 5*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestReloadHandsOutNoFreshBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		capped := Rule{Rate: 1, Burst: 5}
		p, start := pacerWithRules(t, capped), time.Now()
		for i := range 20 {
			_, _ = sendTimes(t.Context(), p, specWrite, Answer{}, 0)
			// The rule moves about in the list, too.
			changePolicy(t, p, Policy{Rules: append(make([]Rule, i%3), capped)})
		}
		if took := time.Since(start).Round(time.Second); took != 15*time.Second {
			t.Errorf("20 requests took %v, want 15s", took)
		}
	})
}

func TestNewMaxWaitReachesThoseWhoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := pacerWithRules(t, Rule{Rate: 0.001}), time.Now()
		_, _ = sendTimes(t.Context(), p, specWrite, Answer{}, 0)
		time.AfterFunc(time.Second, func() { changePolicy(t, p, Policy{Rules: []Rule{{Rate: 0.001, MaxWait: 3 * time.Second}}}) })
		if _, err := sendTimes(t.Context(), p, specWrite, Answer{}, 0); !errors.Is(err, ErrMaxWait) || time.Since(start) != 3*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestPolicyChangesLoseNoRequest(t *testing.T) {
	policies := rapid.Custom(func(t *rapid.T) Policy {
		return Policy{
			MaxLimit:  rapid.IntRange(0, 4).Draw(t, "maxLimit"),
			ConfigQPS: rapid.SampledFrom([]QPSMode{"", QPSTotal, QPSIgnore}).Draw(t, "configQPS"),
			Rules: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Rule {
				return Rule{
					Match:       Match{Resources: rapid.SliceOfN(rapid.SampledFrom([]string{"pods", "leases"}), 0, 1).Draw(t, "resources")},
					Class:       rapid.SampledFrom([]Class{"", Critical, Normal, Background}).Draw(t, "class"),
					MaxInFlight: rapid.IntRange(0, 3).Draw(t, "cap"), Rate: float64(rapid.IntRange(0, 20).Draw(t, "rate")),
				}
			}), 0, 3).Draw(t, "rules"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		changes := rapid.SliceOfN(policies, 1, 8).Draw(t, "policies")
		gap := time.Duration(rapid.IntRange(0, 500).Draw(t, "gap")) * time.Millisecond
		rapid.SyncTest(t, func(t *rapid.T) {
			p := pacerWithRules(t)
			ceilings := []*Ceiling{nil, {QPS: 10, Burst: 1}, {Wait: rate.NewLimiter(10, 1).Wait}}
			var (
				calls  sync.WaitGroup
				served atomic.Int32
			)
			for _, policy := range changes {
				for i := range 6 {
					calls.Go(func() {
						req := []Request{specWrite, leaseRenewal}[i%2]
						req.Ceiling = ceilings[i%3]
						err := p.Do(context.Background(), req, func(a Attempt) Answer {
							if time.Sleep(100 * time.Millisecond); i < 2 && a.Number == 1 {
								return rejectFor(0)
							}
							served.Add(1)
							return Answer{}
						})
						if err != nil {
							t.Errorf("lost a request: %v", err)
						}
					})
				}
				time.Sleep(gap)
				changePolicy(t, p, policy)
			}
			calls.Wait()
			if int(served.Load()) != 6*len(changes) {
				t.Errorf("%d served, want %d", served.Load(), 6*len(changes))
			}
			for _, lane := range p.Stats().Lanes {
				if lane.InFlight != 0 || lane.Waiting != 0 {
					t.Errorf("left over: %+v", lane)
				}
			}
		})
	})
}
