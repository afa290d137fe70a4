package headway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"pgregory.net/rapid"
)

var (
	specWrite       = Request{Verb: "patch", Resource: "pods"}
	podStatusWrite  = Request{Verb: "patch", Resource: "pods", Subresource: "status"}
	nodeStatusWrite = Request{Verb: "patch", Resource: "nodes", Subresource: "status", Class: Critical}
	leaseRenewal    = Request{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Class: Critical, Role: Leader}
)

func pacerWithRules(t rapid.TB, rules ...Rule) *Pacer {
	t.Helper()
	p, err := New(Policy{Rules: rules}, WithLogger(logr.Discard()))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func rejectFor(after time.Duration) Answer {
	return Answer{Outcome: Rejected, Retry: true, RetryAfter: after}
}

// sendTimes makes one call, which gets answer that many times and is then served.
// It returns when each attempt was sent, from the start of the call.
func sendTimes(ctx context.Context, p *Pacer, req Request, answer Answer, times int) (sent []time.Duration, err error) {
	start := time.Now()
	err = p.Do(ctx, req, func(a Attempt) Answer {
		if sent = append(sent, time.Since(start)); a.Number <= times {
			return answer
		}
		return Answer{}
	})
	return sent, err
}

func TestBackoffGrowsToItsMaxAndEndsWithTheAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pacerWithRules(t, Rule{Attempts: 6, Backoff: Backoff{time.Second, 8 * time.Second}})
		sent, err := sendTimes(t.Context(), p, specWrite, rejectFor(0), 99)
		var throttle *ThrottleError
		if !errors.As(err, &throttle) || throttle.Attempts != 6 || len(sent) != 6 {
			t.Fatalf("got %v after %v", err, sent)
		}
		for i, most := range []int{1, 2, 4, 8, 8} {
			if gap := sent[i+1] - sent[i]; gap > time.Duration(most)*time.Second || gap < time.Duration(most)*666*time.Millisecond {
				t.Errorf("wait %d is %v, want two thirds of %d s or more", i, gap, most)
			}
		}
	})
}

func TestClientsRejectedTogetherComeBackApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := map[time.Duration]bool{}
		for range 300 {
			sent, _ := sendTimes(t.Context(), pacerWithRules(t), specWrite, rejectFor(time.Second), 1)
			slots[sent[1].Truncate(10*time.Millisecond)] = true
		}
		if len(slots) != 10 {
			t.Errorf("want retries all over the tenth of a second after Retry-After, got %v", slots)
		}
	})
}

func TestBackoffIsRememberedAcrossRequestsExceptForLeases(t *testing.T) {
	for name, tt := range map[string]struct {
		req       Request
		remembers bool
	}{"spec": {specWrite, true}, "pod status": {podStatusWrite, true}, "node status": {nodeStatusWrite, true}, "lease": {leaseRenewal, false}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := pacerWithRules(t, Rule{Attempts: 2, Backoff: Backoff{100 * time.Millisecond, 5 * time.Second}})
				firstWait := func(rejections int) time.Duration {
					time.Sleep(time.Second)
					sent, _ := sendTimes(t.Context(), p, tt.req, rejectFor(0), rejections)
					if sent[0] != 0 {
						t.Errorf("memory held a first attempt back for %v", sent[0])
					}
					return sent[1]
				}
				for range 5 {
					firstWait(2)
				}
				if wait := firstWait(2); wait > time.Second != tt.remembers {
					t.Errorf("after many rejections a first retry waits %v", wait)
				}
				for range 4 {
					_, _ = sendTimes(t.Context(), p, tt.req, Answer{}, 0)
				}
				if wait := firstWait(1); wait > 100*time.Millisecond {
					t.Errorf("after four successes a first retry waits %v", wait)
				}
			})
		})
	}
}

func TestRetryForEndsRetriesBeforeTheyAreStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		p := pacerWithRules(t, Rule{RetryFor: 10 * time.Second, Backoff: Backoff{4 * time.Second, 30 * time.Second}})
		sent, err := sendTimes(t.Context(), p, podStatusWrite, rejectFor(time.Second), 99)
		if len(sent) < 2 || len(sent) > 3 || time.Since(start) >= 10*time.Second || !strings.Contains(fmt.Sprint(err), "retryFor") {
			t.Errorf("got %v after %v", err, sent)
		}
	})
}

func TestBackoffAddsATenthAtMostToAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := pacerWithRules(t), time.Now()
		var longest time.Duration
		for time.Since(start) < 2*time.Minute {
			began := time.Since(start)
			sent, _ := sendTimes(t.Context(), p, nodeStatusWrite, rejectFor(time.Second), 99)
			for i := 1; i < len(sent); i++ {
				wait := sent[i] - sent[i-1]
				if longest = max(longest, wait); wait > max(1100*time.Millisecond, (began+sent[i-1])/10) {
					t.Errorf("%v into the outage a retry waited %v", began+sent[i-1], wait)
				}
			}
		}
		if longest < 3*time.Second {
			t.Errorf("the longest wait was %v, so nothing backed off", longest)
		}
	})
}

func TestEndlessPatienceSitsOutAnyWaitUnlessThePolicySaysOtherwise(t *testing.T) {
	patient := specWrite
	patient.Patience = Endless
	synctest.Test(t, func(t *testing.T) {
		if sent, err := sendTimes(t.Context(), pacerWithRules(t), patient, rejectFor(10*time.Minute), 1); err != nil || sent[1] < 10*time.Minute {
			t.Errorf("got %v after %v", err, sent)
		}
		strict, _ := New(Policy{MaxPause: time.Minute}, WithLogger(logr.Discard()))
		if sent, err := sendTimes(t.Context(), strict, patient, rejectFor(10*time.Minute), 1); !isThrottle(err) || len(sent) != 1 {
			t.Errorf("under a maxPause, got %v after %v", err, sent)
		}
	})
}

func TestHopelessWaitReturnsTheRejectionAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		short, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		for want, tt := range map[string]struct {
			ctx          context.Context
			asked, until time.Duration
		}{
			"outlasts the time left": {short, 6 * time.Second, 6 * time.Second},
			"longer than maxPause":   {t.Context(), 1000 * time.Hour, time.Hour},
			"chose not to wait":      {FailFast(t.Context()), time.Second, time.Second},
		} {
			start := time.Now()
			_, err := sendTimes(tt.ctx, pacerWithRules(t), specWrite, rejectFor(tt.asked), 99)
			if until, ok := Throttled(err); !ok || until.Sub(start) != tt.until || time.Since(start) != 0 || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v after %v, want %q", err, time.Since(start), want)
			}
		}
	})
}

func TestBackoffIsCutShortOnceToMeetADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		sent, err := sendTimes(ctx, pacerWithRules(t, Rule{Backoff: Backoff{Initial: time.Hour}}), specWrite, rejectFor(time.Second), 99)
		if !isThrottle(err) || len(sent) != 2 || sent[1] < time.Second || ctx.Err() != nil {
			t.Errorf("got %v after %v", err, sent)
		}
	})
}

func TestRetriesObeyTheServerAndThePolicy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		millis := func(name string, most int) time.Duration {
			return time.Duration(rapid.IntRange(0, most).Draw(t, name)) * time.Millisecond
		}
		rule := Rule{
			Attempts: rapid.IntRange(2, 8).Draw(t, "attempts"), Backoff: Backoff{Initial: millis("initial", 9000)},
			RetryFor: millis("retryFor", 30_000), MaxWait: millis("maxWait", 30_000), MaxInFlight: rapid.IntRange(0, 2).Draw(t, "cap"),
		}
		req := rapid.SampledFrom([]Request{specWrite, podStatusWrite, nodeStatusWrite, leaseRenewal}).Draw(t, "request")
		req.Timeout = millis("timeout", 30_000)
		answer := rejectFor(millis("asked", 5000))
		answer.Outcome = rapid.SampledFrom([]Outcome{Rejected, Failed, Deferred}).Draw(t, "outcome")
		rejections := rapid.SliceOfN(rapid.IntRange(0, 10), 1, 30).Draw(t, "rejections")

		rapid.SyncTest(t, func(t *rapid.T) {
			p := pacerWithRules(t, rule)
			var calls sync.WaitGroup
			for _, n := range rejections {
				calls.Go(func() {
					sent, _ := sendTimes(context.Background(), p, req, answer, n)
					for i := 1; i < len(sent); i++ {
						span := sent[i] - sent[0]
						if i >= rule.Attempts || sent[i]-sent[i-1] < answer.RetryAfter || rule.RetryFor > 0 && span > rule.RetryFor ||
							req.Timeout > 0 && span > req.Timeout || rule.MaxWait > 0 && sent[i] > rule.MaxWait {
							t.Errorf("attempts at %v", sent)
						}
					}
				})
			}
			calls.Wait()
		})
	})
}

