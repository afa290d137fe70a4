package nodeguard_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/headway/headway/nodeguard"
)

func TestAHungProviderHoldsUpAPassOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		var cancelled atomic.Bool
		p := &provider{has: func(ctx context.Context, _ string) (bool, error) {
			<-release
			_, deadline := ctx.Deadline()
			cancelled.CompareAndSwap(false, deadline || ctx.Err() != nil)
			return true, nil
		}}
		guard := wrap(t, p, nodeguard.Options{Check: gone})
		var nodes []*v1.Node
		for i := range 500 {
			nodes = append(nodes, newNode(fmt.Sprint(i), day))
		}
		for _, longest := range []time.Duration{30 * time.Second, 0, 0} {
			start := time.Now()
			for _, node := range nodes {
				_, err := askAfter(0, guard, node)
				wantRefused(t, err, `busy with InstanceExists of "0"`)
			}
			if took := time.Since(start); took > longest {
				t.Errorf("a pass took %v, want at most %v", took, longest)
			}
			time.Sleep(10 * time.Minute)
		}
		if calls, refusals := p.calls.Load(), guard.Refusals(); calls != 1 || refusals["slow"] == 0 || refusals["stuck"] == 0 {
			t.Errorf("%d calls to the provider, and refusals %v", calls, refusals)
		}

		close(release)
		time.Sleep(pass)
		for _, node := range nodes {
			if exists, err := askAfter(0, guard, node); !exists || err != nil {
				t.Fatalf("once the provider answers: %v, %v", exists, err)
			}
		}
		if cancelled.Load() {
			t.Error("the guard cut the provider's call short")
		}
	})
}

func TestAProviderThatIsAlwaysSlowStillGetsItsAnswersThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, node := wrap(t, &provider{has: func(context.Context, string) (bool, error) {
			time.Sleep(2 * time.Minute)
			return false, nil
		}}, nodeguard.Options{Check: gone}), newNode("vm", day)
		for start := time.Now(); ; {
			if _, err := askAfter(pass, guard, node); err == nil {
				return
			}
			if time.Since(start) > 5*time.Minute {
				t.Fatal("the dead Node is still kept")
			}
		}
	})
}

func TestTheCheckStandsInForABusyProviderButDeletesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checks := 0
		guard := wrap(t, &provider{has: func(context.Context, string) (bool, error) {
			<-t.Context().Done()
			return false, nil
		}}, nodeguard.Options{CheckID: func(_ context.Context, id string) (exists, stopped bool, err error) {
			checks++
			return id == "test://stopped", true, nil
		}})
		v2, _ := guard.InstancesV2()
		dead, stopped := newNode("dead", day), newNode("stopped", day)
		for range 30 {
			_, err := askAfter(pass, guard, dead)
			wantRefused(t, err, "busy")
			exists, err := askAfter(0, guard, stopped)
			if off, _ := v2.InstanceShutdown(t.Context(), stopped); !exists || !off || err != nil {
				t.Fatalf("exists %v, shut down %v, %v", exists, off, err)
			}
		}
		if checks != 20 {
			t.Errorf("30 passes over two Nodes made %d checks, want one each for every third pass", checks)
		}
	})
}

func TestANewNodeIsInitialisedWhileTheProviderIsBusyWithAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		older, _ := wrap(t, &provider{older: true, has: func(_ context.Context, name string) (bool, error) {
			if name == "slow" {
				<-t.Context().Done()
			}
			return true, nil
		}}, nodeguard.Options{Check: gone}).Instances()
		_, err := older.InstanceExistsByProviderID(t.Context(), "test://slow")
		wantRefused(t, err, "busy")
		if id, err := older.InstanceID(t.Context(), "new"); id != "new" || err != nil {
			t.Errorf("InstanceID = %q, %v", id, err)
		}
	})
}

func TestALateAnswerIsNotUsedLongAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		guard, node := wrap(t, &provider{has: func(context.Context, string) (bool, error) {
			if calls.Add(1) > 1 {
				return true, nil
			}
			time.Sleep(time.Minute)
			return false, errors.New("stale")
		}}, nodeguard.Options{Check: gone}), newNode("vm", day)
		_, _ = askAfter(0, guard, node)
		if exists, err := askAfter(10*time.Minute, guard, node); !exists || err != nil {
			t.Errorf("got %v, %v, want a new answer", exists, err)
		}
	})
}

func TestACancelledCallerDoesNotWaitForTheProvider(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v2, _ := wrap(t, &provider{has: func(context.Context, string) (bool, error) {
			time.Sleep(time.Minute)
			return true, nil
		}}, nodeguard.Options{Check: gone}).InstancesV2()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		if _, err := v2.InstanceExists(ctx, newNode("vm", day)); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		time.Sleep(time.Minute)
	})
}

// The controller asks about one Node at a time, so a provider may do without locks.
func TestCancelledCallersLeaveOneCallToTheProviderAtATime(t *testing.T) {
	for name, c := range map[string]struct {
		patience  time.Duration
		wantCalls int64
	}{"at shutdown": {0, 1}, "by a deadline for each call": {time.Second, 5}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var running, calls atomic.Int64
				v2, _ := wrap(t, &provider{has: func(ctx context.Context, _ string) (bool, error) {
					calls.Add(1)
					if n := running.Add(1); n > 1 {
						t.Errorf("%d calls at once", n)
					}
					defer running.Add(-1)
					time.Sleep(2600 * time.Millisecond)
					return ctx.Err() == nil, ctx.Err()
				}}, nodeguard.Options{Check: gone}).InstancesV2()
				for i := range 10 {
					ctx, cancel := context.WithTimeout(t.Context(), c.patience)
					_, err := v2.InstanceExists(ctx, newNode(fmt.Sprint("vm", i%2), day))
					cancel()
					if !errors.Is(err, context.DeadlineExceeded) {
						t.Errorf("call %d: got %v, want the context's error", i, err)
					}
				}
				// This one waits its turn, and gets no answer that was meant for a cancelled caller.
				if exists, err := v2.InstanceExists(t.Context(), newNode("vm1", day)); !exists || err != nil {
					t.Errorf("then got %v, %v", exists, err)
				}
				if got := calls.Load(); got != c.wantCalls {
					t.Errorf("the provider was called %d times, want %d", got, c.wantCalls)
				}
			})
		})
	}
}

func TestAProviderThatDoesNotReturnDeletesNothing(t *testing.T) {
	ask := func(leave func()) error {
		guard := wrap(t, &provider{has: func(context.Context, string) (bool, error) { leave(); return false, nil }}, nodeguard.Options{Check: gone})
		_, err := askAfter(0, guard, newNode("vm", day))
		return err
	}
	wantRefused(t, ask(runtime.Goexit), "did not return")
	defer func() {
		if got := fmt.Sprint(recover()); !strings.HasPrefix(got, "broken") {
			t.Errorf("the caller recovered %q, want the provider's panic", got)
		}
	}()
	_ = ask(func() { panic("broken") })
}
