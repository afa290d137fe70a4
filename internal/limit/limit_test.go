package limit

import (
	"testing"
	"time"
)

func grownTo(now time.Time, seats int) *Limit {
	l := New(1000)
	for l.Seats() < seats {
		l.Served(now, l.Seats(), 1, true)
	}
	return &l
}

// A coarse clock gives a burst and its rejections the same instant.
func TestBurstOfRejectionsLeavesWhatTheServerTook(t *testing.T) {
	now := time.Unix(1000, 0)
	l := grownTo(now, 78)
	for inFlight := 78; inFlight > 40; inFlight-- {
		l.Rejected(now, now, inFlight)
	}
	if got := l.Seats(); got != 36 {
		t.Errorf("the limit is %d after the server took 40 of 78, want 36", got)
	}
}

func TestWallThatMovedIsProbedSoon(t *testing.T) {
	now := time.Unix(1000, 0)
	l := grownTo(now, 40)
	servedUntil := func(seats int) (served int) {
		for ; l.Seats() < seats; served++ {
			l.Served(now, l.Seats(), 1, true)
		}
		return served
	}
	rejectAt := func(inFlight int) {
		now = now.Add(time.Second)
		l.Rejected(now, now, inFlight)
	}
	for range 3 {
		rejectAt(40)
		servedUntil(40)
	}
	if rejectAt(40); servedUntil(40) < maxPatience {
		t.Error("a wall that was found four times was probed again soon")
	}
	if rejectAt(4); servedUntil(5) > 50 {
		t.Error("the new wall inherited the old one's patience")
	}
}

// The lease may have taken the seat.
func TestRejectionUnderTheWallCostsOneStep(t *testing.T) {
	now := time.Unix(1000, 0)
	l := grownTo(now, 11)
	l.Rejected(now, now, 11)
	later := now.Add(time.Second)
	if l.Rejected(later, later, l.Seats()); l.Seats() != 8 {
		t.Errorf("the limit is %d after one rejection at 9, want 8", l.Seats())
	}
}
