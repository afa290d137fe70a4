package nodeguard_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	fakecloud "k8s.io/cloud-provider/fake"

	"github.com/headway/headway/nodeguard"
)

// A vm is what a direct check sees.
type vm struct {
	exists, stopped bool
	err             error
}

func (v *vm) check(context.Context, string) (exists, stopped bool, err error) {
	return v.exists, v.stopped, v.err
}

func TestAVMThatTheCheckFindsExistsAndCanBeShutDown(t *testing.T) {
	for _, age := range []time.Duration{0, day} {
		synctest.Test(t, func(t *testing.T) {
			p, machine, node := answering(false, nil), &vm{exists: true}, newNode("vm", age)
			guard := wrap(t, p, nodeguard.Options{CheckID: machine.check})
			v2, _ := guard.InstancesV2()
			for i := range 120 {
				machine.stopped = i >= 60
				if exists, err := askAfter(pass, guard, node); !exists || err != nil {
					t.Fatalf("pass %d: got %v, %v", i, exists, err)
				}
				// The check looks again every third pass.
				if stopped, err := v2.InstanceShutdown(t.Context(), node); err != nil || stopped != machine.stopped && (i < 60 || i > 62) {
					t.Fatalf("pass %d: shut down is %v, %v", i, stopped, err)
				}
			}
			if calls := p.calls.Load(); calls > 12 {
				t.Errorf("120 passes made %d calls to the provider", calls)
			}

			machine.exists = false
			for start := time.Now(); ; {
				if exists, err := askAfter(pass, guard, node); !exists && err == nil {
					break
				}
				if time.Since(start) >= time.Minute {
					t.Fatal("the Node outlived its VM by a minute")
				}
			}
		})
	}
}

func TestWithACheckByNodeTheProviderDecidesTheTaint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, node := &fakecloud.Cloud{EnableInstancesV2: true, NodeShutdown: true}, newNode("vm", day)
		guard := wrap(t, p, nodeguard.Options{Check: func(context.Context, *v1.Node) (bool, error) { return true, nil }})
		v2, _ := guard.InstancesV2()
		for range 120 {
			exists, err := askAfter(pass, guard, node)
			if stopped, _ := v2.InstanceShutdown(t.Context(), node); !exists || !stopped || err != nil {
				t.Fatalf("exists %v, shut down %v, %v", exists, stopped, err)
			}
		}
		if len(p.Calls) > 24 {
			t.Errorf("120 passes made %d calls to the provider", len(p.Calls))
		}
	})
}

func TestLiveNodesThatTheProviderMissesSetNoBrake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := wrap(t, answering(false, nil), nodeguard.Options{
			CheckID: func(_ context.Context, id string) (bool, bool, error) { return id != "test://0", false, nil },
		})
		var nodes []*v1.Node
		for i := range 10 {
			nodes = append(nodes, newNode(fmt.Sprint(i), day))
			_, _ = askAfter(0, guard, nodes[i])
		}
		if exists, err := askAfter(30*time.Second, guard, nodes[0]); exists || err != nil {
			t.Errorf("the one dead Node: %v, %v", exists, err)
		}
	})
}

func TestTheCheckNeverOverrulesAProviderThatFindsTheVM(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, node := wrap(t, answering(true, nil), nodeguard.Options{CheckID: (&vm{}).check}), newNode("unmanaged", day)
		for range 30 {
			if exists, err := askAfter(time.Minute, guard, node); !exists || err != nil {
				t.Fatalf("got %v, %v", exists, err)
			}
		}
	})
}

func TestANodeInDoubtIsKeptAndReportedAsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const because = "the provider ID is empty"
		guard, node := wrap(t, answering(false, nil), nodeguard.Options{CheckID: (&vm{err: errors.New(because)}).check}), newNode("vm", day)
		for start := time.Now(); time.Since(start) < 20*time.Minute; {
			_, err := askAfter(pass, guard, node)
			wantRefused(t, err, because)
			if time.Since(start) < 15*time.Minute && guard.Refusals()["stuck"] > 0 {
				t.Fatalf("stuck after %v", time.Since(start))
			}
		}
		if guard.Refusals()["stuck"] == 0 {
			t.Errorf("Refusals = %v after 20 minutes", guard.Refusals())
		}
	})
}

