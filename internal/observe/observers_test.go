package observe

import (
	"fmt"
	"maps"
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headway/headway/internal/admit"
)

var start = time.Unix(1e9, 0)

func TestTotalsAddUpAndStayBounded(t *testing.T) {
	var tally Observers
	for i := range 300 {
		tally.Note(&Event{Kind: Served, At: start, Operation: tally.Operation(fmt.Sprint(i)), Class: admit.Class(i % 3), Waited: math.MaxInt64 / 2})
	}
	operations := maps.Collect(tally.Operations())
	critical, _ := tally.Class(admit.Critical)
	if total := tally.Total(); total != (Counts{Served: 300, Waited: math.MaxInt64}) || critical.Served != 100 {
		t.Errorf("the total is %+v, and the Critical class has %+v", total, critical)
	}
	if len(operations) != maxOperations+1 || operations[Other].Counts().Served != 300-maxOperations {
		t.Errorf("%d operations, and the rest have %+v", len(operations), operations[Other])
	}
}

func TestHistogramIsCumulative(t *testing.T) {
	var tally Observers
	for _, took := range []time.Duration{time.Second, 3 * time.Second, time.Hour} {
		tally.Note(&Event{At: start, Operation: tally.Operation("update leases"), Kind: Served, Leader: true, Took: took})
	}
	if h := tally.Leases(); h.Count != 3 || h.Seconds != 3604 || h.AtMost[500*time.Millisecond] != 0 || h.AtMost[time.Second] != 1 || h.AtMost[5*time.Minute] != 2 {
		t.Errorf("got %+v", h)
	}
}

func TestMostQueuedCountsSinceTheLastLook(t *testing.T) {
	var tally Observers
	a, b := tally.Operation("a"), tally.Operation("b")
	for range 9 {
		tally.Note(&Event{At: start, Operation: a, Kind: WouldQueue})
	}
	first := tally.mostQueued()
	tally.Note(&Event{At: start, Operation: b, Kind: WouldQueue})
	if second, third := tally.mostQueued(), tally.mostQueued(); first != a || second != b || third != nil {
		t.Errorf("got %v, %v and %v", first, second, third)
	}
}

func TestHistoryFillsSilenceAndLookingChangesNothing(t *testing.T) {
	var h History
	for _, kind := range []Kind{Sent, Rejected, Resent} {
		h.note(&Event{At: start, Kind: kind, InFlight: 2})
	}
	before := h
	want := []Interval{
		{Start: start, Sent: 2, Rejected: 1, Waiting: 3, InFlight: 2, Limit: 8},
		{Start: start.Add(historyStep), Waiting: 3, InFlight: 1, Limit: 8},
	}
	if diff := cmp.Diff(want, h.Intervals(start.Add(7*time.Second), Load{Waiting: 3, InFlight: 1, Limit: 8})); diff != "" {
		t.Error(diff)
	}
	if n := len(h.Intervals(start.Add(time.Hour), Load{})); n != historySteps || h != before {
		t.Errorf("an hour has %d intervals, and the history is the same: %v", n, h == before)
	}
}

func TestSummaryIsDueOnlyWithNewsOrInShadowMode(t *testing.T) {
	for name, tc := range map[string]struct {
		event Event
		lines int
	}{
		"calm":           {Event{Kind: Served}, 0},
		"rejections":     {Event{Kind: Rejected}, 61},
		"long waits":     {Event{Kind: Served, Waited: notableWait}, 61},
		"calm in shadow": {Event{Kind: Served, Shadow: true}, 2},
	} {
		var o Observers
		op := o.Operation("get pods")
		due := func(now time.Time) bool {
			return len(o.Lines(now, "host", func() []any { return nil }, func() Present { return Present{} })) > 0
		}
		o.Note(&Event{At: start, Operation: op, Shadow: tc.event.Shadow})
		due(start)
		lines := 0
		for second := range 605 {
			now := start.Add(time.Duration(second) * time.Second)
			tc.event.At, tc.event.Operation = now, op
			o.Note(&tc.event)
			_, noted := o.Note(&Event{Kind: Served, At: now, Operation: op, Shadow: tc.event.Shadow})
			if due := due(now); due != noted {
				t.Fatalf("%s: Note says %v, and Lines %v", name, noted, due)
			} else if due {
				lines++
			}
		}
		if lines != tc.lines {
			t.Errorf("%s: %d lines in ten minutes, want %d", name, lines, tc.lines)
		}
	}
}
