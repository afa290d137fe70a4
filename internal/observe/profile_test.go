package observe

import (
	"strconv"
	"testing"
	"time"

	"github.com/headway/headway/internal/observe/waste"
)

func TestWasteIsBoundedAndRanked(t *testing.T) {
	var o Observers
	for i := range maxOperations + 10 {
		o.Note(&Event{Kind: Wasted, Operation: o.Operation(strconv.Itoa(i)), Waste: &waste.Finding{Kind: waste.Conflict}})
	}
	all := RankWaste(o.Profile())
	if first := all[0]; len(all) != maxOperations+1 || first.Operation != Other || first.Count != 10 {
		t.Errorf("%d findings, of which the first is %+v", len(all), first)
	}

	for i := range 2 * maxOrigins {
		o.Note(&Event{Kind: Wasted, Operation: o.Operation("0"), Waste: &waste.Finding{Kind: waste.RepeatedRead, Caller: waste.Caller{Program: strconv.Itoa(i)}}})
	}
	var sum uint64
	all = RankWaste(o.Profile())
	for _, s := range all {
		sum += s.Count
	}
	if len(all) > maxOrigins+1 || sum != maxOperations+10+2*maxOrigins {
		t.Errorf("%d findings add up to %d", len(all), sum)
	}
}

func TestManyLoopsFillNeitherMemoryNorTheLog(t *testing.T) {
	var o Observers
	lines, start := 0, time.Now()
	for i := range 1200 { // ten a second
		o.Note(&Event{
			Kind: Wasted, At: start.Add(time.Duration(i) * time.Second / 10), Operation: o.Operation("update pods"),
			Waste: &waste.Finding{Kind: waste.HotLoop}, Loop: &waste.Loop{Object: strconv.Itoa(i)},
		})
		lines += len(o.Pending())
	}
	if latest, found := o.Loops(); found != 1200 || len(latest) != maxLoops || latest[maxLoops-1].Object != "1199" || lines != 2*loopLinesPerMinute {
		t.Errorf("%d loops were found, %d kept and %d logged", found, len(latest), lines)
	}
}
