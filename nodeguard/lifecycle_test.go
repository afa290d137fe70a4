package nodeguard_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/headway/headway/internal/testing/faultycloud"
)

const day = 24 * time.Hour

var unguarded = []setup{{name: "unguarded", unguarded: true}}

func TestFailedListingsDeleteOnlyWhatIsGone(t *testing.T) {
	for _, fault := range []faultycloud.Fault{
		faultycloud.Throttled, faultycloud.SecondPage, faultycloud.FirstList, faultycloud.SecondList, faultycloud.CutBody,
	} {
		t.Run(string(fault), func(t *testing.T) {
			eachWorld(t, unguarded, func(w *world) {
				w.add("vm", 90, day)
				w.api.Fail(fault)
				if len(w.run(pass)) == 0 {
					w.Error("the fault deletes no Node")
				}
			})
			eachWorld(t, guarded[:1], func(w *world) {
				names := w.add("vm", 90, day)
				w.api.Fail(fault)
				// Past the brake's hold, so that only the lack of evidence keeps them.
				w.wantDeletedAfter(14 * time.Minute)
				w.api.Fail(faultycloud.Healthy)
				w.wantDeletedAfter(3 * time.Minute)
				w.api.Remove(names[7])
				w.wantDeletedAfter(2*time.Minute, names[7])
			})
		})
	}
}

func TestAnHoursThrottleDeletesNothing(t *testing.T) {
	for name, ttl := range map[string]time.Duration{"asking again": 20 * time.Second, "from a stale cache": time.Hour} {
		t.Run(name, func(t *testing.T) {
			eachWorld(t, guarded, func(w *world) {
				w.client.TTL = ttl
				names := w.add("vm", 5, day)
				w.api.Remove(names[0])
				w.api.Fail(faultycloud.Throttled)
				w.wantDeletedAfter(time.Hour - 2*time.Second)
				w.api.Fail(faultycloud.Healthy)
				w.wantDeletedAfter(5*time.Minute, names[0])
			})
		})
	}
}

func TestALongLivedCacheDoesNotDelayRemoval(t *testing.T) {
	for _, ttl := range []time.Duration{31 * time.Second, 91 * time.Second, 10 * time.Minute} {
		eachWorld(t, guarded[:1], func(w *world) {
			w.client.TTL = ttl
			names := w.add("vm", 2, day)
			w.api.Remove(names[0])
			w.wantDeletedAfter(30*time.Second, names[0])
		})
	}
}

func TestAGoneVMIsRemovedInTheDocumentedTime(t *testing.T) {
	eachWorld(t, guarded, func(w *world) {
		names := w.add("vm", 5, day)
		w.api.Remove(names[1], names[3])
		w.wantDeletedAfter(25 * time.Second)
		w.wantDeletedAfter(pass, names[1], names[3])
	})
}

func TestVMsThatGoOneByOneSetNoBrake(t *testing.T) {
	eachWorld(t, guarded, func(w *world) {
		names := w.add("vm", 20, day)
		for _, name := range names {
			w.api.Remove(name)
			w.run(45 * time.Second)
		}
		w.wantDeletedAfter(90*time.Second, names...)
	})
}

func TestANewNodeOutlastsItsVMNotBeingListed(t *testing.T) {
	eachWorld(t, unguarded, func(w *world) {
		w.api.Fail(faultycloud.Unlisted)
		w.wantDeletedAfter(pass, w.add("new", 1, 0)...)
	})
	eachWorld(t, guarded, func(w *world) {
		w.api.Fail(faultycloud.Unlisted)
		w.add("new", 1, 0)
		w.wantDeletedAfter(4*time.Minute + 55*time.Second)
		w.api.Fail(faultycloud.Healthy)
		w.wantDeletedAfter(time.Hour)
	})
}

func TestANewNodeWithNoVMGoesAfterItsGrace(t *testing.T) {
	eachWorld(t, guarded, func(w *world) {
		names := w.add("new", 1, 0)
		w.api.Remove(names...)
		w.wantDeletedAfter(4*time.Minute + 55*time.Second)
		w.wantDeletedAfter(pass, names...)
	})
}

func TestAWronglyEmptyListingIsSurvivedForTheHold(t *testing.T) {
	eachWorld(t, unguarded, func(w *world) {
		w.api.Fail(faultycloud.Empty)
		w.wantDeletedAfter(pass, w.add("vm", 20, day)...)
	})
	for name, before := range map[string]func(w *world){
		"at once": func(*world) {},
		"after a throttle": func(w *world) {
			w.api.Fail(faultycloud.Throttled)
			w.run(20 * time.Minute)
		},
		"after errors at odd times": func(w *world) {
			has := w.provider.has
			failing := time.Now().Add(10 * time.Minute)
			w.provider.has = func(ctx context.Context, name string) (bool, error) {
				if time.Now().Before(failing) && name != "vm-000" {
					return false, errors.New("broken")
				}
				return has(ctx, name)
			}
			w.run(10 * time.Minute)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachWorld(t, guarded, func(w *world) {
				w.add("vm", 20, day)
				before(w)
				w.api.Fail(faultycloud.Empty)
				w.wantDeletedAfter(5 * time.Minute)
				w.add("straggler", 1, day)
				w.wantDeletedAfter(5 * time.Minute)
				w.api.Fail(faultycloud.Healthy)
				w.wantDeletedAfter(10 * time.Minute)
			})
		})
	}
}

func TestAPoolThatIsGoneGoesAfterTheHold(t *testing.T) {
	eachWorld(t, guarded, func(w *world) {
		w.add("vm", 5, day)
		pool := w.add("pool", 50, day)
		w.api.Remove(pool...)
		w.wantDeletedAfter(10 * time.Minute)
		w.wantDeletedAfter(30*time.Second, pool...)
		if w.guard.Refusals()["brake"] < 50 {
			w.Errorf("Refusals = %v, want the brake to have held each Node", w.guard.Refusals())
		}

		// The brake is off again.
		w.api.Remove("vm-000")
		w.wantDeletedAfter(2*time.Minute, append(pool, "vm-000")...)
	})
}

func TestRefusedNodesCostATenthOfTheCalls(t *testing.T) {
	const nodes, span = 50, 10 * time.Minute
	for name, cause := range map[string]func(w *world){
		"throttle": func(w *world) { w.add("vm", nodes, day); w.api.Fail(faultycloud.Throttled) },
		"brake":    func(w *world) { w.add("vm", nodes, day); w.api.Fail(faultycloud.Empty) },
		"grace":    func(w *world) { w.add("new", nodes, 0); w.api.Fail(faultycloud.Unlisted) },
		"errors": func(w *world) {
			w.add("vm", nodes, day)
			w.provider.has = func(context.Context, string) (bool, error) { return false, errors.New("broken") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachWorld(t, guarded[:1], func(w *world) {
				cause(w)
				w.wantDeletedAfter(span - pass)
				calls, everyPass := w.provider.calls.Load(), int64(nodes*span/pass)
				w.Logf("%d calls to the provider, against %d on every pass", calls, everyPass)
				if calls > everyPass/10 {
					w.Error("that is more than a tenth")
				}
			})
		})
	}
}
