package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cloud-provider-azure/pkg/azclient/policy/ratelimit"

	"github.com/headway/headway/nodeguard"
)

// removal is how long a single dead Node may stay.
const removal = time.Minute

// throttleLists throttles every listing of VMs for a time, with waits up to longest.
func (w *world) throttleLists(d, longest time.Duration) {
	until := time.Now().Add(d)
	w.fail(func(rw http.ResponseWriter, r *http.Request) bool {
		return isVMList(r) && time.Now().Before(until) && throttle(rw, min(time.Until(until), longest))
	})
}

// throttleSecondList sends one 429. The provider then knows a new VM's name and
// not the VM, and sees no reason to list its pool again.
func (w *world) throttleSecondList(pool string) {
	sent := false
	w.fail(func(rw http.ResponseWriter, r *http.Request) bool {
		if sent || !isSecondList(r) || !strings.Contains(r.URL.Query().Get("$filter"), pool) {
			return false
		}
		sent = true
		return throttle(rw, 90*time.Second)
	})
}

// leaveQuota never throttles, but reports what a busy neighbour has left of 140.
func (w *world) leaveQuota(left int) {
	w.fail(func(rw http.ResponseWriter, r *http.Request) bool {
		if isVMList(r) {
			reportQuota(rw, left)
		}
		return false
	})
}

// reboot makes a Node Ready, and hours later NotReady for a while.
func (w *world) reboot(v *vm) {
	w.setReady(true, v)
	time.Sleep(3 * time.Hour)
	w.setReady(false, v)
	time.Sleep(30 * time.Minute)
}

func TestNodeThatJoinsDuringAThrottleIsKept(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.startWarm(w.old("poola", 0))
		w.throttleLists(20*time.Minute, 3*time.Minute)
		joined := w.join("poola", 1)
		time.Sleep(40 * time.Minute)
		w.wantKept(joined, w.kind == flexible)
	})
}

func TestAnotherPoolsListingIsNoEvidence(t *testing.T) {
	eachSetup(t, flexible, func(w *world) {
		b := w.old("poolb", 0)
		w.startWarm(w.old("poola", 0), b)
		w.throttleSecondList("poola")
		joined := w.join("poola", 1)
		time.Sleep(time.Minute)
		w.setReady(false, b) // The controller now refreshes pool B every 10 minutes.
		time.Sleep(time.Hour)
		w.wantKept(joined, true)
	})
}

func TestFailedListingIsRememberedHoursLater(t *testing.T) {
	eachSetup(t, flexible, func(w *world) {
		w.startWarm(w.old("poola", 0))
		w.readRoutes(2 * time.Minute)
		w.throttleSecondList("poola")
		joined := w.join("poola", 1)
		time.Sleep(time.Minute)
		w.reboot(joined)
		w.wantKept(joined, true)
	})
}

func TestListingThatTheProvidersOwnLimiterRefusesIsNoEvidence(t *testing.T) {
	eachSetup(t, flexible, func(w *world) {
		// Enough for the two listings that warm the cache, and the first of the next two.
		w.clients.Config = ratelimit.Config{CloudProviderRateLimit: true, CloudProviderRateLimitQPS: 0.01, CloudProviderRateLimitBucket: 3}
		w.startWarm(w.old("poola", 0))
		w.readRoutes(2 * time.Minute)
		joined := w.join("poola", 1)
		time.Sleep(time.Hour)
		w.wantKept(joined, true)
	})
}

func TestGuardBreaksOffNoRefreshWhenAQuotaIsLow(t *testing.T) {
	eachSetup(t, flexible, func(w *world) {
		w.leaveQuota(139)
		w.startWarm(w.old("poola", 0))
		w.readRoutes(2 * time.Minute)
		w.leaveQuota(10)
		joined := w.join("poola", 1)
		time.Sleep(time.Minute)
		w.leaveQuota(139)
		w.stop(joined)
		w.reboot(joined)
		w.wantTainted(joined)
		if w.setup != stock && w.guard.Refusals()["contradicted"]+w.guard.Refusals()["unconfirmed"] > 0 {
			w.Errorf("Refusals = %v, so the provider lost the VM", w.guard.Refusals())
		}
	})
}

func TestDeadNodeGoes(t *testing.T) {
	for _, routes := range []bool{false, true} {
		t.Run(fmt.Sprint("other reads=", routes), func(t *testing.T) {
			eachWorld(t, func(w *world) {
				dead, live := w.old("poola", 0), w.old("poola", 1)
				w.startWarm(dead)
				if routes {
					w.readRoutes(2 * time.Minute)
				}
				time.Sleep(time.Hour)
				w.destroy(dead)
				w.wantDeleted(removal, dead)
				w.wantKept(live, false)
			})
		})
	}
}

