package observe

import (
	"time"

	"github.com/headway/headway/internal/english"
	"github.com/headway/headway/internal/limit"
)

const (
	// TraceLevel is the verbosity at which each change of a limit's state is logged.
	TraceLevel = 4
	// maxPending bounds the lines that wait for a call to end.
	maxPending = 64
)

// A Line is one for the log, with logr's verbosity, keys and values.
type Line struct {
	Level   int
	Message string
	Values  []any
}

// A log holds the lines that don't wait for a summary.
type log struct {
	pending     []Line
	leaseWarned time.Time
}

func (l *log) add(line Line) {
	if len(l.pending) < maxPending {
		l.pending = append(l.pending, line)
	}
}

// SettingsChanged makes the line with the settings due again.
func (o *Observers) SettingsChanged() { o.summary.announced = false }

// NoteChange logs a change in the state of a host's limit.
func (o *Observers) NoteChange(host string, c limit.Change) {
	o.log.add(Line{TraceLevel, "Headway's limit changed state", []any{"host", host, "part", c.Part, "from", string(c.From), "to", string(c.To), "seats", c.Seats}})
}

// NoteStockLimiter records that the client's own limiter is holding requests back. A
// lease that is at risk is logged at once, since the program may be gone by the next summary.
func (o *Observers) NoteStockLimiter(now time.Time, l StockLimiter) {
	if l.BusyFor > o.summary.period.limiter.BusyFor {
		o.summary.period.limiter = l
	}
	if l.LeaseGap == 0 || now.Sub(o.log.leaseWarned) < summaryEvery {
		return
	}
	o.log.leaseWarned = now
	o.log.add(Line{0, "Headway, in shadow mode, sees that the lease is at risk: its renewal is overdue while the client's own limiter is used up", []any{
		"sinceRenewal", english.Brief(l.LeaseGap).String(), "limiter", l.Name, "busyFor", english.Brief(l.BusyFor).String(),
		"next", "Switch pacing on (HEADWAY=on), so that renewals don't wait behind other requests.",
	}})
}

// Pending takes the lines that don't wait for a summary.
func (o *Observers) Pending() (lines []Line) {
	lines, o.log.pending = o.log.pending, nil
	return lines
}

// Lines returns the lines that are due. settings gives the values of the line that
// describes the policy, and present those of a summary. Each is called only if needed.
func (o *Observers) Lines(now time.Time, host string, settings func() []any, present func() Present) []Line {
	var lines []Line
	newSettings, newShadow := o.summary.announce()
	if newShadow {
		lines = append(lines, Line{0, "Headway is in shadow mode: it changes nothing and only reports", []any{"host", host}})
	}
	if newSettings {
		lines = append(lines, Line{1, "Headway is pacing requests", append([]any{"host", host}, settings()...)})
	}
	lines = append(lines, o.Pending()...)
	if o.summary.due(now) {
		message, values := o.summary.take(now, present(), o.mostQueued())
		lines = append(lines, Line{0, message, values})
	}
	return lines
}
