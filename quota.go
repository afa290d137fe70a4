package headway

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/retry"
)

// maxQuotas bounds the quotas that one host can make us remember.
const maxQuotas = 256

// A Quota is what an answer says about one counted limit. From then on the
// request's operation is known to draw on it.
type Quota struct {
	// Name identifies the quota within its host.
	Name string
	// Until, if not zero, is when a spent quota returns. The operations that draw
	// on it are paused until then.
	Until time.Time
}

type quota struct {
	name  string
	until time.Time
}

// hostQuotas holds the quotas that a host has named.
type hostQuotas struct {
	byName map[string]*quota
	// unnoticed lists operations whose waiters haven't been told of a new pause.
	unnoticed []*opQuotas
}

// opQuotas holds the quotas that one operation draws on.
type opQuotas struct {
	host    *host
	op      *operation
	drawsOn []*quota
	noticed time.Time // the end of the last pause that waiters were told of
}

func (q *opQuotas) init(h *host, op *operation) { q.host, q.op = h, op }

// learnLocked takes in every answer, before the limits do.
func (q *opQuotas) learnLocked(now time.Time, c *call) {
	all := &q.host.quotas
	for _, report := range c.last.Quotas {
		known := all.byName[report.Name]
		if known == nil {
			if len(all.byName) >= maxQuotas {
				continue
			}
			known = &quota{name: report.Name}
			all.byName = put(all.byName, report.Name, known)
		}
		if !slices.Contains(q.drawsOn, known) {
			q.drawsOn = append(q.drawsOn, known)
		}
		if until := now.Add(min(report.Until.Sub(now), retry.MaxAfter)); report.Until.After(now) && until.After(known.until) {
			if !known.until.After(now) {
				c.tallyLocked(now, Counts{Pauses: 1})
			}
			known.until = until
			q.host.sharePauseLocked(known)
		}
	}
}

// pausedLocked returns the end of the longest pause on the operation's quotas,
// which may be past, and its cause.
func (q *opQuotas) pausedLocked(class Class) (until time.Time, because string) {
	if class == Critical {
		return time.Time{}, ""
	}
	until, because = q.sharedPauseLocked()
	for _, known := range q.drawsOn {
		if known.until.After(until) {
			until, because = known.until, fmt.Sprintf("the quota %q is spent", known.name)
		}
	}
	return until, because
}

// remembers reports whether forgetting the operation would lose a pause.
func (q *opQuotas) remembers(now time.Time) bool {
	return slices.ContainsFunc(q.drawsOn, func(known *quota) bool { return known.until.After(now) })
}

func (q *opQuotas) gate(class Class) admit.Gate { return quotaGate{q, class} }

type quotaGate struct {
	quotas *opQuotas
	class  Class
}

func (g quotaGate) Opens(now time.Time) time.Time {
	q := g.quotas
	until, _ := q.pausedLocked(g.class)
	if until.After(now) && until.After(q.noticed) {
		q.noticed = until
		q.host.quotas.unnoticed = append(q.host.quotas.unnoticed, q)
	}
	return until
}

func (quotaGate) Pass(time.Time) {}
func (quotaGate) String() string { return "a quota" }

// noticePausesLocked refuses the waiters that a new pause outlasts, and reports
// whether there was such a pause. A gate can't do so itself, in mid-dispatch.
func (all *hostQuotas) noticePausesLocked(now time.Time) bool {
	unnoticed := all.unnoticed
	all.unnoticed = nil
	for _, q := range unnoticed {
		q.op.eachWaiting(func(c *call) { c.refuseEarlyLocked(now) })
	}
	return len(unnoticed) > 0
}

// sweep forgets the quotas that no operation draws on.
func (all *hostQuotas) sweep(_ time.Time, h *host) {
	maps.DeleteFunc(all.byName, func(_ string, known *quota) bool {
		for _, op := range h.ops {
			if slices.Contains(op.quotas.drawsOn, known) {
				return false
			}
		}
		return true
	})
}
