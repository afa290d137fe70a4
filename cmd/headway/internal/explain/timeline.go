package explain

import (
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

// clock labels start with a zone if the events agree on one.
func clock(start logs.Time, events group) Clock {
	zoned := events.where(func(c *cell) bool { return c.zone.Known })
	if len(zoned) == 0 || slices.ContainsFunc(zoned, func(c *cell) bool { return c.zone != zoned[0].zone }) {
		return Clock{Time: start.Std()}
	}
	offset := zoned[0].zone.Seconds
	return Clock{start.Std().Add(-time.Duration(offset) * time.Second).In(time.FixedZone("", offset)), true}
}

// A Point sums up one step of a timeline.
type Point struct {
	// Offset is in seconds from the start.
	Offset         float64 `json:"offset"`
	Waits          int     `json:"waits,omitempty"`
	MaxWaitSeconds float64 `json:"maxWaitSeconds,omitempty"`
	LimiterErrors  int     `json:"limiterErrors,omitempty"`
	Rejections     int     `json:"rejections,omitempty"`
	LeaseFailures  int     `json:"leaseFailures,omitempty"`
	LeasesAcquired int     `json:"leasesAcquired,omitempty"`
	LeasesLost     int     `json:"leasesLost,omitempty"`
}

// newTimeline returns nil if nothing of note has a time.
func newTimeline(all, losses group) *Timeline {
	trouble := sorted(losses, all.where(func(c *cell) bool {
		return isWait(c) || isRejection(c.kind) || isLimiterError(c.kind) || isLeaseFailure(c.kind)
	})).where(func(c *cell) bool { return c.at != 0 })
	if len(trouble) == 0 {
		return nil
	}
	start, end := span(trouble)
	// A lease acquired days earlier would squeeze all else into one step.
	margin := max(end-start, logs.Time(time.Minute))
	shown := sorted(trouble, all.of(message.LeaseAcquired).where(func(c *cell) bool {
		return c.at >= start-margin && c.at <= end+margin
	}))
	start, end = span(shown)

	step := max((end-start)/timelineSteps, logs.Time(time.Millisecond))
	points := make([]Point, (end-start)/step+1)
	for _, c := range shown {
		points[(c.at-start)/step].add(c)
	}
	t := &Timeline{Start: clock(start, shown), HasYear: start.HasYear(), Seconds: time.Duration(end - start).Seconds()}
	for i, p := range points {
		if p != (Point{}) {
			p.Offset = (time.Duration(step) * time.Duration(i)).Seconds()
			t.Points = append(t.Points, p)
		}
	}
	return t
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
