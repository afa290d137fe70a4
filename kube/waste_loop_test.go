package kube_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

func flip(w *writer, i int) { w.patch("a", "key", fmt.Sprint("hunter", i%2)) }

func TestHotLoopIsLoggedOnceAndCalmed(t *testing.T) {
	for name, tc := range map[string]struct {
		step   func(w *writer, i int)
		fields []string
	}{
		"a timestamp by update": {func(w *writer, _ int) { w.update("a", "key", stamp()) }, []string{"data.key"}},
		"a timestamp by patch":  {func(w *writer, _ int) { w.patch("a", "key", fmt.Sprint(time.Now().UnixNano())) }, []string{"data.key"}},
		"two values":            {flip, []string{"data.key"}},
		"five values":           {func(w *writer, i int) { w.update("a", "key", strconv.Itoa(i%5)) }, []string{"data.key"}},
		"a large object":        {func(w *writer, i int) { w.update("a", "key", strings.Repeat("x", 40_000+i%2)) }, []string{"data.key"}},
		"a fight":               {func(w *writer, _ int) { w.other("a", "key", "theirs"); w.update("a", "key", "hunter") }, []string{"data.key"}},
		"a fight, unseen":       {func(w *writer, _ int) { w.other("a", "key", "theirs"); w.patch("a", "key", "hunter") }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWriter(t, headway.Policy{})
				// A burst of 50, and then five a second.
				if n := repeat(10*time.Second, func(i int) { tc.step(w, i) }); n < 95 || n > 115 {
					t.Errorf("%d writes in 10 s, want about 100", n)
				}
				if n := repeat(time.Minute, func(i int) { tc.step(w, i) }); n < 295 || n > 305 {
					t.Errorf("%d writes in the next minute, want about 300", n)
				}
				stats := w.pacer.Stats()
				if len(stats.Loops) != 1 || stats.LoopsFound != 1 || len(w.loops) != 1 {
					t.Fatalf("want one loop and one line, got %+v and %q", stats.Loops, w.loops)
				}
				loop := stats.Loops[0]
				if loop.Object != "ns/a" || loop.Spread || !strings.Contains(loop.CallSite, "waste_store_test.go:") || !cmp.Equal(loop.Fields, tc.fields) {
					t.Errorf("got %+v", loop)
				}
				for _, want := range append(tc.fields, "ns/a", loop.CallSite) {
					if !strings.Contains(w.loops[0], want) {
						t.Errorf("the log lacks %q: %s", want, w.loops[0])
					}
				}
				if strings.Contains(fmt.Sprintf("%+v %s", stats, w.loops), "hunter") {
					t.Error("a field's value is shown")
				}
				if n := w.count("hot_loop"); n < 300 {
					t.Errorf("%d writes are counted as a loop's", n)
				}
			})
		})
	}
}

// A stock client at its default writes 59 times in 10 s.
func TestSlowLoopWritesAtMostThreeTimesWhatStockDoes(t *testing.T) {
	for pause := 10 * time.Millisecond; pause < 120*time.Millisecond; pause += 5 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			w := newWriter(t, headway.Policy{})
			if n := repeat(10*time.Second, func(int) { w.patch("a", "key", stamp()); time.Sleep(pause) }); n > 3*59 {
				t.Errorf("with a reconcile of %v: %d writes", pause, n)
			}
		})
	}
}

func TestUsefulWritesAreNeverHeld(t *testing.T) {
	for name, step := range map[string]func(w *writer, i int){
		"a counter":                                      func(w *writer, i int) { w.update("a", "key", strconv.Itoa(i)) },
		"progress with a timestamp":                      func(w *writer, i int) { w.patch("a", "key", fmt.Sprint(stamp(), " copied ", i/20)) },
		"a write of nothing":                             func(w *writer, _ int) { w.patch("a", "key", "same") },
		"a named heartbeat":                              func(w *writer, _ int) { w.patch("a", "lastHeartbeat", stamp()) },
		"a heartbeat on a timer":                         func(w *writer, _ int) { w.patch("a", "seen", stamp()); time.Sleep(100 * time.Millisecond) },
		"a write of nothing, beside another's heartbeat": func(w *writer, _ int) { w.other("a", "seen", stamp()); w.patch("a", "key", "same") },
		"a write of nothing, beside another's loop": func(w *writer, i int) {
			w.other("a", "theirs", strconv.Itoa(i%2))
			w.patch("a", "key", "same")
		},
		"bursts of 40 flips": func(w *writer, i int) {
			if flip(w, i); i%40 == 39 {
				time.Sleep(9 * time.Second)
			}
		},
		"a node's Lease": func(w *writer, i int) {
			must(w.t, w.client.RESTClient().Patch(types.MergePatchType).AbsPath("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/a").
				Body(dataPatch("key", strconv.Itoa(i%2))).Do(w.t.Context()).Error())
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWriter(t, headway.Policy{})
				for i := range 400 {
					step(w, i)
				}
				if w.held() > 0 || len(w.loops) > 0 {
					t.Errorf("held for %v, and logged %q", w.held(), w.loops)
				}
			})
		})
	}
}

// Each object has a counter that grows now and then, amid flips, timestamps and writes of nothing.
func TestObjectsThatMakeProgressAreNeverHeld(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		objects, every, byOthers := 1+random.IntN(3), 1+random.IntN(45), random.IntN(2) == 0
		steps := make([]int, 1+random.IntN(12))
		for i := range steps {
			steps[i] = random.IntN(6)
		}
		synctest.Test(t, func(t *testing.T) {
			w := newWriter(t, headway.Policy{})
			for i := range 120 * objects {
				name, n := strconv.Itoa(i%objects), i/objects
				write := []func(name, key, value string){w.patch, w.update}[steps[n%len(steps)]%2]
				switch {
				case n%every == 0 && byOthers:
					w.other(name, "done", strconv.Itoa(n))
				case n%every == 0:
					write(name, "done", strconv.Itoa(n))
				}
				write(name, "key", []string{stamp(), strconv.Itoa(n % 2), "same"}[steps[n%len(steps)]/2])
			}
			if w.held() > 0 {
				t.Errorf("seed %d: held for %v", seed, w.held())
			}
		})
	}
}

