package meter

import (
	"iter"
	"slices"
	"time"
)

// A slow start takes at most one part in startShare of a call's time. It rests on no
// evidence, and the call may need all of the rest.
const startShare = 20

// A Load counts one operation's requests in flight.
type Load interface{ InFlight() int }

// A Meter paces one operation by the quotas that it draws on.
type Meter struct {
	// Yields says that the client would rather leave a neighbour its share than compete.
	Yields bool

	ledger           *Ledger
	operation, scope string
	load             Load
	drawsOn          []*allowance
	rate             Rate // for a quota that the server gives no count of
	start            SlowStart
	// shares says that the host may have one bucket for all operations, and member that its rate holds this one.
	shares, member bool
	// barrenFrom is the first rejection since a request was served, or zero.
	// rejectedAt is the last rejection, or the end of its pause.
	sentAt, rejectedAt, barrenFrom time.Time
}

// Meter returns a Meter for an operation of the Ledger's host. Meters share a
// quota only within a scope. It must not be copied once it has learned from an answer.
func (l *Ledger) Meter(operation, scope string, load Load, start SlowStart) Meter {
	return Meter{ledger: l, operation: scoped(operation, scope), scope: scope, load: load, start: start}
}

// ShareRate says that the operation may draw on one bucket with the host's others that do.
func (m *Meter) ShareRate() { m.shares = true }

// A Quota is one that an operation draws on. PerSecond is its learned rate, or 0.
type Quota struct {
	Name      string
	PerSecond float64
}

// Quotas returns those that the server has named, and the rates that were learned.
// operation names the operation's own.
func (m *Meter) Quotas(operation string) (quotas []Quota) {
	for _, a := range m.drawsOn {
		quotas = append(quotas, Quota{Name: a.name})
	}
	if own := m.rate.Measured(); own > 0 {
		quotas = append(slices.DeleteFunc(quotas, func(q Quota) bool { return q.Name == operation }), Quota{operation, own})
	}
	if all := m.ledger.shared.rate.Measured(); all > 0 && m.shares {
		quotas = append(quotas, Quota{"all operations", all})
	}
	return quotas
}

// rateOpens returns when the learned rates allow the next request.
func (m *Meter) rateOpens() time.Time {
	if m.member {
		return later(m.rate.Opens(), m.ledger.shared.rate.Opens())
	}
	return m.rate.Opens()
}

func scoped(name, scope string) string {
	if scope == "" {
		return name
	}
	return name + " in " + scope
}

// Operation returns the operation's name, with its scope.
func (m *Meter) Operation() string { return m.operation }

// Opens returns when the next request may be sent, which may be past. That
// request arrived at since, and its deadline may be zero.
//
// A count is only a warning, and the server might well serve the request. So a
// count never holds a request to its deadline: only rejections do.
func (m *Meter) Opens(since, deadline time.Time) time.Time {
	at := m.rateOpens()
	if !m.hasCount() {
		start := m.start.Opens(m.load.InFlight())
		if latest := since.Add(deadline.Sub(since) / startShare); !deadline.IsZero() && start.After(latest) {
			start = latest
		}
		at = later(at, start)
	}
	for _, a := range m.drawsOn {
		at = later(at, a.until)
		if a.doubt.stuck() || a.contestedAt(m.sentAt) {
			continue
		}
		low, reset := a.gauge.Opens(), a.countdown.Opens()
		if halfway := since.Add(deadline.Sub(since) / 2); !deadline.IsZero() && low.After(halfway) {
			low = halfway
		}
		if at = later(at, low); deadline.IsZero() || reset.Before(deadline) {
			at = later(at, reset)
		}
	}
	return at
}

// hasCount reports whether the server says what is left, which replaces the slow start.
func (m *Meter) hasCount() bool {
	return slices.ContainsFunc(m.drawsOn, func(a *allowance) bool {
		return (a.gauge.known || a.countdown.known) && a.doubt.highest > 0 && (a.doubt.last > 0 || !a.doubt.stuck())
	})
}

// Sent records a request, which already counts as in flight.
func (m *Meter) Sent(now time.Time) {
	m.rate.Sent(now)
	if m.shares {
		m.ledger.shared.sent(now, m)
	}
	m.sentAt = now
	if !m.hasCount() {
		m.start.Sent(now, m.load.InFlight())
	}
	for _, a := range m.drawsOn {
		a.gauge.Sent(now)
		a.countdown.Sent(now)
	}
}

// Spent returns the end of the longest pause that the server asked for, which
// may be past, and its cause.
func (m *Meter) Spent() (until time.Time, because string) {
	for _, a := range m.drawsOn {
		if a.until.After(until) {
			until, because = a.until, a.spent
		}
	}
	return until, because
}

// Names returns the names of the quotas that the operation draws on, with their scope.
func (m *Meter) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, a := range m.drawsOn {
			if !yield(a.key) {
				return
			}
		}
	}
}

// drawOn ties the operation to a quota. It returns nil if there are too many.
func (m *Meter) drawOn(name string) *allowance {
	a := m.ledger.allowance(name, m.scope)
	if a != nil && !slices.Contains(m.drawsOn, a) {
		m.drawsOn = append(m.drawsOn, a)
		a.users = append(a.users, m)
	}
	return a
}
