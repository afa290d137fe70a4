package versions

import (
	"hash/maphash"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/headway/headway/internal/observe/callsite"
	"github.com/headway/headway/internal/observe/waste"
)

type totals map[waste.Kind]uint64

// A client is a Record, and what it has reported.
type client struct {
	Record
	totals  totals
	winners []*callsite.Stack
}

func (r *client) Wasted(kind waste.Kind, winner *callsite.Stack) {
	if r.totals == nil {
		r.totals = totals{}
	}
	r.totals[kind]++
	r.winners = append(r.winners, winner)
}

var seed = maphash.MakeSeed()

func target(resource uint64, name string) Target {
	t := Target{Resource: resource, BuiltIn: true}
	if name != "" {
		t.Object = resource ^ maphash.String(seed, name)
	}
	return t
}

func begin(r *client, name string) *Request { return r.Begin(target(1, name), true, nil, r) }

func beginCustom(r *client, name string) *Request {
	t := target(1, name)
	t.BuiltIn = false
	return r.Begin(t, true, nil, r)
}

func TestWhatIsCounted(t *testing.T) {
	for name, tc := range map[string]struct {
		story func(r *client)
		want  totals
	}{
		"a write returns the version that it sent": {func(r *client) { begin(r, "a").Wrote(5, 5) }, totals{waste.UnchangedWrite: 1}},
		"a first write proves nothing":             {func(r *client) { begin(r, "a").Wrote(0, 5) }, nil},
		"a write returns a version older than a list": {func(r *client) {
			begin(r, "").Saw(9)
			begin(r, "a").Wrote(0, 5)
		}, totals{waste.UnchangedWrite: 1}},
		"a read overtakes the answer to the write that made its version": {func(r *client) {
			write := begin(r, "a")
			begin(r, "a").Read(5)
			write.Wrote(0, 5)
		}, nil},
		"two writes at once return one version": {func(r *client) {
			first, second := begin(r, "a"), begin(r, "a")
			second.Wrote(0, 5)
			first.Wrote(0, 5)
		}, totals{waste.UnchangedWrite: 1}},
		"a server counts versions for each object": {func(r *client) {
			begin(r, "").Created(1)
			begin(r, "").Created(1)
			begin(r, "a").Wrote(0, 2)
			begin(r, "b").Wrote(0, 2)
			begin(r, "b").Wrote(0, 2)
		}, totals{waste.UnchangedWrite: 1}},
		"a server is restored from a backup": {func(r *client) {
			begin(r, "a").Read(900)
			begin(r, "a").Wrote(5, 6)
			begin(r, "a").Wrote(0, 7)
			begin(r, "a").Conflicted(7)
		}, totals{waste.Conflict: 1}},
		"the newer version came before the write was sent": {func(r *client) {
			begin(r, "a").Wrote(9, 10)
			begin(r, "a").Conflicted(9)
			begin(r, "a").Conflicted(0)
			begin(r, "b").Conflicted(9)
		}, totals{waste.ForeseeableConflict: 1, waste.Conflict: 2}},
		"the newer version came after the write was sent": {func(r *client) {
			loser := begin(r, "a")
			begin(r, "a").Wrote(9, 10)
			loser.Conflicted(9)
		}, totals{waste.OverlappingWrite: 1}},
		"the conflict comes back before the write that caused it": {func(r *client) {
			winner := begin(r, "a")
			begin(r, "a").Conflicted(9)
			winner.Wrote(0, 10)
		}, totals{waste.OverlappingWrite: 1}},
		"both of our writes lose to someone else's": {func(r *client) {
			first, second := begin(r, "a"), begin(r, "a")
			first.Conflicted(9)
			second.Conflicted(9)
		}, totals{waste.Conflict: 2}},
		"the other write of ours fails, or builds on someone else's": {func(r *client) {
			failed, later := begin(r, "a"), begin(r, "a")
			begin(r, "a").Conflicted(9)
			failed.Failed()
			later.Wrote(10, 11)
		}, totals{waste.Conflict: 1}},
		"an aggregated API's versions aren't compared across objects": {func(r *client) {
			beginCustom(r, "a").Wrote(6, 7)
			beginCustom(r, "b").Wrote(0, 2)
		}, nil},
		"a custom resource's are, once they have shown one counter": {func(r *client) {
			beginCustom(r, "a").Wrote(6, 70)
			beginCustom(r, "b").Wrote(0, 2)
		}, totals{waste.UnchangedWrite: 1}},
		"only the second read of a version is repeated": {func(r *client) {
			begin(r, "a").Wrote(4, 5)
			for _, version := range []uint64{5, 5, 6, 6} {
				begin(r, "a").Read(version)
			}
		}, totals{waste.RepeatedRead: 2}},
		"another cluster has its own versions": {func(r *client) {
			begin(r, "a").Read(5)
			q := r.Begin(target(2, "a"), true, nil, r)
			q.Wrote(0, 5)
		}, nil},
	} {
		var r client
		tc.story(&r)
		if len(r.writing) > 0 {
			t.Errorf("%s: ended writes are still in flight", name)
		}
		if diff := cmp.Diff(tc.want, r.totals, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

// Requests are sent, applied and answered in any order, beside another writer.
func TestUnchangedWritesAreNeverOvercounted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			r        client
			revision = uint64(3)
			stored   = []uint64{1, 2, 3}
			truth    uint64
			steps    []func()
		)
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			if i := rapid.IntRange(-1, len(steps)-1).Draw(t, "next"); i >= 0 {
				step := steps[i]
				steps = append(steps[:i], steps[i+1:]...)
				step()
				continue
			}
			object := rapid.IntRange(0, 2).Draw(t, "object")
			action := rapid.SampledFrom([]string{"read", "change", "no-op", "other writer"}).Draw(t, "action")
			q := begin(&r, strconv.Itoa(object))
			steps = append(steps, func() {
				switch action {
				case "no-op":
					truth++
				case "change", "other writer":
					revision++
					stored[object] = revision
				}
				if version := stored[object]; action == "read" {
					steps = append(steps, func() { q.Read(version) })
				} else if action != "other writer" {
					steps = append(steps, func() { q.Wrote(0, version) })
				}
			})
		}
		if got := r.totals[waste.UnchangedWrite]; got > truth {
			t.Fatalf("counted %d unchanged writes of %d", got, truth)
		}
	})
}

