package cache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headway/headway"
)

var errPage = errors.New("page 2 failed")

// cloud is a list-only API. A listing shows the state at its start.
type cloud struct {
	mu      sync.Mutex
	vms     map[string]int
	err     error
	latency time.Duration
	starts  []time.Time
}

func (f *cloud) list(ctx context.Context) (map[string]int, error) {
	f.mu.Lock()
	f.starts = append(f.starts, time.Now())
	vms, err, latency := maps.Clone(f.vms), f.err, f.latency
	f.mu.Unlock()
	select {
	case <-time.After(latency):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err != nil {
		return map[string]int{"partial": 1}, err
	}
	return vms, nil
}

func (f *cloud) change(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
}

func (f *cloud) listings() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.starts)
}

type fixture struct {
	*Cache[string, int]
	cloud *cloud
	t     *testing.T
}

// scenario runs in virtual time, on a cloud that holds "a" and lists in 1 s. The
// bubble fails the test if the cache keeps a goroutine once it is idle.
func scenario(t *testing.T, opts Options, run func(*testing.T, fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		api := &cloud{vms: map[string]int{"a": 1}, latency: time.Second}
		c, err := New(api.list, opts)
		if err != nil {
			t.Fatal(err)
		}
		defer time.Sleep(time.Hour)
		run(t, fixture{c, api, t})
	})
}

func (f fixture) want(key string, state State, cause error, opts ...ReadOption) Result[int] {
	f.t.Helper()
	res, err := f.Get(f.t.Context(), key, opts...)
	if res.State != state || !errors.Is(err, cause) {
		f.t.Errorf("Get(%q) = %v, %v; want %v, %v", key, res.State, err, state, cause)
	}
	return res
}

func (f fixture) wantListings(n int) {
	f.t.Helper()
	synctest.Wait()
	if got := f.cloud.listings(); got != n {
		f.t.Errorf("%d listings, want %d", got, n)
	}
}

func TestHitsCostOneListingPerTTL(t *testing.T) {
	scenario(t, Options{}, func(_ *testing.T, f fixture) {
		for range 60 {
			f.want("a", Found, nil)
			time.Sleep(time.Second)
		}
		f.wantListings(1)
		f.want("a", Found, nil)
		f.wantListings(2)
	})
}

func TestThousandConcurrentMissesCostTwoListings(t *testing.T) {
	scenario(t, Options{}, func(_ *testing.T, f fixture) {
		var wg sync.WaitGroup
		for i := range 1000 {
			wg.Go(func() { f.want(fmt.Sprint("gone-", i), Absent, nil) })
		}
		wg.Wait()
		f.wantListings(2)
	})
}

func TestTwoHundredMissingKeysAreAbsentAfterThreeListings(t *testing.T) {
	for name, opts := range map[string][]ReadOption{"waiting": nil, "NoWait": {NoWait()}} {
		t.Run(name, func(t *testing.T) {
			scenario(t, Options{}, func(t *testing.T, f fixture) {
				var absent []int
				for range 10 {
					n := 0
					for i := range 200 {
						if res, _ := f.Get(t.Context(), fmt.Sprint("gone-", i), opts...); res.State == Absent {
							n++
						}
					}
					absent = append(absent, n)
					time.Sleep(5 * time.Second)
				}
				t.Logf("absent per pass: %v, after %d listings", absent, f.cloud.listings())
				if absent[2] != 200 || absent[9] != 200 || f.cloud.listings() > 3 {
					t.Error("want all 200 absent from the third pass, after at most 3 listings")
				}
			})
		})
	}
}

func TestListingThatBeganBeforeTheMissProvesNothing(t *testing.T) {
	scenario(t, Options{}, func(_ *testing.T, f fixture) {
		f.want("a", Unknown, ErrPending, NoWait())
		synctest.Wait()
		f.cloud.change(func() { f.cloud.vms["new"] = 2 })
		f.want("new", Found, nil)
		f.wantListings(2)
	})
}

func TestAbsentExpiresWithItsListing(t *testing.T) {
	scenario(t, Options{}, func(_ *testing.T, f fixture) {
		f.want("b", Absent, nil)
		f.cloud.change(func() { f.cloud.err = errPage })
		time.Sleep(time.Minute - 1)
		f.want("b", Absent, nil)
		time.Sleep(time.Nanosecond)
		f.want("b", Unknown, errPage, AllowStale(time.Hour))
	})
}