func TestUnrelatedFailuresKeepNoDeadNode(t *testing.T) {
	for name, cause := range map[string]func(w *world){
		// As for a Service whose annotation mistypes a resource group.
		"one listing":      func(w *world) { _, _ = w.az.NetworkClientFactory.GetPublicIPAddressClient().List(w.ctx, "typo") },
		"every route read": func(w *world) { w.readRoutes(time.Minute) },
	} {
		for status, code := range map[int]string{http.StatusForbidden: "AuthorizationFailed", http.StatusNotFound: "ResourceNotFound"} {
			t.Run(fmt.Sprint(name, "/", status), func(t *testing.T) {
				eachSetup(t, standard, func(w *world) {
					dead := w.old("poola", 0)
					w.startWarm(dead)
					w.fail(func(rw http.ResponseWriter, r *http.Request) bool { return isNetwork(r) && refuse(rw, status, code) })
					cause(w)
					time.Sleep(6 * time.Minute)
					w.destroy(dead)
					w.wantDeleted(removal, dead)
				})
			})
		}
	}
}

func TestPoolThatIsGoneGoesAfterTheHold(t *testing.T) {
	eachWorld(t, func(w *world) {
		var pool []*vm
		for i := range 5 {
			pool = append(pool, w.old("poola", i))
		}
		w.startWarm(pool...)
		w.readRoutes(2 * time.Minute)
		time.Sleep(time.Hour)
		w.destroy(pool...)
		w.wantDeleted(10*time.Minute+2*removal, pool...)
	})
}

// The provider lists a uniform scale set on a context of its own.
func TestRetriesDoNotBlockTheController(t *testing.T) {
	eachSetup(t, uniform, func(w *world) {
		old := w.old("poola", 0)
		w.startWarm(old)
		w.throttleLists(20*time.Minute, 50*time.Second)
		joined := w.join("poola", 1)
		time.Sleep(2 * time.Minute)
		w.stop(old)
		w.setReady(false, old)
		if time.Sleep(time.Minute); w.setup == pacedCheck {
			w.wantTainted(old)
		}
		time.Sleep(40 * time.Minute)
		w.wantKept(joined, false)
		w.wantTainted(old)
		w.Logf("the slowest call took %v", w.slowest)
		if w.setup != stock && w.slowest > 30*time.Second {
			w.Error("that is longer than the guard's timeout")
		}
	})
}

func TestStoppedVMIsTainted(t *testing.T) {
	eachWorld(t, func(w *world) {
		stopped := w.old("poola", 0)
		w.startWarm(stopped)
		time.Sleep(time.Hour)
		w.stop(stopped)
		w.setReady(false, stopped)
		time.Sleep(10 * time.Second)
		w.wantTainted(stopped)
	})
}

func TestVMThatTheProviderHasLostIsTaintedAndThenRemoved(t *testing.T) {
	eachSetup(t, flexible, func(w *world) {
		w.startWarm(w.old("poola", 0))
		w.throttleSecondList("poola")
		joined := w.join("poola", 1)
		time.Sleep(20 * time.Minute)
		w.stop(joined)
		time.Sleep(20 * time.Second)
		if w.wantKept(joined, true); w.checked() {
			w.wantTainted(joined)
			w.destroy(joined)
			w.wantDeleted(time.Minute, joined)
		}
	})
}

func TestBadProviderIDKeepsTheNode(t *testing.T) {
	// The provider takes other malformed IDs, and other clouds', for unmanaged Nodes, and keeps them itself.
	for id, because := range map[string]string{"": "is empty", "azure://" + compute + "/virtualMachines/no such name": "is malformed"} {
		t.Run(because, func(t *testing.T) {
			eachSetup(t, standard, func(w *world) {
				elsewhere := &vm{name: "elsewhere"}
				node := nodeOf(elsewhere, false, day)
				node.Spec.ProviderID = id
				must(w.kube.CoreV1().Nodes().Create(w.ctx, node, metav1.CreateOptions{}))
				w.start()
				time.Sleep(time.Hour)
				w.wantKept(elsewhere, true)
				if _, err := w.fate(elsewhere); w.checked() && (!errors.Is(err, nodeguard.ErrRefused) || !strings.Contains(err.Error(), because)) {
					w.Errorf("got %v, want a refusal that says %q", err, because)
				}
			})
		})
	}
}
