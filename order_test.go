package headway_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/time/rate"

	"github.com/headway/headway"
)

func serveSoon(headway.Attempt) headway.Answer {
	time.Sleep(5 * time.Millisecond)
	return headway.Answer{}
}

func TestRetriesThatFillTheQueueDoNotShedALease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := quietPacer(t, headway.Policy{MaxQueue: 4})
		ceiling := &headway.Ceiling{Wait: rate.NewLimiter(50, 1).Wait}
		ctx, cancel := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				_ = pacer.Do(ctx, headway.Request{Host: "h", Verb: "patch", Resource: "pods", Class: headway.Normal, Ceiling: ceiling},
					func(headway.Attempt) headway.Answer {
						return headway.Answer{Outcome: headway.Rejected, Retry: true, RetryAfter: 8 * time.Second, Err: errors.New("429")}
					})
			})
		}
		time.Sleep(time.Second)
		err := pacer.Do(ctx, headway.Request{Host: "h", Verb: "update", Resource: "leases", Class: headway.Critical, Role: headway.Leader, Ceiling: ceiling}, serveSoon)
		cancel()
		wg.Wait()
		if err != nil {
			t.Errorf("the lease got: %v", err)
		}
	})
}

func TestABlockedEventDoesNotLetLeasesStarveOtherWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := quietPacer(t, headway.Policy{Rules: []headway.Rule{{Match: headway.Match{Resources: []string{"events"}}, Rate: 0.01}}})
		ceiling := &headway.Ceiling{Wait: rate.NewLimiter(20, 1).Wait}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var wg sync.WaitGroup
		var normal atomic.Int32
		loop := func(ctx context.Context, workers int, resource string, class headway.Class, served *atomic.Int32, until context.Context) {
			for range workers {
				wg.Go(func() {
					for until.Err() == nil {
						req := headway.Request{Host: "h", Verb: "update", Resource: resource, Class: class, Ceiling: ceiling}
						if pacer.Do(ctx, req, serveSoon) == nil {
							served.Add(1)
						}
					}
				})
			}
		}
		open, stop := context.WithCancel(t.Context())
		loop(open, 20, "leases", headway.Critical, new(atomic.Int32), ctx)
		loop(open, 2, "events", headway.Background, new(atomic.Int32), ctx)
		loop(open, 5, "pods", headway.Normal, &normal, ctx)
		<-ctx.Done()
		got := normal.Load()
		stop()
		wg.Wait()
		if got < 60 {
			t.Errorf("normal work got %d of 1,200 turns in a minute", got)
		}
	})
}

func TestWaiterNearItsDeadlineGoesFirst(t *testing.T) {
	inCrowd(t, headway.Policy{MaxLimit: 1}, func(t *testing.T, c *crowd) {
		c.add(100, aPatch, 100*msec)
		ctx, cancel := context.WithTimeout(c.ctx, sec)
		defer cancel()
		if err := c.do(ctx, aPatch, 100*msec); err != nil {
			t.Errorf("behind 10 s of work with no deadline: %v", err)
		}
	})
}

// In order of arrival, every request would be sent just too late.
func TestRequestThatCanFinishGoesBeforeOneThatCannot(t *testing.T) {
	inCrowd(t, headway.Policy{MaxLimit: 1}, func(t *testing.T, c *crowd) {
		var served atomic.Int32
		for range 400 {
			c.wg.Go(func() {
				ctx, cancel := context.WithTimeout(c.ctx, sec)
				defer cancel()
				if c.do(ctx, aPatch, 100*msec) == nil {
					served.Add(1)
				}
			})
			time.Sleep(50 * msec)
		}
		if c.wg.Wait(); served.Load() < 190 {
			t.Errorf("%d were served in 20 s, of 200 that the seat allows", served.Load())
		}
	})
}

// The server has room again by the time the webhook is installed.
func TestWebhookMayCallItsOwnOperationUnderAKnownCapacity(t *testing.T) {
	inCrowd(t, headway.Policy{}, func(t *testing.T, c *crowd) {
		var busy, seats atomic.Int32
		seats.Store(20)
		var do func(ctx context.Context, nested bool) error
		do = func(ctx context.Context, nested bool) error {
			return c.Do(ctx, aPatch, func(headway.Attempt) headway.Answer {
				defer busy.Add(-1)
				if busy.Add(1) > seats.Load() {
					return headway.Answer{Outcome: headway.Rejected, Retry: true, RetryAfter: sec, Err: errors.New("429")}
				}
				if time.Sleep(5 * msec); !nested {
					return headway.Answer{}
				}
				ctx, cancel := context.WithTimeout(ctx, 10*sec)
				defer cancel()
				return headway.Answer{Err: do(ctx, false)}
			})
		}
		for _, nested := range []bool{false, true} {
			for range 200 {
				c.wg.Go(func() {
					if err := do(c.ctx, nested); err != nil {
						t.Error(err)
					}
				})
			}
			c.wg.Wait()
			seats.Store(1000)
		}
	})
}

func TestAskingForStatsChangesNothing(t *testing.T) {
	sendTimes := func(ask bool) (times []time.Duration) {
		inCrowd(t, headway.Policy{}, func(t *testing.T, c *crowd) {
			start := time.Now()
			ceilings := []*headway.Ceiling{{QPS: 7, Burst: 2}, {Wait: rate.NewLimiter(3, 1).Wait}}
			for i := range 20 {
				c.wg.Go(func() {
					_ = c.Do(c.ctx, under(aPatch, ceilings[i%2]), func(headway.Attempt) headway.Answer {
						c.mu.Lock()
						defer c.mu.Unlock()
						times = append(times, time.Since(start))
						return headway.Answer{}
					})
				})
			}
			for range 500 {
				if time.Sleep(11 * msec); ask {
					c.Stats()
				}
			}
			c.wg.Wait()
		})
		return times
	}
	if diff := cmp.Diff(sendTimes(false), sendTimes(true)); diff != "" {
		t.Error(diff)
	}
}
