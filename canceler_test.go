package headway

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestCancelerStopsWorkAndSaysWhoUntilReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Canceler
		old, done, _ := c.Begin(t.Context())
		defer done()
		if c.Reset(); old.Err() != nil {
			t.Fatal("Reset stopped the work")
		}
		c.Cancel("the engine")
		if cause := context.Cause(old); !errors.Is(cause, context.Canceled) || !strings.Contains(cause.Error(), `"the engine"`) {
			t.Errorf("the work in progress ended with %v", cause)
		}

		time.Sleep(3 * time.Minute)
		c.Cancel("a latecomer")
		refused, done, err := c.Begin(t.Context())
		done()
		if !errors.Is(err, context.Canceled) || !strings.Contains(fmt.Sprint(err), `by "the engine" 3m0s ago`) || refused.Err() == nil {
			t.Errorf("new work got %v, and a context with %v", err, refused.Err())
		}

		c.Reset()
		fresh, done, err := c.Begin(t.Context())
		if err != nil || fresh.Err() != nil || old.Err() == nil {
			t.Errorf("after Reset: error %v, new work %v, old work %v", err, fresh.Err(), old.Err())
		}
		if done(); len(c.running) != 0 || fresh.Err() == nil {
			t.Error("finished work is still held")
		}
	})
}

func TestCancelerKeepsLongLivedWorkGoing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			c               Canceler
			starts, running atomic.Int32
			keeping         sync.WaitGroup
		)
		expect := func(wantStarts, wantRunning int32) {
			t.Helper()
			time.Sleep(time.Minute)
			if starts.Load() != wantStarts || running.Load() != wantRunning {
				t.Errorf("%d starts and %d running, want %d and %d", starts.Load(), running.Load(), wantStarts, wantRunning)
			}
		}
		ctx, stop := context.WithCancel(t.Context())
		c.Cancel("the test")
		keeping.Go(func() {
			c.Keep(ctx, func(ctx context.Context) {
				if starts.Add(1); running.Add(1) > 1 {
					t.Error("two runs overlap")
				}
				<-ctx.Done()
				time.Sleep(time.Second)
				running.Add(-1)
			})
		})
		expect(0, 0)
		c.Reset()
		expect(1, 1)
		c.Reset()
		expect(1, 1)
		c.Cancel("the test")
		c.Reset()
		expect(2, 1)
		c.Cancel("the test")
		expect(2, 0)
		stop()
		keeping.Wait()
	})
}

func TestCancelerDoesNotRepeatARunThatReturnsEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		runs := 0
		new(Canceler).Keep(ctx, func(context.Context) { runs++ })
		if runs != 1 {
			t.Errorf("%d runs", runs)
		}
	})
}

func TestCancelerMissesNoWorkThatRacesWithIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Canceler
		for range 200 {
			var work sync.WaitGroup
			for range 8 {
				work.Go(func() {
					ctx, done, _ := c.Begin(t.Context())
					defer done()
					<-ctx.Done()
				})
			}
			c.Cancel("the test")
			work.Wait() // Work that was missed would deadlock the bubble.
			c.Reset()
		}
		if len(c.running) != 0 {
			t.Errorf("%d pieces of work are still held", len(c.running))
		}
	})
}
