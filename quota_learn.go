package headway

import (
	"fmt"
	"slices"
	"time"

	"github.com/headway/headway/internal/limit"
	"github.com/headway/headway/internal/retry"
)

// learnLocked takes in every answer, before the limits do.
func (q *opQuotas) learnLocked(now time.Time, c *call) {
	explained := false
	for _, report := range c.last.Quotas {
		known := q.drawOnLocked(report.Name)
		if known == nil {
			continue
		}
		if report.Metered {
			known.read(now, c, report)
			explained = explained || report.Remaining < max(report.Charge, 1)
		}
		if until := now.Add(min(report.Until.Sub(now), retry.MaxAfter)); report.Until.After(now) && until.After(known.until) {
			if !known.until.After(now) {
				c.tallyLocked(now, Counts{Pauses: 1})
			}
			known.until = until
			known.gauge.Returns(until)
			q.host.sharePauseLocked(known)
		}
	}
	switch {
	case c.last.Outcome == Served:
		q.forgetUnreported(c.last.Quotas)
		if c.req.Counted {
			q.rate.Served(now, c.sent)
		}
	case c.last.Outcome == Rejected && c.req.Counted && !explained:
		q.learnRejectedLocked(now, c)
	}
}

// drawOnLocked ties the operation to a quota. It returns nil if there are too many.
func (q *opQuotas) drawOnLocked(name string) *quota {
	all := &q.host.quotas
	known := all.byName[name]
	if known == nil {
		if len(all.byName) >= maxQuotas {
			return nil
		}
		known = &quota{
			name:  name,
			spent: fmt.Sprintf("the quota %q is spent", name),
			low:   fmt.Sprintf("the quota %q is down to its reserve", name),
		}
		all.byName = put(all.byName, name, known)
	}
	if !slices.Contains(q.drawsOn, known) {
		q.drawsOn = append(q.drawsOn, known)
		known.users = append(known.users, q.op)
	}
	return known
}

func (known *quota) read(now time.Time, c *call, report Quota) {
	inFlight := 0
	for _, op := range known.users {
		inFlight += op.share.InFlight()
	}
	known.gauge.Read(limit.Reading{
		Sent: c.sent, Answered: now, InFlight: max(inFlight-1, 0),
		Remaining: report.Remaining, Limit: report.Limit, Charge: report.Charge,
		Window: min(max(report.Window, 0), retry.MaxAfter),
	})
}

// forgetUnreported drops the counts that a served answer left out. A server may
// send one only when it is low, and that must not slow us for ever.
func (q *opQuotas) forgetUnreported(reports []Quota) {
	for _, known := range q.drawsOn {
		if !slices.ContainsFunc(reports, func(r Quota) bool { return r.Metered && r.Name == known.name }) {
			known.gauge.Forget()
		}
	}
}

// learnRejectedLocked lowers the operation's rate.
func (q *opQuotas) learnRejectedLocked(now time.Time, c *call) {
	barren := q.rate.Rejected(now, c.sent)
	until, _ := q.spentLocked()
	q.rate.Paused(until.Sub(now))
	if c.class != Critical {
		c.refuseStuckLocked(now, barren, latest(until, latest(q.rate.Opens(), now)))
	}
}
