package observe

import (
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/english"
)

const (
	summaryEvery = 10 * time.Second
	// calmEvery is how often shadow mode says that it has nothing to report.
	// Without that line, "safe" and "not wired in" look alike.
	calmEvery = 5 * time.Minute
	// notableWait is the wait that is worth a line, as in client-go.
	notableWait = time.Second
)

// A summary gathers what happened since the last log line, and says when the next
// is due. Lines are written by requests, so that an idle Pacer needs no timer.
type summary struct {
	period   period
	loggedAt time.Time
	shadow   bool // of the latest event

	announced, shadowSeen, shadowAnnounced bool
}

// A period is what one log line sums up.
type period struct {
	since            time.Time
	counters         counters
	criticalRejected uint64
	slowestLease     time.Duration
	longestWait      time.Duration
	longestOperation string
	// cause is what held a request for longest, and held is for how long.
	cause   Cause
	held    time.Duration
	limiter StockLimiter
}

// notable reports whether anything was held back or rejected, or would have been.
func (p *period) notable() bool {
	n := &p.counters.of
	return p.longestWait >= notableWait || p.limiter.BusyFor > 0 || n[Rejected]+n[Shed]+n[Throttled]+n[WouldQueue]+n[WouldRetry] > 0
}

// note records an event, and reports whether a line is due. Only
// the end of a call makes a summary due, since that is when it can be written.
func (s *summary) note(e *Event) (due bool) {
	p, now := &s.period, e.At
	s.shadow = e.Shadow
	if p.since.IsZero() {
		p.since = now
	} else if e.Kind == Arrived && !s.shadow && now.Sub(p.since) >= summaryEvery && !p.notable() {
		// The next line shouldn't count a long quiet time before it.
		*p = period{since: now, cause: p.cause}
	}
	p.counters.add(e)
	if e.Kind == Rejected && e.Class == admit.Critical {
		p.criticalRejected++
	}
	if e.endsALease() {
		p.slowestLease = max(p.slowestLease, e.Took)
	}
	if e.Kind.ends() && e.Waited > p.longestWait {
		p.longestWait, p.longestOperation = e.Waited, e.Operation.name
	}
	if e.Cause.Kind != "" {
		s.blame(e)
	}
	s.shadowSeen = s.shadowSeen || e.Shadow
	return !s.announced || s.shadowSeen != s.shadowAnnounced || e.Kind.ends() && s.due(now)
}

// announce reports which of the lines that are written once are due: the settings,
// and the news that shadow mode is in use.
func (s *summary) announce() (settings, shadow bool) {
	settings, shadow = !s.announced, s.shadowSeen != s.shadowAnnounced
	s.announced, s.shadowAnnounced = true, s.shadowSeen
	return settings, shadow
}

// blame keeps the cause of the longest wait, for the line to name. A rejection or a
// refusal counts for as much as a wait that is just worth a line.
func (s *summary) blame(e *Event) {
	held := notableWait
	if e.Kind == Held || e.Kind == WouldQueue {
		held = e.Waited
	}
	if held > s.period.held || s.period.held == 0 {
		s.period.held, s.period.cause = max(held, 1), e.Cause
	}
}

func (s *summary) due(now time.Time) bool {
	if s.period.notable() {
		return now.Sub(s.loggedAt) >= summaryEvery
	}
	return s.shadow && !s.period.since.IsZero() && now.Sub(s.period.since) >= calmEvery
}

// A Present is what a line says about the moment at which it is written.
type Present struct {
	Waiting int
	// Seen has the operation that has slowed down most.
	Seen Seen
	// Limits has the limit of each operation in use.
	Limits map[*Operation]int
}

// take returns the line that is due, with logr's keys and values, and starts the next
// period. mostQueued is the operation that would have queued most often, or nil.
func (s *summary) take(now time.Time, at Present, mostQueued *Operation) (message string, values []any) {
	p, n := s.period, s.period.counters.counts()
	// The cause stays until there is a new one: a call that is in flight now may have waited for it.
	s.period, s.loggedAt = period{cause: p.cause}, now
	values = []any{"period", english.Brief(now.Sub(p.since)).String()}
	if !s.shadow && n.WouldQueue+n.WouldRetry == 0 {
		values = append(values, "sent", n.Sent, "waiting", at.Waiting,
			"longestWait", english.Brief(p.longestWait).String(), "longestWaitOperation", p.longestOperation,
			"rejectedByServer", n.Rejected, "retries", n.Retries, "gaveUp", n.Throttled, "shed", n.Shed)
		if c := &p.cause; c.Kind != "" {
			values = append(values, "cause", string(c.Kind), "heldBy", c.What(), "heldOperation", c.Operation,
				"limit", c.Limit, "limitReason", c.LimitReason, "next", c.Next())
		}
		return "Headway held requests back", values
	}

	seen := at.Seen
	seen.Sent, seen.Rejected, seen.CriticalRejected, seen.SlowestLease = n.Sent, n.Rejected, p.criticalRejected, p.slowestLease
	seen.Limiter = p.limiter
	gain, next := seen.Gain()
	values = append(values, "gain", gain, "next", next, "requests", n.Requests)
	if !p.notable() {
		return "Headway, in shadow mode, would have held nothing back", values
	}
	values = append(values, "wouldQueue", n.WouldQueue, "wouldRetry", n.WouldRetry, "rejectedByServer", n.Rejected, "criticalRejected", p.criticalRejected)
	if mostQueued != nil {
		values = append(values, "mostQueuedOperation", mostQueued.name, "limit", at.Limits[mostQueued])
	}
	if c := &p.cause; c.Kind != "" {
		values = append(values, "cause", string(c.Kind), "heldBy", c.What(), "limitReason", c.LimitReason)
	}
	return "Headway, in shadow mode, would have held requests back", values
}
