package admit

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// TestMain seeds the property tests, so that a failure repeats. -rapid.seed=0 explores.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var start = time.Unix(0, 0)

func TestOrderOfService(t *testing.T) {
	var q Queue[string]
	patches, gets, leases := &Flow[string]{Class: Normal}, &Flow[string]{Class: Normal}, &Flow[string]{Class: Critical}
	q.Push(&Flow[string]{Class: Background}, &Waiter[string]{Value: "event", Arrival: 9}, "")
	q.Push(patches, &Waiter[string]{Value: "patch 2", Arrival: 2}, "")
	q.Push(patches, &Waiter[string]{Value: "patch 4", Arrival: 4}, "")
	q.Return(patches, &Waiter[string]{Value: "retry 3", Arrival: 3})
	q.Return(patches, &Waiter[string]{Value: "retry 1", Arrival: 1})
	q.Push(gets, &Waiter[string]{Value: "get", Arrival: 5}, "")
	for _, object := range []string{"a", "a", "b"} {
		q.Push(leases, &Waiter[string]{Value: "lease " + object}, object)
	}

	var got []string
	for w, _, _ := q.Pop(start); w != nil; w, _, _ = q.Pop(start) {
		got = append(got, w.Value)
	}
	want := []string{"lease a", "lease b", "lease a", "retry 1", "patch 2", "get", "retry 3", "patch 4", "event"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func seated(l *Lane, name string, query bool) (*Flow[string], func(*Queue[string], int)) {
	f := &Flow[string]{Class: Normal, Route: Route{Lane: l, Share: &Share{Limit: 1000}, Query: query}}
	return f, func(q *Queue[string], n int) {
		for range n {
			q.Push(f, &Waiter[string]{Value: name, Arrival: uint64(q.Len())}, "")
		}
	}
}

func TestQueriesGoFirstButStarveNobody(t *testing.T) {
	l := &Lane{Limit: 21}
	q := &Queue[string]{Lanes: [Classes]*Lane{Normal: l}}
	writes, write := seated(l, "w", false)
	_, query := seated(l, "q", true)
	for range 20 {
		q.Take(start, writes) // These hang.
	}
	write(q, 3)
	query(q, 18)

	got := ""
	for w, seat, _ := q.Pop(start); w != nil; w, seat, _ = q.Pop(start) {
		got += w.Value
		q.Release(&seat)
	}
	if want := "qqqqqqqqqwqqqqqqqqqww"; got != want {
		t.Errorf("the order is %s, want %s", got, want)
	}
}

func TestQueriesPassALaneThatWritesFill(t *testing.T) {
	for most, want := range map[int]int{100: 15, 12: 12} {
		l := &Lane{Limit: 10, Spare: 1, Queries: 5, Max: most}
		q := &Queue[string]{Lanes: [Classes]*Lane{Normal: l}}
		writes, write := seated(l, "w", false)
		_, query := seated(l, "q", true)
		_, lone := seated(l, "lone", false)
		for range 10 {
			q.Take(start, writes)
		}
		write(q, 20)
		query(q, 20)
		for w, _, _ := q.Pop(start); w != nil; w, _, _ = q.Pop(start) {
			if w.Value != "q" {
				t.Errorf("a write passed the limit")
			}
		}
		if l.InFlight() != want {
			t.Errorf("%d are in flight under a Max of %d, want %d", l.InFlight(), most, want)
		}
		lone(q, 1)
		if w, _, _ := q.Pop(start); w == nil || w.Value != "lone" {
			t.Errorf("got %v under a Max of %d, want the spare seat to be free still", w, most)
		}
	}
}

func TestSpareSeatsAreFreedOnlyIfTheLimitHasRoom(t *testing.T) {
	l := &Lane{Limit: 1, Spare: 1}
	q := &Queue[string]{Lanes: [Classes]*Lane{Normal: l}}
	for range 4 {
		_, push := seated(l, "", false)
		push(q, 1)
	}
	var seats []Seat[string]
	for _, step := range []struct{ limit, inFlight int }{{1, 2}, {1, 2}, {2, 3}} {
		l.Limit = step.limit
		l.FreeSpares()
		for w, seat, _ := q.Pop(start); w != nil; w, seat, _ = q.Pop(start) {
			seats = append(seats, seat)
		}
		if l.InFlight() != step.inFlight {
			t.Fatalf("%d are in flight at a limit of %d, want %d", l.InFlight(), l.Limit, step.inFlight)
		}
	}
	for i := range seats {
		q.Release(&seats[i])
	}
	if l.regular != 0 || l.spare != 0 {
		t.Errorf("%d regular and %d spare seats are still taken", l.regular, l.spare)
	}
}

func TestPopSaysWhenAGateOpens(t *testing.T) {
	var q Queue[int]
	f := &Flow[int]{Route: Route{Gates: []Gate{NewRate("", 4, 1)}}}
	q.Push(f, &Waiter[int]{}, "")
	q.Push(f, &Waiter[int]{}, "")
	q.Pop(start)
	w, _, wake := q.Pop(start)
	if w != nil || wake.Sub(start).Round(time.Microsecond) != 250*time.Millisecond {
		t.Fatalf("got %v, and a wake after %v", w, wake.Sub(start))
	}
	if w, _, _ = q.Pop(wake); w == nil {
		t.Error("the gate was closed at the time it gave")
	}
}

// However others arrive and leave, a flow that has waiters gets a turn within a
// bound that depends only on the number of flows.
func TestNoFlowStarves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q Queue[int]
		flows := make([]*Flow[int], rapid.IntRange(2, 6).Draw(t, "flows"))
		for i := range flows {
			flows[i] = &Flow[int]{Class: Class(rapid.IntRange(0, int(Classes)-1).Draw(t, "class"))}
		}
		var all []*Waiter[int]
		passed := make([]int, len(flows))
		for range 300 {
			for range 2 {
				i := rapid.IntRange(0, len(flows)-1).Draw(t, "flow")
				all = append(all, &Waiter[int]{Value: i, Arrival: uint64(len(all))})
				if w := all[len(all)-1]; rapid.Bool().Draw(t, "retry") {
					q.Return(flows[i], w)
				} else {
					q.Push(flows[i], w, "")
				}
			}
			if leaves := rapid.IntRange(-len(all), len(all)-1).Draw(t, "leaves"); leaves >= 0 {
				q.Remove(all[leaves])
			}
			w, _, _ := q.Pop(start)
			waiting := 0
			for i, f := range flows {
				waiting += f.Len()
				if passed[i]++; i == w.Value || f.Len() == 0 {
					passed[i] = 0
				}
				if passed[i] > 2*(maxPassedOver+2)*len(flows) {
					t.Fatalf("a flow of class %d was passed over %d times", f.Class, passed[i])
				}
			}
			if waiting != q.Len() {
				t.Fatalf("the flows hold %d, and the queue says %d", waiting, q.Len())
			}
		}
	})
}

func TestLateTimersCostARateNothing(t *testing.T) {
	for _, late := range []time.Duration{0, 20 * time.Millisecond, 70 * time.Millisecond} {
		r, passed := NewRate("", 20, 1), 0
		for now := start; now.Sub(start) < 10*time.Second; now = r.Opens(now).Add(late) {
			for ; !r.Opens(now).After(now); passed++ {
				r.Pass(now)
			}
			r.awaited = true
		}
		if passed < 198 || passed > 201 {
			t.Errorf("with timers %v late, %d passed in 10 s at 20/s", late, passed)
		}
	}
}