func TestHoldingEndsWithTheLoop(t *testing.T) {
	for name, end := range map[string]func(w *writer){
		"progress":           func(w *writer) { w.patch("a", "key", "new") },
		"a write of nothing": func(w *writer) { w.patch("a", "unchanged", "same") },
		"quiet":              func(*writer) { time.Sleep(10 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWriter(t, headway.Policy{})
				w.patch("a", "unchanged", "same")
				repeat(3*time.Second, func(i int) { flip(w, i) })
				end(w)
				before := w.held()
				for i := range 100 {
					w.patch("a", "counter", strconv.Itoa(i))
				}
				if before == 0 || w.held() != before {
					t.Errorf("the loop was held for %v, and what followed for %v", before, w.held()-before)
				}
			})
		})
	}
}

func TestHotLoopHoldsNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWriter(t, headway.Policy{})
		done := make(chan int)
		go func() { done <- repeat(5*time.Second, func(i int) { flip(w, i) }) }()
		time.Sleep(2 * time.Second)

		start := time.Now()
		for i := range 100 {
			w.update("b", "key", strconv.Itoa(i))
			_, err := w.maps.Get(t.Context(), "a", metav1.GetOptions{})
			must(t, err)
		}
		// Another line's write to the looping object itself.
		_, err := w.maps.Patch(t.Context(), "a", types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
		must(t, err)
		if took := time.Since(start); took != 301*storeLatency {
			t.Errorf("301 other requests took %v", took)
		}
		if n := <-done; n > 85 {
			t.Errorf("the loop made %d writes in 5 s", n)
		}
	})
}

func TestHotLoopIsOnlyReported(t *testing.T) {
	for name, start := range map[string]func(t *testing.T) *writer{
		"under a rule":   func(t *testing.T) *writer { return newWriter(t, rule(headway.Rule{HotLoops: "allow"})) },
		"in shadow mode": func(t *testing.T) *writer { return newWriter(t, headway.Policy{}, kube.Shadow()) },
	} {
		synctest.Test(t, func(t *testing.T) {
			w := start(t)
			if n := repeat(time.Second, func(i int) { flip(w, i) }); n != 500 || len(w.loops) != 1 {
				t.Errorf("%s: %d writes of 500, and the lines %q", name, n, w.loops)
			}
		})
	}
}

func TestLoopOverManyObjectsIsOnlyReported(t *testing.T) {
	for _, objects := range []int{200, 2500} {
		synctest.Test(t, func(t *testing.T) {
			w := newWriter(t, headway.Policy{})
			for i := range 9 * objects {
				w.patch(strconv.Itoa(i%objects), "key", strconv.Itoa(i/objects%2))
			}
			if loops := w.pacer.Stats().Loops; w.held() > 0 || len(loops) != 1 || !loops[0].Spread || len(w.loops) != 1 {
				t.Errorf("%d objects: held for %v, with the loops %+v", objects, w.held(), loops)
			}
		})
	}
}

func TestTimestampOnlyWritesAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWriter(t, headway.Policy{})
		for i := range 4 * 50 {
			w.update(strconv.Itoa(i%50), "synced", stamp())
			time.Sleep(time.Second)
		}
		// The first write to each object adds the field.
		if n := w.count("timestamp_only_write"); n != 3*50 || len(w.loops) > 0 {
			t.Errorf("counted %d of 150, and logged %q", n, w.loops)
		}
	})
}

func TestUnreadableAnswersAreNeverALoop(t *testing.T) {
	for name, garble := range map[string]func([]byte) []byte{
		"cut off":    func(body []byte) []byte { return body[:len(body)-3] },
		"a page":     func([]byte) []byte { return []byte("<html>hello</html>") },
		"no version": func(body []byte) []byte { return bytes.Replace(body, []byte("resourceVersion"), []byte("other"), 1) },
		"metadata only": func(body []byte) []byte {
			return bytes.Replace(body, []byte("ConfigMap"), []byte("PartialObjectMetadata"), 1)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWriter(t, headway.Policy{})
			var want []byte
			w.store.garble = func(body []byte) []byte { want = garble(body); return want }
			for i := range 200 {
				got, err := w.client.RESTClient().Patch(types.MergePatchType).AbsPath(configMapPath).Body(dataPatch("key", strconv.Itoa(i%2))).DoRaw(t.Context())
				if err != nil || !bytes.Equal(got, want) {
					t.Fatalf("%s: got %q and %v, want %q", name, got, err, want)
				}
			}
			if w.held() > 0 || len(w.loops) > 0 {
				t.Errorf("%s: held for %v, and logged %q", name, w.held(), w.loops)
			}
		})
	}
}

func TestOverlappingWritesNameBothLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWriter(t, headway.Policy{})
		object, err := w.maps.Get(t.Context(), "a", metav1.GetOptions{})
		must(t, err)
		go flip(w, 0)
		time.Sleep(storeLatency / 2)
		_, _ = w.maps.Update(t.Context(), object, metav1.UpdateOptions{})

		got := w.pacer.Stats().Waste
		if len(got) != 1 || got[0].Kind != "overlapping_write" ||
			!strings.Contains(got[0].CallSite, "waste_loop_test.go:") || !strings.Contains(got[0].OtherCallSite, "waste_store_test.go:") {
			t.Errorf("got %+v", got)
		}
	})
}
