package admit

import (
	"flag"
	"os"
	"strings"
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
	want := []string{"lease a", "lease b", "lease a", "retry 1", "patch 2", "retry 3", "patch 4", "get", "event"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func seated(l *Lane, name string) (*Flow[string], func(*Queue[string], int)) {
	f := &Flow[string]{Class: Normal, Route: Route{Lane: l, Share: &Share{Limit: 1000}}}
	return f, func(q *Queue[string], n int) {
		for range n {
			q.Push(f, &Waiter[string]{Value: name, Arrival: uint64(q.Len())}, "")
		}
	}
}

func TestOneTurnInTwentyPassesABacklog(t *testing.T) {
	l := &Lane{Limit: 1}
	q := &Queue[string]{Lanes: [Classes]*Lane{Normal: l}}
	_, write := seated(l, "w")
	_, get := seated(l, "g")
	write(q, 50)
	get(q, 3)

	got := ""
	for w, seat, _ := q.Pop(start); w != nil; w, seat, _ = q.Pop(start) {
		got += w.Value
		q.Release(&seat)
	}
	w := func(n int) string { return strings.Repeat("w", n) }
	if want := w(19) + "g" + w(19) + "g" + w(12) + "g"; got != want {
		t.Errorf("the order is %s, want %s", got, want)
	}
}

func TestALoneRequestTakesASpareSeatButALoopPaysForIt(t *testing.T) {
	l := &Lane{Limit: 10, Spare: 2}
	q := &Queue[string]{Lanes: [Classes]*Lane{Normal: l}}
	writes, write := seated(l, "w")
	_, lone := seated(l, "lone")
	for range 10 {
		q.Take(start, writes) // These hang.
	}
	write(q, 20)
	for turn, want := range []bool{true, true, false} {
		lone(q, 1)
		w, seat, _ := q.Pop(start)
		if passed := w != nil; passed != want || passed && w.Value != "lone" {
			t.Fatalf("turn %d went to %v", turn, w)
		}
		q.Release(&seat)
	}
}

func TestOnlyHeadroomPassesTheStockLimiter(t *testing.T) {
	l := &Lane{Limit: 100}
	q := &Queue[string]{Lanes: [Classes]*Lane{Normal: l}}
	f, push := seated(l, "w")
	f.Stock = NewRate("", 5, 10)
	push(q, 100)
	for _, step := range []struct {
		after               time.Duration
		lane, own, inFlight int
	}{{0, 0, 0, 10}, {0, 30, 0, 10}, {0, 30, 20, 20}, {0, 25, 40, 25}, {1001 * time.Millisecond, 25, 40, 30}} {
		l.Headroom, f.Share.Headroom = step.lane, step.own
		for w, _, _ := q.Pop(start.Add(step.after)); w != nil; w, _, _ = q.Pop(start.Add(step.after)) {
		}
		if l.InFlight() != step.inFlight || l.Wanted() {
			t.Errorf("%+v: %d are in flight, and a seat is wanted: %t", step, l.InFlight(), l.Wanted())
		}
	}
}

func TestSpareSeatsComeOnTopOfTheLimit(t *testing.T) {
	l := &Lane{Limit: 1, Spare: 2}
	q := &Queue[string]{Lanes: [Classes]*Lane{Normal: l}}
	for range 6 {
		_, push := seated(l, "")
		push(q, 1)
	}
	var seats []Seat[string]
	for _, step := range []struct{ limit, inFlight int }{{1, 3}, {1, 3}, {4, 4}} {
		l.Limit = step.limit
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
	if l.InFlight() != 0 {
		t.Errorf("%d seats are still taken", l.InFlight())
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
		for range 600 {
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
				if passed[i] > (maxPassedOver+2)*(turnsByArrival+1)*len(flows) {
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