func TestMemoryIsBoundedAndKeepsTheLatest(t *testing.T) {
	var r client
	const objects = 5 * remembered
	for i := range objects {
		begin(&r, strconv.Itoa(i)).Read(1)
	}
	if n := len(r.objects.young) + len(r.objects.old); n > 2*remembered {
		t.Errorf("%d objects are remembered", n)
	}
	begin(&r, strconv.Itoa(objects-remembered)).Read(1)
	begin(&r, "0").Read(1)
	if got := r.totals[waste.RepeatedRead]; got != 1 {
		t.Errorf("%d repeated reads, want that of the recent object alone", got)
	}
}

func TestConflictsNameTheWriteThatWon(t *testing.T) {
	var r client
	stack := new(callsite.Table).Capture()
	winner := r.Begin(target(1, "a"), true, stack, &r)
	begin(&r, "a").Conflicted(9)
	winner.Wrote(9, 10)
	begin(&r, "a").Conflicted(9)
	if len(r.winners) != 2 || r.winners[0] != stack || r.winners[1] != stack {
		t.Errorf("got %v, want %p twice", r.winners, stack)
	}
}

func TestEachConflictIsReportedOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var r client
		var writes []*Request
		for range rapid.IntRange(1, 3*maxOverlap).Draw(t, "writes") {
			writes = append(writes, begin(&r, "a"))
		}
		var conflicts uint64
		for i, q := range rapid.Permutation(writes).Draw(t, "order") {
			if rapid.Bool().Draw(t, "conflict") {
				conflicts++
				q.Conflicted(9)
			} else {
				q.Wrote(0, uint64(10+i))
			}
		}
		if got := r.totals[waste.Conflict] + r.totals[waste.OverlappingWrite]; got != conflicts || len(r.writing) > 0 {
			t.Fatalf("%d of %d conflicts were reported, and %d objects are being written", got, conflicts, len(r.writing))
		}
	})
}
