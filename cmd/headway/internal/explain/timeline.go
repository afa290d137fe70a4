package explain

import (
	"math"
	"slices"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain/logs"
	"github.com/headway/headway/cmd/headway/internal/explain/message"
)

// timelineSteps is how finely a timeline divides the time that the events span.
const timelineSteps = 120

// A Timeline places the events that have a time.
type Timeline struct {
	// Start is by the log's own clock. Its year means nothing unless HasYear is set.
	Start   Clock   `json:"start"`
	HasYear bool    `json:"hasYear"`
	Seconds float64 `json:"seconds"`
	// Points leaves out the steps in which nothing happened.
	Points []Point `json:"points"`
	// Load is what a server's log shows of its requests, and Busiest the name of its first sender.
	Load    []LoadStep `json:"load,omitempty"`
	Busiest string     `json:"-"`
}

// A LoadStep counts the requests that a server received in some seconds.
type LoadStep struct {
	Offset   float64 `json:"offset"`
	Seconds  float64 `json:"seconds"`
	Requests int     `json:"requests"`
	// Busiest is how many of them the first of [Audit.Senders] sent.
	Busiest int `json:"busiest"`
}

// A Clock is a time as a log wrote it.
type Clock struct {
	time.Time
	// HasZone is set if the log gave the time's offset from UTC.
	HasZone bool
}

// MarshalJSON writes RFC 3339, with its "-00:00" for an offset that isn't known.
func (c Clock) MarshalJSON() ([]byte, error) {
	if c.HasZone {
		return c.Time.MarshalJSON()
	}
	return []byte(c.Format(`"2006-01-02T15:04:05.999999999-00:00"`)), nil
}

// inZone labels a time with its zone, if that is known.
func inZone(at logs.Time, zone logs.Zone) Clock {
	if !zone.Known {
		return Clock{Time: at.Std()}
	}
	return Clock{at.Std().Add(-time.Duration(zone.Seconds) * time.Second).In(time.FixedZone("", zone.Seconds)), true}
}

// commonZone returns the zone that the events agree on, or an unknown one.
func commonZone(events group) logs.Zone {
	zoned := events.where(func(c *cell) bool { return c.zone.Known })
	if len(zoned) == 0 || slices.ContainsFunc(zoned, func(c *cell) bool { return c.zone != zoned[0].zone }) {
		return logs.Zone{}
	}
	return zoned[0].zone
}

// A Point sums up one step of a timeline.
type Point struct {
	// Offset is in seconds from the start.
	Offset         float64 `json:"offset"`
	Waits          int     `json:"waits,omitempty"`
	MaxWaitSeconds float64 `json:"maxWaitSeconds,omitempty"`
	LimiterErrors  int     `json:"limiterErrors,omitempty"`
	Rejections     int     `json:"rejections,omitempty"`
	Timeouts       int     `json:"timeouts,omitempty"`
	LeaseFailures  int     `json:"leaseFailures,omitempty"`
	LeasesAcquired int     `json:"leasesAcquired,omitempty"`
	LeasesLost     int     `json:"leasesLost,omitempty"`
}

// newTimeline returns nil if nothing of note has a time. date gives a year to times without one.
func newTimeline(all, losses group, audit *auditSummary, date logs.Time) *Timeline {
	trouble := sorted(losses, all.where(func(c *cell) bool {
		return isWait(c) || isRejection(c.kind) || isLimiterError(c.kind) || isLeaseFailure(c.kind) || c.kind == message.TimedOut
	})).where(func(c *cell) bool { return c.at != 0 })
	var shown group
	var from, to logs.Time = 0, math.MaxInt64
	zone := audit.zone
	if len(trouble) > 0 {
		// A lease acquired days earlier, or a day of calm, would squeeze all else into one step.
		start, end := span(trouble)
		margin := max(end-start, logs.Time(time.Minute))
		shown = sorted(trouble, all.of(message.LeaseAcquired).where(func(c *cell) bool {
			return c.at >= start-margin && c.at <= end+margin
		}))
		const loadMargins = 5
		from, to, zone = start-loadMargins*margin, end+loadMargins*margin, commonZone(shown)
	}
	loads := audit.loadBetween(from, to, date)
	if len(shown)+len(loads) == 0 {
		return nil
	}
	ends := slices.Clone(shown)
	for _, l := range loads {
		ends = append(ends, &cell{at: l.start}, &cell{at: l.start + logs.Time(l.Seconds)*second})
	}
	start, end := span(ends)

	step := max((end-start)/timelineSteps, logs.Time(time.Millisecond))
	points := make([]Point, (end-start)/step+1)
	for _, c := range shown {
		points[(c.at-start)/step].add(c)
	}
	t := &Timeline{Start: inZone(start, zone), HasYear: start.HasYear(), Seconds: time.Duration(end - start).Seconds()}
	for i, p := range points {
		if p != (Point{}) {
			p.Offset = (time.Duration(step) * time.Duration(i)).Seconds()
			t.Points = append(t.Points, p)
		}
	}
	for _, l := range loads {
		l.Offset = time.Duration(l.start - start).Seconds()
		t.Load = append(t.Load, l.LoadStep)
	}
	if len(loads) > 0 && len(audit.Senders) > 0 {
		t.Busiest = audit.Senders[0].User
	}
	return t
}

type datedLoad struct {
	LoadStep
	start logs.Time
}

// loadBetween returns the server's load, in no more steps than a timeline has.
func (a *auditSummary) loadBetween(from, to, date logs.Time) []datedLoad {
	if a.Audit == nil {
		return nil
	}
	at := func(start uint32) logs.Time { return (logs.Time(start) * second).Near(date) }
	whole := history{shift: a.requests.shift, steps: slices.DeleteFunc(slices.Clone(a.requests.steps), func(s step) bool {
		return at(s.start+a.requests.width()) <= from || at(s.start) > to
	})}
	if len(whole.steps) == 0 {
		return nil
	}
	for (whole.steps[len(whole.steps)-1].start-whole.steps[0].start)/whole.width() > timelineSteps {
		whole.widen()
	}
	loads := make([]datedLoad, len(whole.steps))
	for i, s := range whole.steps {
		p := period{s.start, s.start + whole.width()}
		loads[i] = datedLoad{LoadStep{Seconds: p.seconds(), Requests: a.requests.in(p)}, at(s.start)}
		if a.busiest != nil {
			loads[i].Busiest = a.busiest.requests(p)
		}
	}
	return loads
}

func span(g group) (start, end logs.Time) {
	times := make([]logs.Time, len(g))
	for i, c := range g {
		times[i] = c.at
	}
	return slices.Min(times), slices.Max(times)
}

func (p *Point) add(c *cell) {
	if isWait(c) {
		p.Waits += c.count
		p.MaxWaitSeconds = max(p.MaxWaitSeconds, c.delay.Seconds())
	}
	if isLimiterError(c.kind) {
		p.LimiterErrors += c.count
	}
	if isRejection(c.kind) {
		p.Rejections += c.count
	}
	if c.kind == message.TimedOut {
		p.Timeouts += c.count
	}
	if isLeaseFailure(c.kind) {
		p.LeaseFailures += c.count
	}
	if c.kind == message.LeaseAcquired {
		p.LeasesAcquired += c.count
	}
	if c.kind == message.LeaseLost {
		p.LeasesLost++
	}
}
