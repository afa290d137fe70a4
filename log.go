package headway

import (
	"fmt"
	"sync/atomic"
	"time"
)

const (
	summaryEvery = 10 * time.Second
	// calmEvery is how often shadow mode says that it has nothing to report.
	// Without that line, "safe" and "not wired in" look alike.
	calmEvery = 5 * time.Minute
	// notableWait is the wait that is worth a line, as in client-go.
	notableWait = time.Second
)

// summary gathers what happened since the last log line. Lines ride on requests,
// so that an idle Pacer needs no timer.
type summary struct {
	due       atomic.Bool // spares most requests the lock
	announced bool
	loggedAt  time.Time
	period

	shadow, shadowSeen, shadowAnnounced bool
	// wouldQueue holds each operation's total at the last line.
	wouldQueue map[string]uint64
}

// A period is what one line sums up.
type period struct {
	since            time.Time
	counts           Counts
	criticalRejected uint64
	longestWait      time.Duration
	longestOp        string
}

func (s *summary) note(now time.Time, c *call, event *Counts) {
	if s.since.IsZero() {
		s.since = now
	}
	s.counts.add(event)
	if c.class == Critical {
		s.criticalRejected += event.Rejected
	}
	if event.Waited > s.longestWait {
		s.longestWait, s.longestOp = event.Waited, c.op.name
	}
	s.shadow, s.shadowSeen = c.req.Shadow, s.shadowSeen || c.req.Shadow
	switch {
	case !s.announced || s.shadowSeen != s.shadowAnnounced || s.ripe(now):
		s.due.Store(true)
	case !s.shadow && !s.notable() && now.Sub(s.since) >= summaryEvery:
		s.period = period{}
	}
}

// ripe reports whether it is time for a line.
func (s *summary) ripe(now time.Time) bool {
	if s.notable() {
		return now.Sub(s.loggedAt) >= summaryEvery
	}
	return s.shadow && !s.since.IsZero() && now.Sub(s.since) >= calmEvery
}

func (p *period) notable() bool {
	c := &p.counts
	return p.longestWait >= notableWait || c.Rejected+c.Shed+c.Throttled+c.WouldQueue+c.WouldRetry > 0
}

// logDue writes the lines that are due. The logger is the user's code, so it is
// called outside the lock.
func (p *Pacer) logDue(req *Request) {
	s := &p.summary
	if !s.due.Load() || !s.due.Swap(false) {
		return
	}
	p.mu.Lock()
	now, policy := time.Now(), p.policy
	announce, announceShadow := !s.announced, s.shadowSeen != s.shadowAnnounced
	s.announced, s.shadowAnnounced = true, s.shadowSeen
	var message string
	var values []any
	if s.ripe(now) {
		message, values = p.summariseLocked(now)
		s.loggedAt, s.period = now, period{}
	}
	p.mu.Unlock()

	if announceShadow {
		p.log.Info("Headway is in shadow mode: it changes nothing and only reports", "host", req.Host)
	}
	if announce {
		p.log.V(1).Info("Headway is pacing requests", "host", req.Host, "shadow", req.Shadow,
			"ceiling", describeCeiling(req.Ceiling, policy.ConfigQPS), "maxLimit", policy.MaxLimit, "delayTarget", policy.DelayTarget.String(),
			"maxQueue", policy.MaxQueue, "maxPause", policy.MaxPause.String(), "rules", len(policy.Rules))
	}
	if message != "" {
		p.log.Info(message, values...)
	}
}

// summariseLocked returns the line for the period, with logr's keys and values.
func (p *Pacer) summariseLocked(now time.Time) (message string, values []any) {
	s, c := &p.summary, &p.summary.counts
	values = []any{"period", brief(now.Sub(s.since)).String()}
	switch {
	case !s.notable():
		return "Headway, in shadow mode, would have held nothing back", append(values, "requests", c.Requests)
	case c.WouldQueue+c.WouldRetry == 0 && !s.shadow:
		return "Headway held requests back", append(values, "sent", c.Sent, "waiting", p.waiting,
			"longestWait", brief(s.longestWait).String(), "longestWaitOperation", s.longestOp,
			"rejectedByServer", c.Rejected, "retries", c.Retries, "gaveUp", c.Throttled, "shed", c.Shed)
	}
	values = append(values, "requests", c.Requests, "wouldQueue", c.WouldQueue, "wouldRetry", c.WouldRetry,
		"rejectedByServer", c.Rejected, "criticalRejected", s.criticalRejected)
	if op := p.mostQueuedLocked(); op != nil {
		values = append(values, "mostQueuedOperation", op.name, "limit", min(op.limit.Seats(), op.lane.seats.Limit))
	}
	return "Headway, in shadow mode, would have held requests back", values
}

// mostQueuedLocked returns the operation whose WouldQueue has grown most since
// it was last called, on the host that used it last, or nil.
func (p *Pacer) mostQueuedLocked() (found *operation) {
	var most *Counts
	var mostGrowth uint64
	for name, counts := range p.tally.operations {
		growth := counts.WouldQueue - p.summary.wouldQueue[name]
		if growth > 0 {
			p.summary.wouldQueue = put(p.summary.wouldQueue, name, counts.WouldQueue)
		}
		if growth > mostGrowth {
			most, mostGrowth = counts, growth
		}
	}
	for _, h := range p.hosts {
		for _, op := range h.ops {
			if op.counts == most && (found == nil || op.usedAt.After(found.usedAt)) {
				found = op
			}
		}
	}
	return found
}

func describeCeiling(c *Ceiling, mode QPSMode) string {
	switch {
	case c == nil:
		return "none"
	case mode == QPSIgnore:
		return "lifted by the policy"
	case c.Wait != nil:
		return "the config's RateLimiter"
	case mode == QPSTotal:
		return fmt.Sprintf("%g/s, burst %d, in total", c.QPS, c.Burst)
	default:
		return fmt.Sprintf("%g/s, burst %d, for each resource", c.QPS, c.Burst)
	}
}
