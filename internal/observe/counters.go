package observe

import (
	"math"
	"time"
)

// Counts are running totals. The root's Counts documents the fields.
type Counts struct {
	Requests, Served, Failed              uint64
	Throttled, Shed, Canceled, Superseded uint64
	Sent, Retries, Rejected, Pauses       uint64
	Waited                                time.Duration
	WouldQueue, WouldRetry                uint64
}

// counters are Counts in the form that is quickest to add an event to.
type counters struct {
	of     [kinds]uint64
	waited time.Duration
}

func (c *counters) add(e *Event) {
	c.of[e.Kind]++
	if e.Kind.ends() {
		c.addWait(e.Waited)
	}
}

// addWait stops at the longest Duration, rather than overflow.
func (c *counters) addWait(d time.Duration) { c.waited += min(d, math.MaxInt64-c.waited) }

func (c *counters) counts() Counts {
	n := &c.of
	return Counts{
		Requests: n[Arrived], Served: n[Served], Failed: n[Failed],
		Throttled: n[Throttled], Shed: n[Shed], Canceled: n[Canceled], Superseded: n[Superseded],
		Sent: n[Sent] + n[Resent], Retries: n[Resent], Rejected: n[Rejected], Pauses: n[Paused],
		Waited: c.waited, WouldQueue: n[WouldQueue], WouldRetry: n[WouldRetry],
	}
}
