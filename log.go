package headway

import (
	"fmt"
	"sync/atomic"
	"time"
)

const (
	summaryEvery = 10 * time.Second
	// notableWait is the wait that is worth a line, as in client-go.
	notableWait = time.Second
)

// summary gathers what happened since the last log line. Lines ride on requests,
// so that an idle Pacer needs no timer.
type summary struct {
	due       atomic.Bool // spares most requests the lock
	announced bool

	since, loggedAt time.Time
	counts          Counts
	longestWait     time.Duration
	longestOp       string
}

func (s *summary) note(now time.Time, c *call, event *Counts) {
	if s.since.IsZero() {
		s.since = now
	}
	s.counts.add(event)
	if event.Waited > s.longestWait {
		s.longestWait, s.longestOp = event.Waited, c.op.name
	}
	switch {
	case !s.announced:
		s.due.Store(true)
	case now.Sub(s.loggedAt) < summaryEvery:
	case s.notable():
		s.due.Store(true)
	case now.Sub(s.since) >= summaryEvery:
		s.reset()
	}
}

func (s *summary) notable() bool {
	c := &s.counts
	return s.longestWait >= notableWait || c.Rejected+c.Shed+c.Throttled+c.WouldQueue+c.WouldRetry > 0
}

func (s *summary) reset() {
	s.since, s.counts, s.longestWait, s.longestOp = time.Time{}, Counts{}, 0, ""
}

// logDue writes the lines that are due. The logger is the user's code, so it is
// called outside the lock.
func (p *Pacer) logDue(req *Request) {
	s := &p.summary
	if !s.due.Load() || !s.due.Swap(false) {
		return
	}
	p.mu.Lock()
	now, policy, announce, waiting := time.Now(), p.policy, !s.announced, p.waiting
	summarise := s.notable() && now.Sub(s.loggedAt) >= summaryEvery
	c, period, longest, op := s.counts, brief(now.Sub(s.since)), brief(s.longestWait), s.longestOp
	s.announced = true
	if summarise {
		s.loggedAt = now
		s.reset()
	}
	p.mu.Unlock()

	if announce {
		p.log.V(1).Info("Headway is pacing requests", "host", req.Host, "shadow", req.Shadow,
			"ceiling", describeCeiling(req.Ceiling, policy.ConfigQPS), "maxLimit", policy.MaxLimit, "delayTarget", policy.DelayTarget.String(),
			"maxQueue", policy.MaxQueue, "maxPause", policy.MaxPause.String(), "rules", len(policy.Rules))
	}
	switch {
	case !summarise:
	case c.WouldQueue+c.WouldRetry > 0 || req.Shadow:
		p.log.Info("Headway, in shadow mode, would have held requests back", "period", period.String(), "requests", c.Requests,
			"wouldQueue", c.WouldQueue, "wouldRetry", c.WouldRetry, "rejectedByServer", c.Rejected)
	default:
		p.log.Info("Headway held requests back", "period", period.String(), "sent", c.Sent, "waiting", waiting,
			"longestWait", longest.String(), "longestWaitOperation", op,
			"rejectedByServer", c.Rejected, "retries", c.Retries, "gaveUp", c.Throttled, "shed", c.Shed)
	}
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
