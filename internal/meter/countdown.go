package meter

import (
	"time"
)

const (
	// resolution is that of the reset times that servers report.
	resolution = time.Second
	// maxCountdown is the longest that a count alone holds a request. Past it the
	// request is sent, so that the caller gets the server's own answer at once.
	maxCountdown = time.Minute
)

// A Countdown paces requests under a quota for which the server reports both what
// is left and when it resets.
//
// It holds nothing back until the count is used up. At the reset it sends one
// request, whose answer gives the new count. If that answer takes over a second,
// it assumes that the quota is full.
//
// The zero value limits nothing.
type Countdown struct {
	known        bool
	size, charge int
	reported     int
	level        int // reported, less what the server may not have counted yet
	readAt       time.Time
	// The window ends between from and ends.
	from, ends time.Time
	period     time.Duration // the longest time to a reset that was reported
	// slack is added to each reset once we have come too early, since servers round.
	slack time.Duration

	sinceEnd int       // charged since the window ended
	refills  time.Time // when to assume a full quota, if no answer has come
}

// Read learns from an answer.
func (c *Countdown) Read(r Reading) {
	left := r.Resets.Sub(r.Answered)
	expired := !c.known || !r.Sent.Before(c.ends)
	if c.known && expired && r.Rejected && left <= resolution {
		c.slack = min(c.slack+resolution/2, resolution)
	}
	from, ends := r.Sent.Add(left-resolution), r.Resets.Add(c.slack)
	overlaps := r.Sent.Before(c.readAt)
	c.charge = max(r.Charge, 1)
	inFlight := r.InFlight * c.charge

	switch {
	case expired || from.After(c.ends) || ends.Before(c.from) && !overlaps: // a new window
		c.size = max(c.size, r.Remaining+c.charge)
		if r.Limit > 0 && r.Limit >= r.Remaining {
			c.size = r.Limit
		}
		c.from, c.ends, c.sinceEnd = from, ends, 0
		c.reported, c.level = r.Remaining, r.Remaining-inFlight
	case ends.Before(c.from): // a late answer from the window before
		return
	default:
		c.from, c.ends = later(c.from, from), earlier(c.ends, ends)
		if !overlaps || r.Remaining < c.reported {
			c.reported = r.Remaining
		}
		c.size = max(c.size, r.Remaining+c.charge)
		// Some of those in flight are in the count already, so our own tally may be higher.
		c.level = max(c.reported-inFlight, min(c.level, c.reported))
	}
	c.known, c.readAt = true, r.Answered
	c.period, c.refills = max(c.period, left, resolution), c.ends.Add(resolution)
}

// Forget stops the pacing until the next reading.
func (c *Countdown) Forget() { c.known = false }

// Sent records a request.
func (c *Countdown) Sent(now time.Time) {
	if !c.known {
		return
	}
	if !now.Before(c.refills) {
		c.level, c.refills = c.size-min(c.sinceEnd, c.size), now.Add(c.period)
		// Only rejections have given a count, so the size is unknown.
		c.sinceEnd, c.known = 0, c.size > c.charge
	}
	if c.level -= c.charge; !now.Before(c.ends) {
		c.sinceEnd += c.charge
	}
}

// Opens returns when the next request may be sent, which may be past.
func (c *Countdown) Opens() time.Time {
	switch {
	case !c.known || c.level >= c.charge || c.ends.Sub(c.readAt) > maxCountdown+c.slack:
		return time.Time{}
	case c.sinceEnd == 0:
		return c.ends
	default:
		return earlier(c.refills, c.ends.Add(maxCountdown))
	}
}
