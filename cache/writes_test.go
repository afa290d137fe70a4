package cache

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// writes are the ways to change the scenario's cloud, which starts with a = 1.
var writes = map[string]struct {
	key   string
	write func(fixture)
	after map[string]int
}{
	"create": {"new", func(f fixture) { f.Set("new", 2) }, map[string]int{"a": 1, "new": 2}},
	"change": {"a", func(f fixture) { f.Set("a", 2) }, map[string]int{"a": 2}},
	"delete": {"a", func(f fixture) { f.Delete("a") }, map[string]int{}},
}

func TestAListingThatLagsUndoesNoWrite(t *testing.T) {
	for name, w := range writes {
		for _, lag := range []time.Duration{3 * time.Second, 30 * time.Second, 299 * time.Second} {
			t.Run(fmt.Sprint(name, "/", lag), func(t *testing.T) {
				scenario(t, Options{}, func(t *testing.T, f fixture) {
					start := time.Now()
					w.write(f)
					time.AfterFunc(lag, func() { f.cloud.change(func() { f.cloud.vms = w.after }) })
					f.want("other", Absent, nil) // A miss starts a listing.
					value, exists := w.after[w.key]
					for ; time.Since(start) < 10*time.Minute; time.Sleep(time.Second) {
						res, err := f.Get(t.Context(), w.key)
						if res.State == Unknown && time.Since(start) > min(2*lag, lag+time.Minute)+10*time.Second {
							t.Fatalf("still unknown after %v: %v", time.Since(start), err)
						}
						if res.State != Unknown && (exists != (res.State == Found) || res.Value != value) {
							t.Fatalf("got %+v after %v", res, time.Since(start))
						}
						if all, _, err := f.List(t.Context()); err != nil || !maps.Equal(all, w.after) {
							t.Fatalf("List = %v, %v after %v", all, err, time.Since(start))
						}
					}
					// One for each TTL, and a few while the wait is still short.
					if n := f.cloud.listings(); n > 17 {
						t.Errorf("%d listings in ten minutes", n)
					}
				})
			})
		}
	}
}

func TestAWriteThatNeverShowsIsGivenUpAfterTheLag(t *testing.T) {
	for name, w := range writes {
		for _, lag := range []time.Duration{time.Nanosecond, 2 * time.Minute} {
			t.Run(fmt.Sprint(name, "/", lag), func(t *testing.T) {
				scenario(t, Options{Lag: lag}, func(t *testing.T, f fixture) {
					w.write(f)
					time.Sleep(lag)
					if err := f.Refresh(t.Context()); err != nil {
						t.Fatal(err)
					}
					if w.key == "new" {
						f.want("new", Absent, nil)
					} else if got := f.want("a", Found, nil); got.Value != 1 {
						t.Errorf("value = %d, want the listed 1", got.Value)
					}
				})
			})
		}
	}
}

func TestAllowStaleReturnsTheWrittenValueWhileListingsDisagree(t *testing.T) {
	scenario(t, Options{}, func(t *testing.T, f fixture) {
		f.Set("a", 2)
		time.Sleep(2 * time.Minute)
		f.want("a", Unknown, errLagging)
		if got := f.want("a", Found, nil, AllowStale(time.Hour)); got.Value != 2 || !got.Stale {
			t.Errorf("got %+v, want the written 2, marked as stale", got)
		}
		f.wantListings(1)
	})
}

func TestDeletionsDoNotPileUpWhileNothingIsListed(t *testing.T) {
	scenario(t, Options{}, func(t *testing.T, f fixture) {
		for i := range 10_000 {
			f.Delete(fmt.Sprint(i))
			time.Sleep(time.Second)
		}
		if n := len(f.writes); n > 600 {
			t.Errorf("%d deletions are remembered, want those of ten minutes at most", n)
		}
	})
}

// Each listing comes from a replica that is behind by any time under the Lag, so a
// write may show in one listing and not in the next. Only the caller writes.
func TestTheOnlyWriterNeverReadsAnOlderState(t *testing.T) {
	type state struct {
		since time.Time
		vms   map[string]int
	}
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			api, history := &cloud{}, []state{{vms: map[string]int{"a": 1}}}
			c, err := New(api.list, Options{})
			if err != nil {
				t.Fatal(err)
			}
			for step := 2; step < 100; step++ {
				time.Sleep(rapid.SampledFrom([]time.Duration{0, time.Second, 20 * time.Second, 2 * time.Minute}).Draw(t, "wait"))
				shown := time.Now().Add(-time.Duration(rapid.IntRange(0, 299).Draw(t, "lag")) * time.Second)
				for _, s := range history {
					if !s.since.After(shown) {
						api.change(func() { api.vms = s.vms })
					}
				}
				key, vms := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "key"), maps.Clone(history[len(history)-1].vms)
				switch rapid.IntRange(0, 7).Draw(t, "action") {
				case 0:
					vms[key] = step
					c.Set(key, step)
				case 1:
					delete(vms, key)
					c.Delete(key)
				default:
					value, exists := vms[key]
					if res, _ := c.Get(t.Context(), key); res.State != Unknown && (exists != (res.State == Found) || res.Value != value) {
						t.Fatalf("got %+v for %s, and the API has %v", res, key, vms)
					}
				}
				history = append(history, state{time.Now(), vms})
			}
		})
	})
}