func TestInformersShowTheNodeWithoutReachingTheProvider(t *testing.T) {
	factory := informers.NewSharedInformerFactory(&fake.Clientset{}, 0)
	inner := &informerUser{Cloud: &fakecloud.Cloud{}}
	guard := wrap(t, inner, nodeguard.Options{Check: gone, Informers: factory})
	if err := factory.Core().V1().Nodes().Informer().GetIndexer().Add(newNode("vm", day)); err != nil {
		t.Fatal(err)
	}
	older, _ := guard.Instances()
	_, err := older.InstanceExistsByProviderID(t.Context(), "test://vm")
	wantRefused(t, err, `"vm": the provider has missed its instance only once`)
	if inner.factory != nil {
		t.Error("the provider got its informers a second time")
	}
}

// letsGo asks as the lifecycle controller does, for an hour.
func letsGo(ask func() (bool, error)) (gone bool, last error) {
	for start := time.Now(); !gone && time.Since(start) < time.Hour; time.Sleep(pass) {
		var exists bool
		exists, last = ask()
		gone = !exists && last == nil
	}
	return gone, last
}

// Each check says "not found" for a live VM, as a plain GET of the wrong path would.
func TestACheckThatCannotHaveReadTheInstanceKeepsTheNode(t *testing.T) {
	for because, c := range map[string]struct {
		opts  nodeguard.Options
		older bool
		id    string
	}{
		"the provider ID is empty": {opts: nodeguard.Options{CheckID: (&vm{}).check}},
		"set Options.Informers":    {opts: nodeguard.Options{Check: gone}, older: true, id: "test://vm"},
		"deadline exceeded": {id: "test://vm", opts: nodeguard.Options{CheckID: func(ctx context.Context, _ string) (bool, bool, error) {
			<-ctx.Done()
			return false, false, nil
		}}},
	} {
		t.Run(because, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, node := answering(false, nil), newNode("vm", day)
				p.older, node.Spec.ProviderID = c.older, c.id
				guard := wrap(t, p, c.opts)
				_, err := letsGo(func() (bool, error) {
					if older, ok := guard.Instances(); ok {
						return older.InstanceExistsByProviderID(t.Context(), c.id)
					}
					return askAfter(0, guard, node)
				})
				wantRefused(t, err, because)
			})
		})
	}
}

func TestCheckGetsTheNodeBehindAProviderID(t *testing.T) {
	stale, current, unregistered := newNode("stale", day), newNode("vm", time.Hour), newNode("vm", day)
	stale.Spec.ProviderID, unregistered.Spec.ProviderID = current.Spec.ProviderID, ""
	for name, nodes := range map[string][]*v1.Node{"two Nodes share the ID": {stale, current}, "InstanceID gave the ID": {unregistered}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				factory := informers.NewSharedInformerFactory(&fake.Clientset{}, 0)
				listed := false
				p := &provider{older: true, has: func(context.Context, string) (bool, error) { return listed, nil }}
				older, _ := wrap(t, p, nodeguard.Options{Informers: factory, Check: func(_ context.Context, node *v1.Node) (bool, error) {
					if node.Name != "vm" || node.Spec.ProviderID != "test://vm" {
						t.Errorf("Check got %q with the ID %q", node.Name, node.Spec.ProviderID)
					}
					return false, nil
				}}).Instances()
				for _, node := range nodes {
					if err := factory.Core().V1().Nodes().Informer().GetIndexer().Add(node); err != nil {
						t.Fatal(err)
					}
				}
				if gone, err := letsGo(func() (bool, error) {
					if len(nodes) == 1 {
						listed = true
						_, _ = older.InstanceID(t.Context(), "vm")
						listed = false
					}
					return older.InstanceExistsByProviderID(t.Context(), "test://vm")
				}); !gone {
					t.Errorf("the dead Node is kept: %v", err)
				}
			})
		})
	}
}
