package headway

import (
	"math/rand/v2"
	"time"

	"github.com/headway/headway/internal/limit"
)

const (
	// probeCover is the backlog that hides the cost of a failed probe: its retry,
	// a second or so later, would otherwise be the last request of the job.
	probeCover = 1500 * time.Millisecond
	// sharedWall is how close two operations' rejections must be to show that
	// they hit the same wall. One operation's alone must not shrink the lane.
	sharedWall = 2 * time.Second
)

// learnLocked feeds the last answer to the limits, while the call still has its seat.
func (c *call) learnLocked(now time.Time) {
	c.op.usedAt = now
	if c.last.Outcome == Rejected {
		c.host.rejectedAt = now
		c.tallyLocked(now, Counts{Rejected: 1})
	}
	if c.req.Seatless {
		return
	}
	c.op.quotas.learnLocked(now, c)
	switch c.last.Outcome {
	case Served:
		c.learnServedLocked(now)
	case Rejected:
		if !c.req.Counted {
			c.learnRejectedLocked(now)
		}
		c.extendStreakLocked(now)
	case Failed:
		// A quick failure says nothing about load, but a timeout is at least that slow.
		if unloaded := c.op.delay.Unloaded(); unloaded > 0 && now.Sub(c.sent) > c.op.overdueAfter() {
			c.observeLocked(now)
		}
	case Deferred:
	}
	c.op.resize(now)
}

func (c *call) observeLocked(now time.Time) (gain float64) {
	op := c.op
	sample := limit.Sample{Sent: c.sent, Answered: now, InFlight: op.share.InFlight(), Load: op.lane.seats.InFlight(), Beside: c.beside}
	return op.delay.Observe(sample, c.pacer.policy.DelayTarget, &op.limit)
}

func (c *call) learnServedLocked(now time.Time) {
	op := c.op
	gain := c.observeLocked(now)
	mayProbe := op.backlog() > probeCover || op.limit.Seats() < limit.Floor
	op.limit.Served(now, op.share.InFlight(), gain, mayProbe)
	op.lane.limit.Served(now, op.lane.seats.Active(), gain, mayProbe || op.lane.seats.Limit < limit.Floor)
	op.streak.Served()
	c.host.budget.Served()
}

func (c *call) learnRejectedLocked(now time.Time) {
	op, l := c.op, c.op.lane
	op.limit.Rejected(now, c.sent, op.share.InFlight())
	if l.lastRejected != op && now.Sub(l.lastRejectedAt) < sharedWall {
		l.limit.Rejected(now, c.sent, l.seats.Active())
	}
	l.lastRejected, l.lastRejectedAt = op, now

	// Bulk work may hold the seats that the server denied to a lease.
	if main := &c.host.main; l != main && main.seats.Active() > 1 {
		main.limit.Rejected(now, c.sent, main.seats.Active())
		main.seats.Limit = main.limit.Seats()
	}
}

// extendStreakLocked pauses an operation of which nothing gets through.
func (c *call) extendStreakLocked(now time.Time) {
	if c.class == Critical || c.req.Counted {
		return
	}
	op := c.op
	// Longer pauses would make the way back slower than a stock client's.
	longest := min(time.Second, c.pacer.policy.MaxPause, max(c.last.RetryAfter, c.backoff.Max))
	if !op.streak.Rejected(now, longest, rand.Float64()) {
		return
	}
	c.tallyLocked(now, Counts{Pauses: 1})
	c.refuseStuckLocked(now, op.streak.Length(), op.streak.PausedUntil())
}
