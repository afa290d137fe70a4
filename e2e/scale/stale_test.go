package scale

import (
	"math/rand/v2"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headway/headway/kube"
)

// A scaler is the autoscaler's side of an interleaving.
type scaler struct {
	read func() int32
	// down removes one replica, and returns the count that it acted on. It calls
	// meanwhile between reading and writing.
	down func(meanwhile func()) int32
}

// A race plays a scaler against another writer, over a delayed watch. No count
// is used twice, so each one names a moment in the object's history.
type race struct {
	object
	gate     *gate
	moments  map[int32]int
	truth    int32
	ownWrite int

	scaleDowns, staleScaleDowns, reads, laggingReads, readsBehindOwnWrite int
}

func (e env) race(t *testing.T, k kind) *race {
	t.Helper()
	r := &race{gate: newGate(), moments: map[int32]int{}}
	t.Cleanup(r.gate.open)
	r.object = e.object(t, k, e.namespace(t), "web", r.fresh())
	return r
}

func (r *race) record(replicas int32) int32 {
	r.truth, r.moments[replicas] = replicas, len(r.moments)+1
	return replicas
}

// fresh returns a count far from all others.
func (r *race) fresh() int32 { return r.record(int32(len(r.moments)+1) * 1000) }

func (r *race) interfere(rng *rand.Rand) {
	if rng.IntN(3) == 0 {
		r.remove()
		r.create(r.fresh())
	} else {
		r.set(r.fresh())
	}
}

func (r *race) read(s scaler) {
	got := s.read()
	r.reads++
	if got != r.truth {
		r.laggingReads++
	}
	if r.moments[got] < r.ownWrite {
		r.readsBehindOwnWrite++
	}
}

// play runs one interleaving: one or two changes by the other writer and one
// scale-down, in a seeded order, with reads and a few watch events in between.
func (r *race) play(s scaler, seed uint64) {
	rng := rand.New(rand.NewPCG(seed, 0))
	r.gate.allow(0)
	interfere := func() { r.interfere(rng) }
	steps := []func(){interfere, func() {
		pending := rng.IntN(3) == 0
		from := s.down(func() {
			if pending {
				pending = false
				interfere()
			}
		})
		r.scaleDowns++
		if stored := r.stored(); from != r.truth || stored != r.truth-1 {
			r.staleScaleDowns++
		}
		r.ownWrite = r.moments[r.record(from-1)]
	}}
	rng.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	for _, step := range steps {
		step()
		r.read(s)
		for range rng.IntN(4) {
			r.gate.allow(1)
			time.Sleep(time.Millisecond) // lets the event land; nothing relies on it
			r.read(s)
		}
	}
	if rng.IntN(4) == 0 {
		r.gate.open()
		time.Sleep(time.Millisecond)
		r.read(s)
	}
}

func (r *race) log() {
	r.tb.Helper()
	r.tb.Logf("%d of %d scale-downs were from a stale count; of %d reads, %d lagged and %d were behind an own write",
		r.staleScaleDowns, r.scaleDowns, r.reads, r.laggingReads, r.readsBehindOwnWrite)
}

func (e env) plainCacheScalesDownFromStaleCounts(t *testing.T, k kind) {
	r := e.race(t, k)
	cfg := e.user()
	cfg.Wrap(r.gate.wrap)
	store := k.informer(t, cfg, r.key.Namespace).GetStore()
	last := r.truth
	read := func() int32 {
		if obj, ok, _ := store.GetByKey(r.key.String()); ok {
			last = r.count(obj.(*unstructured.Unstructured))
		}
		return last
	}
	plain := scaler{read, func(meanwhile func()) int32 {
		from := read()
		meanwhile()
		r.set(from - 1)
		return from
	}}
	for seed := range uint64(25) {
		r.play(plain, seed)
	}
	r.log()
	if r.staleScaleDowns == 0 || r.readsBehindOwnWrite == 0 {
		t.Error("the scenario doesn't trip a plain cache, so it proves nothing")
	}
}

func (e env) neverScalesDownFromAStaleCount(t *testing.T, k kind, informer string, firstSeed, seeds uint64) {
	r := e.race(t, k)
	cfg := e.user()
	cfg.Wrap(r.gate.wrap)
	c := k.client(t, kube.Wrap(cfg), r.key.Namespace, informer)
	ours := scaler{
		read: func() int32 {
			n, err := c.Replicas(t.Context(), r.key)
			must(t, err)
			return n
		},
		down: func(meanwhile func()) int32 {
			change, err := c.Resize(t.Context(), r.key, wide, func(n int32) (int32, error) {
				meanwhile()
				return n - 1, nil
			})
			must(t, err)
			return change.From
		},
	}
	for seed := firstSeed; seed < firstSeed+seeds; seed++ {
		if r.play(ours, seed); r.staleScaleDowns+r.readsBehindOwnWrite > 0 {
			t.Errorf("failed at seed %d", seed)
			break
		}
	}
	r.log()
	if r.laggingReads == 0 {
		t.Error("no read lagged, so the watch wasn't delayed")
	}
}

func TestDelayedWatch(t *testing.T) {
	e := start(t)
	var seed uint64
	for _, k := range []kind{deployment, pool} {
		t.Run(k.name+"/plain cache", func(t *testing.T) { e.plainCacheScalesDownFromStaleCounts(t, k) })
		for _, informer := range []string{"own", "shared"} {
			const seeds = 250
			first := seed
			seed += seeds
			t.Run(k.name+"/"+informer+" informer", func(t *testing.T) {
				t.Parallel()
				e.neverScalesDownFromAStaleCount(t, k, informer, first, seeds)
			})
		}
	}
}
