package meter

import (
	"iter"
	"slices"
	"time"
)

// A Load counts one operation's requests in flight.
type Load interface{ InFlight() int }

// A Meter paces one operation by the quotas that it draws on.
type Meter struct {
	ledger           *Ledger
	operation, scope string
	load             Load
	drawsOn          []*allowance
	rate             *Rate // for a quota that the server gives no count of
	start            SlowStart
	servedAt         time.Time
}

// Meter returns a Meter for an operation of the Ledger's host. Meters share a
// quota only within a scope. It must not be copied once it has learned from an answer.
func (l *Ledger) Meter(operation, scope string, load Load, start SlowStart) Meter {
	return Meter{ledger: l, operation: scoped(operation, scope), scope: scope, load: load, rate: new(Rate), start: start}
}

// ShareRate makes the operation learn one rate with the host's others that do.
func (m *Meter) ShareRate() { m.rate = &m.ledger.rate }

func scoped(name, scope string) string {
	if scope == "" {
		return name
	}
	return name + " in " + scope
}

// ServedAt returns when the server last took a request, or zero.
func (m *Meter) ServedAt() time.Time { return m.servedAt }

// Operation returns the operation's name, with its scope.
func (m *Meter) Operation() string { return m.operation }

// Opens returns when the next request may be sent, which may be past. That
// request arrived at since, and its deadline may be zero.
//
// A count is only a warning, and the server might well serve the request. So a
// count never holds a request to its deadline: only rejections do.
func (m *Meter) Opens(since, deadline time.Time) time.Time {
	at := m.rate.Opens()
	if !m.hasCount() {
		at = later(at, m.start.Opens(m.load.InFlight()))
	}
	for _, a := range m.drawsOn {
		at = later(at, a.until)
		if a.doubt.stuck() {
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
