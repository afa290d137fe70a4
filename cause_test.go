package headway_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"

	"github.com/headway/headway"
)

func ExampleWithTracer() {
	pacer, _ := headway.New(headway.Policy{}, headway.WithLogger(logr.Discard()), headway.WithTracer(func(_ context.Context, w headway.Wait) {
		fmt.Printf("attempt %d of %s was held back by %s\n", w.Attempt, w.Operation, w.Cause.What)
	}))
	err := pacer.Do(context.Background(), headway.Request{Verb: "get", Resource: "pods"}, func(a headway.Attempt) headway.Answer {
		if a.Number == 1 {
			return headway.Answer{Outcome: headway.Rejected, Retry: true, RetryAfter: 10 * time.Millisecond}
		}
		return headway.Answer{}
	})
	fmt.Println(err)
	// Output:
	// attempt 2 of get pods was held back by the server's rejections (Retry-After 10ms)
	// <nil>
}

// traced returns a Pacer, and a function that returns its waits so far.
func traced(t *testing.T, policy headway.Policy) (*headway.Pacer, func() []string) {
	var mu sync.Mutex
	var waits []string
	start := time.Now()
	p, err := headway.New(policy, headway.WithLogger(logr.Discard()), headway.WithTracer(func(_ context.Context, w headway.Wait) {
		mu.Lock()
		defer mu.Unlock()
		waits = append(waits, fmt.Sprint(w.Start.Sub(start), " ", w.End.Sub(start).Round(msec), " ", w.Cause.Kind, " ", errors.Is(w.Err, context.DeadlineExceeded)))
	}))
	if err != nil {
		t.Fatal(err)
	}
	return p, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return waits
	}
}

func TestTracerGetsEachWaitWithItsTimesAndCause(t *testing.T) {
	write := aPatch
	write.Overwrites = &url.URL{Path: "/a"}
	for name, tc := range map[string]struct {
		policy  headway.Policy
		req     headway.Request
		timeout time.Duration
		want    []string
	}{
		"sent at once":   {headway.Policy{}, aPatch, time.Hour, nil},
		"maxLimit":       {headway.Policy{MaxLimit: 1}, aPatch, time.Hour, []string{"0s 2s rule false"}},
		"never sent":     {headway.Policy{Rules: []headway.Rule{{MaxInFlight: 1}}}, aPatch, sec, []string{"0s 1s rule true"}},
		"ceiling":        {headway.Policy{}, under(aPatch, &headway.Ceiling{QPS: 0.25}), time.Hour, []string{"0s 4s ceiling false"}},
		"the same write": {headway.Policy{}, write, time.Hour, []string{"0s 2s earlier-write false"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, waits := traced(t, tc.policy)
			ctx, cancel := context.WithTimeout(headway.Supersede(t.Context(), ""), tc.timeout)
			defer cancel()
			var wg sync.WaitGroup
			for range 2 {
				wg.Go(func() { _ = p.Do(ctx, tc.req, answerAfter(2*sec)) })
			}
			wg.Wait()
			if diff := cmp.Diff(tc.want, waits()); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		})
	}
}

func TestWaitIsPutDownToThePolicyThatCausedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, waits := traced(t, headway.Policy{})
		req := under(aPatch, &headway.Ceiling{QPS: 0.01})
		time.AfterFunc(5*sec, func() { _ = p.SetPolicy(headway.Policy{ConfigQPS: headway.QPSIgnore}) })
		for range 2 {
			_ = p.Do(t.Context(), req, answerAfter(0))
		}
		if diff := cmp.Diff([]string{"0s 5s ceiling false"}, waits()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestFirstBurstIsAWarmUp(t *testing.T) {
	inCrowd(t, headway.Policy{}, func(t *testing.T, c *crowd) {
		c.add(100, aPatch, sec)
		synctest.Wait()
		if got := c.Stats().Lanes[1].Operations[0].Cause; got.Kind != "warm-up" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestPriorityLevelStaysShortTextAndIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := quietPacer(t, headway.Policy{})
		_ = p.Do(t.Context(), aGet, func(headway.Attempt) headway.Answer {
			return headway.Answer{Outcome: headway.Rejected, PriorityLevel: "\x1b[2J\n" + strings.Repeat("x", 1e5)}
		})
		cause := func() headway.Cause { return p.Stats().Lanes[1].Operations[0].Cause }
		if got := cause(); got.Kind != "rejections" || len(got.What) > 200 || strings.ContainsAny(got.What, "\x1b\n") {
			t.Errorf("got %.300q", got)
		}
		time.Sleep(time.Minute)
		if got := cause(); got != (headway.Cause{}) {
			t.Errorf("a minute later: %+v", got)
		}
	})
}

func TestWireLatencyLeavesOutTheQueue(t *testing.T) {
	inCrowd(t, headway.Policy{MaxLimit: 1}, func(t *testing.T, c *crowd) {
		c.add(20, aPatch, sec)
		c.wg.Wait()
		s := c.Stats()
		if wire := s.Wire["patch pods"]; wire.Count != 20 || wire.Seconds != 20 || wire.AtMost[sec] != 20 || s.Waits[headway.Normal].Seconds != 190 {
			t.Errorf("the wire has %+v, and the queue %+v", wire, s.Waits[headway.Normal])
		}
	})
}
