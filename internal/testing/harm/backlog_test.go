package harm

import (
	"testing"
	"time"
)

// A client is working off a backlog, and has proved that the server is full. Then
// answers slow down for a reason that has nothing to do with the load.

// slowsLater has seats to spare and one core, of the given slowness. After 11 s the
// calls that affects picks take extra longer.
func slowsLater(slowness int, extra time.Duration, affects func(*call) bool) server {
	s := small()
	s.seats, s.slowness = 600, slowness
	s.extra = func(at time.Duration, c *call) time.Duration {
		if at < 11*sec || !affects(c) {
			return 0
		}
		return extra
	}
	return s
}

func notLease(c *call) bool { return !isLease(c) }
func anyCall(*call) bool    { return true }

func TestAWebhookSlowsUnderABacklog(t *testing.T) {
	compare(t, slowsLater(1, 3*sec, notLease), workers(400, 15000, dice.patch))
}

func TestEverythingSlowsUnderABacklog(t *testing.T) {
	compare(t, slowsLater(1, 2500*ms, anyCall), workers(400, 15000, dice.patch))
}

func TestOnlyTheLeaseSlowsUnderABacklog(t *testing.T) {
	compare(t, slowsLater(1, 4*sec, isLease), workers(400, 10000, dice.patch))
}

// A call that was held back for one latency would miss its deadline.
func TestAWebhookSlowsToOverHalfOfTheDeadline(t *testing.T) {
	compare(t, slowsLater(1, 3*sec, notLease), workers(400, 12000, within(5*sec, dice.patch)))
}

// The oldest waiters have used a third of their time, so newer ones must not overtake them.
func TestAWebhookSlowsUnderALongBacklogWithDeadlines(t *testing.T) {
	compare(t, slowsLater(4, 2500*ms, notLease), workers(400, 4000, within(6500*ms, dice.patch)))
}

// The leases are late too, but calls that were held back for them would miss their deadline.
func TestEverythingSlowsUnderALongBacklogWithDeadlines(t *testing.T) {
	compare(t, slowsLater(4, 2500*ms, anyCall), workers(400, 6000, within(6500*ms, dice.patch)))
}
