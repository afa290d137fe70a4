package nodeguard_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	cloudprovider "k8s.io/cloud-provider"
	fakecloud "k8s.io/cloud-provider/fake"
	"pgregory.net/rapid"

	"github.com/headway/headway"
	"github.com/headway/headway/nodeguard"
)

func gone(context.Context, *v1.Node) (bool, error) { return false, nil }

func answering(exists bool, err error) *provider {
	return &provider{has: func(context.Context, string) (bool, error) { return exists, err }}
}

// askAfter waits, and asks the guard about a Node.
func askAfter(d time.Duration, guard nodeguard.Guard, node *v1.Node) (bool, error) {
	time.Sleep(d)
	v2, _ := guard.InstancesV2()
	return v2.InstanceExists(context.Background(), node)
}

func wantRefused(t *testing.T, err error, because string) {
	t.Helper()
	if !errors.Is(err, nodeguard.ErrRefused) || errors.Is(err, cloudprovider.InstanceNotFound) || !strings.Contains(err.Error(), because) {
		t.Fatalf("got %v, want a refusal that says %q", err, because)
	}
}

func TestWrapNamesWhatIsWrong(t *testing.T) {
	for want, opts := range map[string]nodeguard.Options{
		"CheckID: vmcheck.New(credential, options),": {},
		"Grace is -1s":    {Check: gone, Grace: -time.Second},
		"Hold is 600h":    {Check: gone, Hold: 600 * time.Hour},
		"Backoff is -1ns": {Check: gone, Backoff: -1},
		"Timeout is -1ns": {Check: gone, Timeout: -1},
		"keep one":        {Check: gone, CheckID: (&vm{}).check},
		"BrakeAt is -1":   {Check: gone, BrakeAt: -1},
	} {
		if guard, err := nodeguard.Wrap(&provider{}, opts); guard != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Wrap = %v, %v, want an error that says %q", guard, err, want)
		}
	}
	if _, err := nodeguard.Wrap(nil, nodeguard.Options{Check: gone}); err == nil {
		t.Error("Wrap took a nil provider")
	}
}

type informerUser struct {
	*fakecloud.Cloud
	factory informers.SharedInformerFactory
}

func (u *informerUser) SetInformers(f informers.SharedInformerFactory) { u.factory = f }

func TestOptionalInterfacesAreForwarded(t *testing.T) {
	inner := &informerUser{Cloud: &fakecloud.Cloud{Provider: "inner", EnableInstancesV2: true, DisableRoutes: true, NodeShutdown: true}}
	guard := wrap(t, inner, nodeguard.Options{Check: gone})
	factory := informers.NewSharedInformerFactory(&fake.Clientset{}, 0)
	guard.SetInformers(factory)
	balancer, _ := guard.LoadBalancer()
	_, routes := guard.Routes()
	_, labels := guard.(cloudprovider.PVLabeler)
	v2, _ := guard.InstancesV2()
	shutdown, _ := v2.InstanceShutdown(t.Context(), newNode("vm", day))

	plain := wrap(t, &provider{}, nodeguard.Options{Check: gone})
	_, plainLabels := plain.(cloudprovider.PVLabeler)
	older, plainOlder := plain.Instances()
	for what, ok := range map[string]bool{
		"SetInformers": inner.factory == factory,
		"LoadBalancer": balancer == inner.Cloud,
		"ProviderName": guard.ProviderName() == "inner",
		"Unwrap":       guard.Unwrap() == inner,
		"shutdown":     shutdown,
		"PVLabeler":    labels,
		"no Routes":    !routes,
		"no PVLabeler": !plainLabels,
		"no Instances": older == nil && !plainOlder,
	} {
		if !ok {
			t.Errorf("%s is not forwarded", what)
		}
	}
}

func TestEachRefusalIsCountedAndLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lines []string
		throttle := &headway.ThrottleError{}
		exists, checkErr := false, error(throttle)
		guard := wrap(t, answering(false, nil), nodeguard.Options{
			Check:   func(context.Context, *v1.Node) (bool, error) { return exists, checkErr },
			BrakeAt: 1,
			Logger:  funcr.New(func(_, args string) { lines = append(lines, args) }, funcr.Options{Verbosity: 2}),
		})
		node := newNode("vm", 0)
		refused := func(d time.Duration, reason, because string) error {
			t.Helper()
			start := time.Now()
			_, err := askAfter(d, guard, node)
			wantRefused(t, err, because)
			if line := lines[len(lines)-1]; !strings.Contains(line, fmt.Sprintf(`"node"="vm" "reason"=%q`, reason)) {
				t.Errorf("logged %s, want the reason %q", line, reason)
			}
			if time.Since(start) != d {
				t.Error("the guard slept")
			}
			return err
		}
		_ = refused(0, "grace", "too new to be listed for another 5m0s")
		_ = refused(pass, "backoff", "not asking the provider again for 25s")
		if _, ok := headway.Throttled(refused(5*time.Minute, "unconfirmed", "the direct check failed")); !ok {
			t.Error("the refusal hides the throttle behind it")
		}
		exists, checkErr = true, nil
		if exists, err := askAfter(2*time.Minute, guard, node); !exists || err != nil || !strings.Contains(lines[len(lines)-1], "contradicted") {
			t.Errorf("got %v, %v and logged %s, want the check's answer", exists, err, lines[len(lines)-1])
		}
		exists, checkErr = false, fmt.Errorf("vm: %w", cloudprovider.InstanceNotFound)
		_ = refused(2*time.Minute, "unconfirmed", "only once")
		_ = refused(2*time.Minute, "brake", "holds for another 10m0s")
		if exists, err := askAfter(10*time.Minute, guard, node); exists || err != nil {
			t.Errorf("after the hold: %v, %v", exists, err)
		}
		want := map[string]uint64{"grace": 1, "backoff": 1, "unconfirmed": 2, "contradicted": 1, "brake": 1, "slow": 0, "stuck": 0}
		if diff := cmp.Diff(want, guard.Refusals()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAProvidersErrorsPassUnchanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, broken := newNode("vm", day), errors.New("broken")
		guard := wrap(t, answering(false, broken), nodeguard.Options{Check: gone})
		for _, wait := range []time.Duration{0, pass} {
			if _, err := askAfter(wait, guard, node); err != broken {
				t.Errorf("got %v, want the provider's error", err)
			}
		}
		// Callers compare these two with ==.
		guard = wrap(t, answering(false, cloudprovider.NotImplemented), nodeguard.Options{Check: gone})
		for range 2 {
			if _, err := askAfter(0, guard, node); err != cloudprovider.NotImplemented {
				t.Errorf("got %v, want NotImplemented", err)
			}
		}
		guard = wrap(t, answering(false, cloudprovider.InstanceNotFound), nodeguard.Options{Check: gone})
		_, err := askAfter(0, guard, node)
		wantRefused(t, err, "only once")
		if _, err := askAfter(time.Minute, guard, node); err != cloudprovider.InstanceNotFound {
			t.Errorf("got %v, want InstanceNotFound", err)
		}
	})
}

func TestOnlyTheCheckFailsFast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := newPacer(t)
		read := func(ctx context.Context) error {
			return pacer.Do(ctx, headway.Request{Host: "cloud"}, func(a headway.Attempt) headway.Answer {
				if a.Number > 1 {
					return headway.Answer{}
				}
				return headway.Answer{Outcome: headway.Rejected, Retry: true, RetryAfter: 5 * time.Second}
			})
		}
		guard := wrap(t, &provider{has: func(ctx context.Context, _ string) (bool, error) {
			if err := read(ctx); err != nil {
				t.Errorf("the provider's refresh was broken off: %v", err)
			}
			return false, nil
		}}, nodeguard.Options{Check: func(ctx context.Context, _ *v1.Node) (bool, error) { return false, read(ctx) }})
		_, err := askAfter(0, guard, newNode("vm", day))
		wantRefused(t, err, "the direct check failed")
	})
}

