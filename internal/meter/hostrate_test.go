package meter

import (
	"testing"
	"time"
)

// Under one bucket for all, the rare rejections can fall on one operation by chance.
func TestRejectionsOfOneOperationRaiseTheHostsRateAndReleaseNoBurst(t *testing.T) {
	var l Ledger
	start := time.Unix(1e9, 0)
	get, list := l.Meter("get", "", inFlight(1), SlowStart{}), l.Meter("list", "", inFlight(1), SlowStart{})
	get.shares, get.member, list.shares, list.member = true, true, true, true
	l.shared = hostRate{rate: Rate{phase: pacing, base: 5, cycle: maxCycle, since: start, rejectedAt: start}, latest: &get, previous: &list, othersServed: othersNeeded}

	now := start.Add(longestCycle + time.Second)
	for range suspicious {
		get.Rejected(now, now.Add(-time.Millisecond), time.Time{})
	}
	if got := l.shared.rate.PerSecond(now); got != probeFactor*5 {
		t.Errorf("the host's rate is %v a second, want a probe at %v", got, probeFactor*5)
	}
	if get.rate.PerSecond(now) == 0 {
		t.Error("the operation has no rate of its own")
	}
}
