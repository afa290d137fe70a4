package headway_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"

	"github.com/headway/headway"
)

// countedSender returns a function that makes one counted request, which gets answer.
func countedSender(t *testing.T) func(answer headway.Answer) error {
	pacer, err := headway.New(headway.Policy{}, headway.WithLogger(logr.Discard()))
	if err != nil {
		t.Fatal(err)
	}
	return func(answer headway.Answer) error {
		return pacer.Do(t.Context(), headway.Request{Host: "api", Verb: "list", Limit: headway.PerSecond}, func(headway.Attempt) headway.Answer {
			time.Sleep(10 * time.Millisecond)
			return answer
		})
	}
}

func TestCountedBacklogFailsOnceNothingGetsThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send, start := countedSender(t), time.Now()
		var calls sync.WaitGroup
		for range 500 {
			calls.Go(func() {
				if _, ok := headway.Throttled(send(headway.Answer{Outcome: headway.Rejected, Retry: true})); !ok {
					t.Error("want a throttle")
				}
			})
		}
		calls.Wait()
		if took := time.Since(start); took > 2*time.Minute {
			t.Errorf("took %v, want little over maxPause", took)
		}
	})
}

func TestCountThatIsNoLongerSentSlowsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send, start := countedSender(t), time.Now()
		answer := headway.Answer{Quotas: []headway.Quota{{Name: "q", Metered: true, Remaining: 1, Limit: 100}}}
		for range 50 {
			if err := send(answer); err != nil {
				t.Fatal(err)
			}
			answer = headway.Answer{}
		}
		if took := time.Since(start); took < time.Second || took > 2*time.Second {
			t.Errorf("took %v, want one wait of a second", took)
		}
	})
}

func TestQuotaThatShrinksIsStillUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send, start := countedSender(t), time.Now()
		for i := range 21 {
			limit := 400
			if i == 0 {
				limit = 5000
			}
			if err := send(headway.Answer{Quotas: []headway.Quota{{Name: "reads", Metered: true, Limit: limit, Remaining: limit - 1}}}); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(start); took != 210*time.Millisecond {
			t.Errorf("21 calls of 10 ms took %v, with nearly all of the quota left", took)
		}
	})
}

func TestIsolatedRejectionsSlowNoOtherCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send, start := countedSender(t), time.Now()
		for range 50 {
			if _, ok := headway.Throttled(send(headway.Answer{Outcome: headway.Rejected, Isolated: true})); !ok {
				t.Error("want a throttle")
			}
		}
		if took := time.Since(start); took != 500*time.Millisecond {
			t.Errorf("50 calls of 10 ms took %v", took)
		}
	})
}

func TestOnlyALimitPerSecondTeachesARate(t *testing.T) {
	for limit, learns := range map[headway.Limit]bool{headway.InFlight: false, headway.PerSecond: true} {
		synctest.Test(t, func(t *testing.T) {
			pacer, err := headway.New(headway.Policy{}, headway.WithLogger(logr.Discard()))
			if err != nil {
				t.Fatal(err)
			}
			// Each call's first rejection is isolated, which must not change what its second teaches.
			var calls sync.WaitGroup
			for range 100 {
				calls.Go(func() {
					_ = pacer.Do(t.Context(), headway.Request{Host: "api", Verb: "put", Limit: limit}, func(a headway.Attempt) headway.Answer {
						if time.Sleep(10 * time.Millisecond); a.Number > 2 {
							return headway.Answer{}
						}
						return headway.Answer{Outcome: headway.Rejected, Retry: true, Isolated: a.Number == 1}
					})
				})
			}
			calls.Wait()
			var quotas []headway.QuotaStats
			for _, lane := range pacer.Stats().Lanes {
				for _, op := range lane.Operations {
					quotas = append(quotas, op.Quotas...)
				}
			}
			if learned := len(quotas) == 1 && quotas[0].PerSecond > 0; learned != learns {
				t.Errorf("under limit %d it learned %+v", limit, quotas)
			}
		})
	}
}
