package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes/fake"
)

var seeds = flag.Uint64("seeds", 3, "how many seeds TestRandomFaultsDeleteNoLiveNode tries")

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// randomFault fails some share of some kind of request, in some way.
func randomFault(random *rand.Rand) fault {
	hits := pick(random,
		func(*http.Request) bool { return false },
		func(*http.Request) bool { return true },
		isVMList, isSecondList, isNetwork,
		func(r *http.Request) bool { return !isVMList(r) },
		func(r *http.Request) bool { return strings.Contains(r.URL.String(), "poola") },
		func(r *http.Request) bool { return r.URL.Query().Has("$skiptoken") },
	)
	answer := pick(random,
		func(w http.ResponseWriter) bool { return throttle(w, 5*time.Second) },
		func(w http.ResponseWriter) bool { return throttle(w, 50*time.Second) },
		func(w http.ResponseWriter) bool { return throttle(w, 3*time.Minute) },
		func(w http.ResponseWriter) bool { reportQuota(w, 3); return false },
		func(w http.ResponseWriter) bool {
			return refuse(w, http.StatusInternalServerError, "InternalServerError")
		},
		func(w http.ResponseWriter) bool { return refuse(w, http.StatusForbidden, "AuthorizationFailed") },
		func(w http.ResponseWriter) bool { return refuse(w, http.StatusNotFound, "SubscriptionNotFound") },
		func(w http.ResponseWriter) bool { http.Error(w, "a gateway's", http.StatusNotFound); return true },
		cutShort,
	)
	share, dice := pick(random, 0.3, 1), rand.New(rand.NewPCG(random.Uint64(), 0))
	return func(w http.ResponseWriter, r *http.Request) bool {
		return hits(r) && dice.Float64() < share && answer(w)
	}
}

// Nodes join, flap and stop for two hours of faults. Then the cloud recovers, and
// a VM is destroyed.
func TestRandomFaultsDeleteNoLiveNode(t *testing.T) {
	type key struct {
		kind  string
		setup setup
	}
	lost, all := map[key]int{}, map[key]int{}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			eachWorld(t, func(w *world) {
				vms, stopped := w.churn(rand.New(rand.NewPCG(seed, 0)))
				for _, v := range vms {
					all[key{w.kind, w.setup}]++
					if deleted, _ := w.fate(v); deleted {
						lost[key{w.kind, w.setup}]++
					}
					if w.setup != stock {
						w.wantKept(v, false)
					}
				}
				if w.checked() {
					for _, v := range stopped {
						w.wantTainted(v)
					}
					w.destroy(vms[0])
					// The provider itself may take its cache's 10 minutes to notice.
					w.wantDeleted(11*time.Minute, vms[0])
				}
			})
		})
	}
	total := 0
	for _, kind := range kinds {
		total += lost[key{kind, stock}]
		t.Logf("%s: of %d live Nodes, stock deleted %d, and the check %d and %d when paced", kind, all[key{kind, stock}],
			lost[key{kind, stock}], lost[key{kind, check}], lost[key{kind, pacedCheck}])
	}
	if total == 0 && all[key{flexible, stock}] > 0 {
		t.Error("the faults delete no Node without the guard")
	}
}

func (w *world) churn(random *rand.Rand) (vms, stopped []*vm) {
	w.mirror = fake.NewSimpleClientset()
	for i := range 4 {
		vms = append(vms, w.old("poola", i), w.old("poolb", i))
	}
	w.startWarm(vms...)
	w.readRoutes(2 * time.Minute)
	for end := time.Now().Add(2 * time.Hour); time.Now().Before(end); {
		switch v, step := pick(random, vms...), random.IntN(10); {
		case step < 3:
			w.fail(randomFault(random))
		case step < 5:
			vms = append(vms, w.join(v.pool, len(vms)))
		case slices.Contains(stopped, v):
		case step < 6:
			w.stop(v)
			w.setReady(false, v)
			stopped = append(stopped, v)
		default:
			w.setReady(random.IntN(2) == 0, v)
		}
		time.Sleep(time.Duration(1+random.IntN(360)) * time.Second)
	}
	w.fail(nil)
	time.Sleep(30 * time.Minute)
	return vms, stopped
}
