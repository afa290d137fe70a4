package meter

import "time"

const (
	// together is how close the rejections of two operations must be to suggest one bucket.
	together = 10 * time.Second
	// othersNeeded is how many requests of other operations must be served, among the
	// rejections of one alone, to show that the bucket is that operation's own.
	othersNeeded = 8
	// memberFor is how long an idle operation stays under its host's rate.
	memberFor = time.Minute
)

// A hostRate is for a server whose operations draw on one bucket, and perhaps each on
// its own too. A rejection doesn't say which was empty, so it goes by who else is rejected.
//
// Its rate holds only its members, the operations that were rejected along with
// another. So the small bucket of one operation slows no other.
type hostRate struct {
	rate Rate
	// latest is the operation that was rejected last, and previous the one before it.
	latest, previous *Meter
	othersServed     int // since latest's rejections began
}

// blame returns the rate that should learn from a rejection of m.
func (h *hostRate) blame(now time.Time, m *Meter) *Rate {
	if h.latest != m {
		h.latest, h.previous, h.othersServed = m, h.latest, 0
	}
	limiting := h.rate.PerSecond(now) > 0
	switch {
	case h.othersServed >= othersNeeded:
		if limiting && m.rate.PerSecond(now) == 0 && m.rate.score >= suspicious-1 {
			// What it has learned may be this operation's limit. It may also be chance that
			// no other was rejected, and dropping the rate would then release a burst.
			h.rate.reprobe(now)
		}
		return &m.rate
	case !limiting && (h.previous == nil || now.Sub(h.previous.rejectedAt) > together):
		return &m.rate
	}
	m.member, h.previous.member = true, true
	return &h.rate
}

func (h *hostRate) sent(now time.Time, m *Meter) {
	if now.Sub(m.sentAt) > memberFor || h.rate.PerSecond(now) == 0 && now.Sub(m.rejectedAt) > together {
		m.member = false
	}
	if m.member {
		h.rate.Sent(now)
	}
}

func (h *hostRate) served(now, sent time.Time, m *Meter) {
	if m != h.latest {
		h.othersServed++
	}
	if m.member {
		h.rate.Served(now, sent)
	}
}