func TestBudgetSlowsRetriesAndFailsNone(t *testing.T) {
	for _, req := range []Request{specWrite, podStatusWrite} {
		synctest.Test(t, func(t *testing.T) {
			p := pacerWithRules(t, Rule{Backoff: Backoff{time.Millisecond, 30 * time.Second}})
			var (
				calls        sync.WaitGroup
				slow, failed atomic.Int32
			)
			for i := range 500 {
				calls.Go(func() {
					// An operation each, so that neither memory nor a pause has a part.
					req := req
					req.Resource = fmt.Sprint("kind", i)
					if sent, err := sendTimes(t.Context(), p, req, rejectFor(0), 1); err != nil {
						failed.Add(1)
					} else if sent[1]-sent[0] > time.Second {
						slow.Add(1)
					}
				})
			}
			calls.Wait()
			if failed.Load() > 0 || slow.Load() < 300 || slow.Load() > 400 {
				t.Errorf("%q: of 500 retries, %d were slowed and %d failed", req.Subresource, slow.Load(), failed.Load())
			}
		})
	}
}

func TestStrayRejectionsKeepARulesOwnBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pacerWithRules(t, Rule{Backoff: Backoff{3 * time.Second, 3 * time.Second}})
		for i := range 8 {
			for range 20 {
				_, _ = sendTimes(t.Context(), p, specWrite, Answer{}, 0)
			}
			if sent, _ := sendTimes(t.Context(), p, specWrite, rejectFor(time.Second), 1); sent[1]-sent[0] < 2*time.Second {
				t.Errorf("retry %d waited %v", i, sent[1]-sent[0])
			}
		}
	})
}

func TestPauseHoldsOnlyTheOperationOfWhichNothingGetsThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pacerWithRules(t, Rule{Attempts: 1})
		others := []Request{podStatusWrite, nodeStatusWrite, leaseRenewal}
		for range 40 {
			for _, req := range []Request{nodeStatusWrite, leaseRenewal, specWrite} {
				_, _ = sendTimes(t.Context(), p, req, rejectFor(time.Second), 1)
			}
		}
		if sent, err := sendTimes(FailFast(t.Context()), p, specWrite, Answer{}, 0); len(sent) > 0 || !isThrottle(err) {
			t.Errorf("in the pause, a caller that won't wait got %v", err)
		}
		for _, req := range others {
			if sent, _ := sendTimes(t.Context(), p, req, Answer{}, 0); sent[0] != 0 {
				t.Errorf("%s waited %v", req.Resource, sent[0])
			}
		}
		first, _ := sendTimes(t.Context(), p, specWrite, Answer{}, 0)
		second, _ := sendTimes(t.Context(), p, specWrite, Answer{}, 0)
		if first[0] == 0 || first[0] > time.Second || second[0] != 0 {
			t.Errorf("the probe waited %v, and the request after it %v", first, second)
		}
	})
}

// bulkThroughOutage makes n calls to a server that rejects everything for a while.
func bulkThroughOutage(t *testing.T, n int, outage time.Duration) (failed int, stats Counts, took time.Duration) {
	p, start := pacerWithRules(t), time.Now()
	errs := make([]error, n)
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			errs[i] = p.Do(t.Context(), specWrite, func(Attempt) Answer {
				if time.Sleep(time.Millisecond); time.Since(start) < outage {
					return rejectFor(time.Second)
				}
				return Answer{}
			})
		})
	}
	calls.Wait()
	return len(slices.DeleteFunc(errs, func(err error) bool { return !isThrottle(err) })), p.Stats().Total, time.Since(start)
}

func TestBulkWorkWaitsOutAShortOutageQuietly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failed, stats, took := bulkThroughOutage(t, 1000, 30*time.Second)
		if failed > 0 || stats.Served != 1000 || stats.Rejected > 100 || took > 40*time.Second {
			t.Errorf("%d failed, and it took %v: %+v", failed, took, stats)
		}
	})
}

func TestEndlessOutageFailsItsWaitersAfterMaxPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failed, stats, took := bulkThroughOutage(t, 1000, 24*time.Hour)
		if failed != 1000 || took < time.Minute || took > 2*time.Minute {
			t.Errorf("%d failed, and it took %v: %+v", failed, took, stats)
		}
	})
}

func isThrottle(err error) bool {
	var throttle *ThrottleError
	return errors.As(err, &throttle)
}
