package headway

import (
	"maps"
	"slices"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/limit"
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

	// Metered says that the answer gave a count, and that the fields below apply.
	// The Pacer then slows down before the quota is gone, and leaves a tenth of it
	// to Critical requests.
	Metered bool
	// Remaining is what is left after this request.
	Remaining int
	// Limit is the size of the quota. By default it is the most seen to remain.
	Limit int
	// Charge is what this request cost. The default is 1.
	Charge int
	// Window is the period of a quota that returns all at once. Leave it 0 for one
	// that refills as time passes, or if it is unknown.
	Window time.Duration
}

type quota struct {
	name       string
	until      time.Time
	gauge      limit.Gauge
	users      []*operation
	spent, low string // why requests are paused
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
	noticed time.Time  // the end of the last pause that waiters were told of
	rate    limit.Rate // for a quota that the server gives no count of
}

func (q *opQuotas) init(h *host, op *operation) { q.host, q.op = h, op }

// pausedLocked returns the end of the longest pause on the operation's quotas,
// which may be past, and its cause. The wait of a quota that is down to its
// reserve counts as one.
func (q *opQuotas) pausedLocked(class Class) (until time.Time, because string) {
	if class == Critical {
		return time.Time{}, ""
	}
	until, because = q.spentLocked()
	for _, known := range q.drawsOn {
		if known.gauge.Low() {
			if at := known.gauge.Opens(); at.After(until) {
				until, because = at, known.low
			}
		}
	}
	return until, because
}

// spentLocked is pausedLocked for the pauses that a server asked for.
func (q *opQuotas) spentLocked() (until time.Time, because string) {
	until, because = q.sharedPauseLocked()
	for _, known := range q.drawsOn {
		if known.until.After(until) {
			until, because = known.until, known.spent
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
	if g.class == Critical {
		return now
	}
	q := g.quotas
	until, _ := q.spentLocked()
	if until.After(now) && until.After(q.noticed) {
		q.noticed = until
		q.host.quotas.unnoticed = append(q.host.quotas.unnoticed, q)
	}
	until = latest(until, q.rate.Opens())
	for _, known := range q.drawsOn {
		until = latest(until, known.gauge.Opens())
	}
	return until
}

func (g quotaGate) Pass(now time.Time) {
	g.quotas.rate.Sent(now)
	for _, known := range g.quotas.drawsOn {
		known.gauge.Sent(now)
	}
}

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
	if len(all.byName) == 0 {
		return
	}
	for _, known := range all.byName {
		known.users = nil
	}
	for _, op := range h.ops {
		for _, known := range op.quotas.drawsOn {
			known.users = append(known.users, op)
		}
	}
	maps.DeleteFunc(all.byName, func(_ string, known *quota) bool { return len(known.users) == 0 })
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