func TestKeyThatCameAndWentNeedsNewEvidence(t *testing.T) {
	scenario(t, Options{}, func(t *testing.T, f fixture) {
		f.want("b", Absent, nil)
		for _, vms := range []map[string]int{{"b": 1}, nil} {
			f.cloud.change(func() { f.cloud.vms = vms })
			if err := f.Refresh(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		f.want("b", Unknown, ErrPending, NoWait())
	})
}

func TestFailedListingKeepsOldEntriesAndGivesUnknown(t *testing.T) {
	scenario(t, Options{}, func(t *testing.T, f fixture) {
		f.want("a", Found, nil)
		f.cloud.change(func() { f.cloud.err = errPage })
		f.want("b", Unknown, errPage)
		f.want("partial", Unknown, errPage)
		f.want("a", Found, nil)

		time.Sleep(2 * time.Minute)
		got := f.want("a", Found, nil, AllowStale(time.Hour))
		if diff := cmp.Diff(Result[int]{State: Found, Value: 1, Age: 122 * time.Second, Stale: true}, got); diff != "" {
			t.Error(diff)
		}
		f.wantListings(3) // the stale read started one
		f.want("a", Unknown, errPage)
		f.want("a", Unknown, errPage, AllowStale(time.Minute))
	})
}

func TestFailuresBackOffAndSuccessResets(t *testing.T) {
	scenario(t, Options{}, func(t *testing.T, f fixture) {
		f.cloud.err, f.cloud.latency = errPage, 0
		for range 200 {
			f.want("a", Unknown, errPage)
			time.Sleep(time.Second)
		}
		var gaps []float64
		for i, at := range f.cloud.starts[1:] {
			gaps = append(gaps, at.Sub(f.cloud.starts[i]).Seconds())
		}
		if diff := cmp.Diff([]float64{5, 10, 20, 40, 60, 60}, gaps); diff != "" {
			t.Error(diff)
		}

		f.cloud.err = nil
		time.Sleep(time.Minute)
		f.want("a", Found, nil)
		f.want("b", Unknown, ErrPending, NoWait())
	})
}

func TestKnownThrottleIsNotHammered(t *testing.T) {
	for asked, want := range map[time.Duration]time.Duration{
		10 * time.Minute: 10 * time.Minute,
		1000 * time.Hour: time.Hour,
		-time.Hour:       5 * time.Second,
	} {
		scenario(t, Options{}, func(t *testing.T, f fixture) {
			start := time.Now()
			throttle := fmt.Errorf("page 1: %w", &headway.ThrottleError{Until: start.Add(asked)})
			f.cloud.err, f.cloud.latency = throttle, 0
			for time.Since(start) < want {
				f.want("a", Unknown, throttle)
				if _, ok := headway.Throttled(f.Refresh(t.Context())); !ok {
					t.Fatal("Refresh hid the throttle")
				}
				time.Sleep(time.Second)
			}
			f.wantListings(1)
			f.cloud.err = nil
			f.want("a", Found, nil)
		})
	}
}

func TestWritesSurviveRunningListing(t *testing.T) {
	scenario(t, Options{}, func(t *testing.T, f fixture) {
		f.cloud.vms = map[string]int{"changed": 1, "deleted": 1}
		f.want("changed", Unknown, ErrPending, NoWait())
		synctest.Wait()
		f.Set("changed", 2)
		f.Set("created", 3)
		f.Delete("deleted")
		got, _, err := f.List(t.Context())
		if diff := cmp.Diff(map[string]int{"changed": 2, "created": 3}, got); diff != "" || err != nil {
			t.Error(diff, err)
		}
		f.wantListings(1)

		// The cloud never applied them, and a listing after the lag says so.
		time.Sleep(5 * time.Minute)
		f.want("deleted", Found, nil)
		if got := f.want("changed", Found, nil); got.Value != 1 {
			t.Errorf("value = %d, want the listed 1", got.Value)
		}
	})
}

func TestWrittenEntryHasItsOwnAge(t *testing.T) {
	scenario(t, Options{}, func(t *testing.T, f fixture) {
		f.Set("b", 2)
		time.Sleep(59 * time.Second)
		if got := f.want("b", Found, nil); got.Age != 59*time.Second {
			t.Errorf("age = %v, want 59s", got.Age)
		}
		f.wantListings(0)
		time.Sleep(time.Second)
		f.want("b", Unknown, ErrPending)
		time.Sleep(4 * time.Minute)
		f.want("b", Absent, nil)
	})
}

func TestCancellationFailsNoOtherCaller(t *testing.T) {
	scenario(t, Options{}, func(t *testing.T, f fixture) {
		shutdown := errors.New("shutting down")
		ctx, cancel := context.WithCancelCause(t.Context())
		var wg sync.WaitGroup
		wg.Go(func() {
			if _, err := f.Get(ctx, "a"); !errors.Is(err, context.Canceled) || !errors.Is(err, shutdown) {
				t.Errorf("the starter got %v, want its cancellation and cause", err)
			}
		})
		synctest.Wait()
		wg.Go(func() { f.want("a", Found, nil) })
		synctest.Wait()
		cancel(shutdown)
		wg.Wait()

		if _, err := f.Get(ctx, "b"); !errors.Is(err, context.Canceled) {
			t.Errorf("a dead context got %v", err)
		}
		f.wantListings(1)
	})
}

func TestListingKeepsTheStartersValues(t *testing.T) {
	type key struct{}
	scenario(t, Options{}, func(t *testing.T, f fixture) {
		f.list = func(ctx context.Context) (map[string]int, error) {
			n, _ := ctx.Value(key{}).(int)
			return map[string]int{"a": n}, nil
		}
		if res, err := f.Get(context.WithValue(t.Context(), key{}, 7), "a"); res.Value != 7 {
			t.Errorf("got %+v, %v; want the context's 7", res, err)
		}
	})
}

func TestNoWaitNeverBlocks(t *testing.T) {
	scenario(t, Options{}, func(t *testing.T, f fixture) {
		f.cloud.latency = time.Hour
		start := time.Now()
		for i := range 200 {
			f.want(fmt.Sprint(i), Unknown, ErrPending, NoWait())
		}
		if _, _, err := f.List(t.Context(), NoWait()); !errors.Is(err, ErrPending) {
			t.Errorf("List: %v", err)
		}
		if d := time.Since(start); d != 0 {
			t.Errorf("blocked for %v", d)
		}
	})
}

func TestBrokenListFunctionGivesUnknown(t *testing.T) {
	for want, list := range map[string]func(context.Context) (map[string]int, error){
		"panicked: boom":       func(context.Context) (map[string]int, error) { panic("boom") },
		"exited its goroutine": func(context.Context) (map[string]int, error) { runtime.Goexit(); return nil, errPage },
		"timed out after 1m0s": func(ctx context.Context) (map[string]int, error) {
			<-ctx.Done()
			return map[string]int{}, nil
		},
	} {
		scenario(t, Options{}, func(t *testing.T, f fixture) {
			f.list = list
			if res, err := f.Get(t.Context(), "a"); res.State != Unknown || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, %v; want unknown, %q", res.State, err, want)
			}
			f.list = f.cloud.list
			time.Sleep(5 * time.Second)
			f.want("a", Found, nil)
		})
	}
}

func TestListingSlowerThanTTLStillAnswers(t *testing.T) {
	scenario(t, Options{TTL: time.Millisecond}, func(_ *testing.T, f fixture) {
		f.want("a", Found, nil)
		f.want("b", Absent, nil)
	})
}

func TestForcedRefreshesAreSpacedAndShared(t *testing.T) {
	scenario(t, Options{}, func(t *testing.T, f fixture) {
		start := time.Now()
		var wg sync.WaitGroup
		for range 50 {
			wg.Go(func() {
				for time.Since(start) < time.Minute {
					if err := f.Refresh(t.Context()); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		wg.Wait()
		f.wantListings(2 + 60/5)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := f.Refresh(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Refresh before its turn = %v, want the deadline", err)
		}
	})
}

func TestMissedKeysAreBoundedAndNoneStarves(t *testing.T) {
	scenario(t, Options{MaxMissed: 100}, func(t *testing.T, f fixture) {
		absent := map[int]bool{}
		for pass := 0; pass < 1000 && len(absent) < 150; pass++ {
			for i := range 150 {
				if res, _ := f.Get(t.Context(), fmt.Sprint(i), NoWait()); res.State == Absent {
					absent[i] = true
				}
			}
			time.Sleep(5 * time.Second)
		}
		for i := range 10_000 {
			f.Delete(fmt.Sprint("deleted-", i))
		}
		if len(absent) != 150 || len(f.missed.byKey) != 100 {
			t.Errorf("%d keys became absent and %d are remembered, want 150 and 100", len(absent), len(f.missed.byKey))
		}
	})
}

func TestNaNKeysAreNotRemembered(t *testing.T) {
	c, err := New(func(context.Context) (map[float64]int, error) { return nil, errPage }, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Get(t.Context(), math.NaN()); err == nil || len(c.missed.keys) != 0 {
		t.Errorf("err = %v with %d keys remembered, want an error and none", err, len(c.missed.keys))
	}
}

func TestListAndAge(t *testing.T) {
	scenario(t, Options{}, func(t *testing.T, f fixture) {
		if _, ok := f.Age(); ok {
			t.Error("an age before the first listing")
		}
		all, _, err := f.List(t.Context(), AllowStale(math.MaxInt64))
		if err != nil || len(all) != 1 {
			t.Fatalf("List = %v, %v", all, err)
		}
		clear(all) // a copy
		f.cloud.change(func() { f.cloud.err = errPage })
		time.Sleep(time.Minute)
		if _, _, err := f.List(t.Context()); !errors.Is(err, errPage) {
			t.Errorf("expired List: %v", err)
		}
		all, age, err := f.List(t.Context(), AllowStale(time.Hour))
		if len(all) != 1 || age != 62*time.Second || err != nil {
			t.Errorf("stale List = %v, %v, %v", all, age, err)
		}
		if got, ok := f.Age(); got != age || !ok {
			t.Errorf("Age = %v, %v; want %v", got, ok, age)
		}
	})
}

func TestNewRefusesBadInput(t *testing.T) {
	if _, err := New[string, int](nil, Options{}); err == nil {
		t.Error("accepted a nil list function")
	}
	for _, opts := range []Options{{TTL: -1}, {Interval: -1}, {Timeout: -1}, {Lag: -1}, {MaxMissed: -1}, {Interval: time.Hour}} {
		if _, err := New(new(cloud).list, opts); err == nil {
			t.Errorf("accepted %+v", opts)
		}
	}
}
