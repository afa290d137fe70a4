package explain

import (
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain/logs"
	"github.com/headway/headway/cmd/headway/internal/explain/message"
)

const (
	// maxLeases bounds the Leases whose rejections are remembered.
	maxLeases = 256
	// longQueue is a wait in the server that takes much of a renewal's deadline.
	longQueue = 2 * time.Second
	// theServer stands for the writer of an audit or access log.
	theServer = -1
)

// witnesses remembers, for each Lease, the calls that the server rejected or
// kept waiting. They explain a loss in another log: client-go retries a 429
// without a word, so the program's own log shows only that time ran out.
type witnesses struct {
	series
	ids map[string]int
}

// add takes a call of the kind [message.Rejected] or [message.LeaseTimeout].
func (w *witnesses) add(c cell, writer int) {
	id, ok := w.ids[c.lease]
	if !ok {
		if len(w.ids) == maxLeases {
			return
		}
		id = len(w.ids)
		w.ids[own(c.lease)] = id
	}
	c.source, c.writer, c.lease = id, writer, own(c.lease)
	w.series.add(&c)
}

// witnessesOf returns what other logs show of the renewal that ended in e.loss.
func (d *diagnosis) witnessesOf(e *episode) group {
	start := e.loss
	if len(e.failures) > 0 {
		start = e.failures[0]
	}
	return d.witnesses.where(func(c *cell) bool {
		return c.writer != e.loss.source && message.SameLease(c.lease, e.lease) && overlaps(c, start, e.loss, renewGap, time.Second)
	})
}

// proxyRejections returns the summaries in other logs, such as the proxy's, that
// count rejections around e.loss. A summary names no Lease, and comes up to ten
// seconds after what it counts.
func (d *diagnosis) proxyRejections(e *episode) group {
	return d.all.of(message.HeldAfter429).where(func(c *cell) bool { return overlaps(c, e.loss, e.loss, renewGap, renewGap) })
}

// overlaps reports whether c, from another log, lies between before ahead of
// start and after past end. Where both logs give a zone, it allows for that.
func overlaps(c, start, end *cell, before, after time.Duration) bool {
	if c.first.time == 0 || end.last.time == 0 {
		return false
	}
	var shift logs.Time
	if c.zone.Known && end.zone.Known {
		shift = logs.Time(end.zone.Seconds-c.zone.Seconds) * logs.Time(time.Second)
	}
	return c.last.time+shift >= start.first.time-logs.Time(before) && c.first.time+shift <= end.last.time+logs.Time(after)
}
