package meter

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/retry"
)

// A Report is what an answer says about one quota. The root's Quota documents the fields.
type Report struct {
	Name                     string
	Until                    time.Time
	Metered                  bool
	Remaining, Limit, Charge int
	Window                   time.Duration
	Resets                   time.Time
}

// A Pause is one that an answer began or made longer.
type Pause struct {
	// Name is the quota's, and Operations are those known to draw on it.
	Name       string
	Operations []string
	Until      time.Time
	// Began is false if the quota was paused already.
	Began bool
}

// Read learns from the reports in an answer to a request that was sent at sent,
// and still counts as in flight. It returns the pauses that follow, and whether
// a count shows a quota to be empty, which would explain a rejection.
func (m *Meter) Read(now, sent time.Time, rejected bool, reports []Report) (pauses []Pause, empty bool) {
	for _, report := range reports {
		a := m.drawOn(report.Name)
		if a == nil {
			continue
		}
		if report.Metered {
			a.read(now, sent, rejected, report)
			empty = empty || report.Remaining < max(report.Charge, 1)
		}
		if until := now.Add(min(report.Until.Sub(now), retry.MaxAfter)); report.Until.After(now) && until.After(a.until) {
			pauses = append(pauses, a.pause(now, until))
			m.ledger.pausedUntil = later(m.ledger.pausedUntil, until)
		}
	}
	return pauses, empty
}

func (a *allowance) read(now, sent time.Time, rejected bool, report Report) {
	inFlight := 0
	for _, user := range a.users {
		inFlight += user.load.InFlight()
	}
	r := Reading{
		Sent: sent, Answered: now, Rejected: rejected, InFlight: max(inFlight-1, 0),
		Remaining: max(report.Remaining, 0), Limit: report.Limit, Charge: report.Charge,
		Window: min(max(report.Window, 0), retry.MaxAfter), Resets: report.Resets,
	}
	a.doubt.read(r)
	if r.Resets.IsZero() {
		a.countdown.Forget()
		a.gauge.Read(r)
	} else {
		a.gauge.Forget()
		a.countdown.Read(r)
	}
}

func (a *allowance) pause(now, until time.Time) Pause {
	p := Pause{Name: a.key, Until: until, Began: !a.until.After(now)}
	for _, user := range a.users {
		p.Operations = append(p.Operations, user.operation)
		user.start.Restart()
	}
	a.until = until
	a.gauge.Returns(until)
	return p
}

// Served follows Read for a request that the server took. counted says that the
// server limits requests per second.
func (m *Meter) Served(now, sent time.Time, reports []Report, counted bool) {
	m.servedAt = now
	// A server may send a count only when it is low, so one that it no longer
	// sends must stop slowing us.
	for _, a := range m.drawsOn {
		if !slices.ContainsFunc(reports, func(r Report) bool { return r.Metered && r.Name == a.name }) {
			a.gauge.Forget()
			a.countdown.Forget()
		}
	}
	if !m.hasCount() {
		m.start.Served(m.load.InFlight())
	}
	if counted {
		m.rate.Served(now, sent)
	}
}

// Rejected follows Read for a rejection that no count explains, and lowers the
// operation's rate. pausedUntil is the end of any pause on the operation. It
// returns for how long every answer has been a rejection, and when to try again.
func (m *Meter) Rejected(now, sent, pausedUntil time.Time) (barren time.Duration, retryAt time.Time) {
	barren = m.rate.Rejected(now, sent)
	m.rate.Paused(pausedUntil.Sub(now))
	return barren, later(pausedUntil, later(m.rate.Opens(), now))
}
