package hotloop

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/headway/headway/internal/objectstate"
)

// A world makes one write a millisecond, and reads its answer if the Detector wants.
type world struct {
	Detector
	t       *testing.T
	now     time.Time
	version int
	looks   int
}

func newWorld(t *testing.T) *world { return &world{t: t, now: time.Unix(1e9, 0)} }

func (w *world) state(manager string, value int) *objectstate.State {
	w.version++
	s, err := objectstate.Read(fmt.Appendf(nil, `{"metadata":{"name":"a","resourceVersion":"%d","managedFields":[{"manager":%q}]},"value":%d}`, w.version, manager, value), w.now)
	if err != nil {
		w.t.Fatal(err)
	}
	return s
}

func (w *world) write(object uint64, value, size int) Verdict {
	w.now = w.now.Add(time.Millisecond)
	key := Key{Object: object}
	if !w.WantsWrite(w.now, key) {
		return Verdict{}
	}
	w.looks++
	return w.Wrote(w.now, &Write{Key: key, Manager: "us", State: w.state("us", value), Size: size, Conditional: true})
}

func TestLargeObjectThatMakesProgressIsSeldomRead(t *testing.T) {
	w := newWorld(t)
	for i := range 1000 {
		w.write(1, i, 1<<20)
	}
	if w.looks > 1000/maxSkip {
		t.Errorf("%d of 1,000 answers were read", w.looks)
	}
	// It is still found when it begins to loop.
	for i := 0; w.write(1, i%2, 1<<20).Loop == nil; i++ {
		if i > burst+4*maxSkip {
			t.Fatalf("no loop is found after %d flips", i)
		}
	}
}

func TestLoopIsFoundAmidMoreObjectsThanFit(t *testing.T) {
	w := newWorld(t)
	for i := range 20 * maxObjects {
		if w.write(uint64(2+i), 0, 2000); i%20 == 0 && i > 10*maxObjects {
			w.write(1, i/20%2, 2000)
		}
	}
	if len(w.objects) > maxObjects || !w.Holds(w.now, Key{Object: 1}, nil) {
		t.Errorf("%d objects are followed, and the loop is %+v", len(w.objects), w.objects[Key{Object: 1}])
	}
	if most := 10*maxObjects/20 + (budgetBurst+45*budgetPerSecond)/2000; w.looks > most {
		t.Errorf("%d answers were read, want at most %d", w.looks, most)
	}
}

func TestWatchMayBeAheadOfTheAnswer(t *testing.T) {
	w, key := newWorld(t), Key{Object: 1}
	w.write(1, 0, 100)
	for range 2 * burst {
		theirs, ours, next := w.state("them", 1), w.state("us", 0), w.state("them", 1)
		for _, s := range []*objectstate.State{theirs, ours, next} {
			w.Saw(w.now, key, s)
		}
		w.WantsWrite(w.now, key)
		if l := w.Wrote(w.now, &Write{Key: key, Manager: "us", State: ours, Conditional: true}).Loop; l != nil {
			if !slices.Equal(l.Managers, []string{"them"}) || !slices.Equal(l.Fields, []string{"value"}) {
				t.Errorf("got %+v", l)
			}
			if len(w.Suspects(w.now, 0)) != 1 || w.Suspects(w.now.Add(time.Minute), 0) != nil || w.anySuspect.Load() {
				t.Error("want a suspect now, and none after a quiet minute")
			}
			return
		}
	}
	t.Error("no loop was found")
}
