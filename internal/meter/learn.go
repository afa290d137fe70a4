package meter

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/retry"
)

const (
	// contestFor is how long a quota counts as contested before a pause is tried again.
	// A longer pause is always kept.
	contestFor = 30 * time.Second
	// relapse is how soon after a pause a rejection shows that the pause was in vain.
	relapse = 2 * time.Second
	// shortPause is the longest that a probe sends through.
	shortPause = 5 * time.Second
	// barrenGap is how long a run of rejections outlives the last one and its pause.
	barrenGap = 2 * time.Minute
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
			a.gauge.Yields = m.Yields
			a.read(now, sent, rejected, report)
			if a.contestedAt(now) || a.doubt.stuck() {
				a.gauge.Ignored()
			} else if a.gauge.Drained() {
				a.contestedUntil = now.Add(contestFor)
			}
			empty = empty || report.Remaining < max(report.Charge, 1)
		}
		if until := now.Add(min(report.Until.Sub(now), retry.MaxAfter)); report.Until.After(now) && until.After(a.until) && !m.skips(now, sent, a, report) {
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

// skips reports whether the pause that a rejection asks for holds only its own call.
func (m *Meter) skips(now, sent time.Time, a *allowance, report Report) bool {
	// A probe has to keep sending to learn what gets through.
	probes := !report.Metered && report.Until.Sub(now) <= shortPause && m.rate.pushes()
	return a.contested(now, sent, report) || probes
}

// contested reports whether a neighbour makes pauses useless. A bucket fills during a
// pause. If it is empty again at once, a neighbour took what we left, and more
// pauses would only give it our share. Each rejected call still waits as it was asked to.
func (a *allowance) contested(now, sent time.Time, report Report) bool {
	if !report.Resets.IsZero() || report.Window > 0 || report.Until.Sub(now) > contestFor || now.Sub(a.servedAt) > contestFor {
		return false
	}
	// Without a count we may have emptied it ourselves, unless nothing was served.
	if since := sent.Sub(a.until); since >= 0 && since < relapse && !a.contestedAt(now) && (report.Metered || a.servedAt.Before(a.until)) {
		a.contestedUntil = now.Add(contestFor)
	}
	return a.contestedAt(now)
}

func (a *allowance) contestedAt(now time.Time) bool { return now.Before(a.contestedUntil) }

// Bunched reports whether a contest has only just begun. The calls that it let go are
// then rejected together, and would come back together to find one token between them.
func (m *Meter) Bunched(now time.Time) bool {
	return slices.ContainsFunc(m.drawsOn, func(a *allowance) bool { return a.contestedUntil.Sub(now) > contestFor-relapse/2 })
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
	m.barrenFrom = time.Time{}
	// A server may send a count only when it is low, so one that it no longer
	// sends must stop slowing us.
	for _, a := range m.drawsOn {
		a.servedAt = now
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
	if m.shares {
		m.ledger.shared.served(now, sent, m)
	}
}

// Rejected follows Read for a rejection that no count explains, and lowers a rate.
// pausedUntil is the end of any pause on the operation.
func (m *Meter) Rejected(now, sent, pausedUntil time.Time) {
	rate := &m.rate
	if m.shares {
		rate = m.ledger.shared.blame(now, m)
	}
	rate.Yields = m.Yields
	rate.Rejected(now, sent)
	rate.Paused(now, pausedUntil)
}

// Barren notes a rejection of any kind. It returns for how long every answer has been
// one, and when to try again.
func (m *Meter) Barren(now, pausedUntil time.Time) (barren time.Duration, retryAt time.Time) {
	if m.barrenFrom.IsZero() || now.Sub(m.rejectedAt) > barrenGap {
		m.barrenFrom = now
	}
	m.rejectedAt = later(now, pausedUntil)
	return now.Sub(m.barrenFrom), later(m.rejectedAt, m.rateOpens())
}