func TestAMissIsNotHeldAgainstALaterLife(t *testing.T) {
	for name, later := range map[string]func(*v1.Node){
		"made again":     func(n *v1.Node) { n.UID += "2" },
		"long forgotten": func(*v1.Node) { time.Sleep(time.Hour) },
		"Ready since": func(n *v1.Node) {
			n.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionUnknown, LastTransitionTime: metav1.Now()}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				guard, node := wrap(t, answering(false, nil), nodeguard.Options{Check: gone}), newNode("vm", day)
				_, _ = askAfter(0, guard, node)
				later(node)
				_, err := askAfter(time.Minute, guard, node)
				wantRefused(t, err, "only once")
			})
		})
	}
}

func TestGraceRunsFromTheFirstMissIfTheAgeIsUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := answering(false, nil)
		guard, fromTheFuture := wrap(t, p, nodeguard.Options{Check: gone}), newNode("vm", -day)
		_, err := askAfter(0, guard, fromTheFuture)
		wantRefused(t, err, "another 5m0s")
		if _, err := askAfter(5*time.Minute, guard, fromTheFuture); err != nil {
			t.Error(err)
		}

		p.older = true
		older, _ := guard.Instances()
		for range 2 { // The second time, it may be a new Node with the old name.
			_, err = older.InstanceID(t.Context(), "other")
			wantRefused(t, err, "another 5m0s")
			time.Sleep(5 * time.Minute)
			if _, err := older.InstanceID(t.Context(), "other"); err != cloudprovider.InstanceNotFound {
				t.Errorf("got %v, want InstanceNotFound", err)
			}
		}
	})
}

func TestASlowProviderHoldsUpNoOtherNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := wrap(t, &provider{has: func(context.Context, string) (bool, error) {
			time.Sleep(20 * time.Second)
			return false, nil
		}}, nodeguard.Options{Check: gone})
		start := time.Now()
		var wg sync.WaitGroup
		for i := range 20 {
			node := newNode(fmt.Sprint(i/2), day)
			wg.Go(func() {
				if _, err := askAfter(0, guard, node); !errors.Is(err, nodeguard.ErrRefused) {
					t.Errorf("a first miss gave %v", err)
				}
			})
		}
		wg.Wait()
		if took := time.Since(start); took != 20*time.Second {
			t.Errorf("took %v", took)
		}
	})
}

// Whatever the provider's listings and the check do, and whenever the guard is asked,
// a live Node isn't let go. A gone one is, once the check works.
func TestOnlyAGoneVMIsLetGo(t *testing.T) {
	type step struct {
		Wait                             time.Duration
		Listed, ListingFails, CheckFails bool
		Node                             int
	}
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		flag := func() bool { return rapid.Bool().Draw(t, "flag") }
		wait := rapid.SampledFrom([]time.Duration{0, time.Second, pass, 31 * time.Second, 3 * time.Minute}).Draw(t, "wait")
		return step{wait, flag(), flag(), flag(), rapid.IntRange(0, 3).Draw(t, "node")}
	}), 1, 35)
	failure := func(fails bool) error {
		if fails {
			return errors.New("throttled")
		}
		return nil
	}
	rapid.Check(t, func(rt *rapid.T) {
		script := steps.Draw(rt, "steps")
		rapid.SyncTest(rt, func(rt *rapid.T) {
			var now step
			guard := wrap(t, &provider{has: func(_ context.Context, name string) (bool, error) {
				return now.Listed && name != "0", failure(now.ListingFails)
			}}, nodeguard.Options{Hold: time.Second, Check: func(_ context.Context, node *v1.Node) (bool, error) {
				return !now.CheckFails && node.Name != "0", failure(now.CheckFails)
			}})
			nodes := []*v1.Node{newNode("0", day), newNode("1", day), newNode("2", day), newNode("3", day)}
			for _, now = range script {
				if exists, err := askAfter(now.Wait, guard, nodes[now.Node]); !exists && err == nil && now.Node != 0 {
					rt.Fatalf("let live Node %d go", now.Node)
				}
			}
			now = step{}
			for range 10 * time.Minute / pass {
				if _, err := askAfter(pass, guard, nodes[0]); err == nil {
					return
				}
			}
			rt.Fatal("kept the gone Node")
		})
	})
}
