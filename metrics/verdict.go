package metrics

import (
	"fmt"
	"slices"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/english"
	"github.com/headway/headway/internal/observe"
)

const (
	// recentIntervals is the last minute of the history.
	recentIntervals = 12
	// slowLease is a fifth of leader election's usual 10 s to renew.
	slowLease seconds = 2
	// notableWait is where client-go, too, begins to log.
	notableWait seconds = 1
	// The limit finds the server's capacity by a rejection now and then, so only a
	// share above one in rejectingOneIn is news.
	rejectingOneIn = 20
)

// A verdict is the first thing that a reader should know.
type verdict struct {
	State    string `json:"state"`
	Headline string `json:"headline"`
	Detail   string `json:"detail"`
	heldBy
	// LimitReason says why the limit last moved, in the lane that the verdict is about.
	LimitReason string `json:"limitReason,omitempty"`
}

// lastMinute sums the recent counts, and takes the slowest lease.
func (r *report) lastMinute() (sum interval) {
	for _, i := range r.History[max(len(r.History)-recentIntervals, 0):] {
		sum.Sent += i.Sent
		sum.Rejected += i.Rejected
		sum.SlowestLease = max(sum.SlowestLease, i.SlowestLease)
	}
	return sum
}

// judge names the gravest thing that holds.
func (r *report) judge() verdict {
	recent := r.lastMinute()
	answers := fmt.Sprintf("In the last minute the server rejected %s of %s.", english.Number(recent.Rejected), english.Count(max(recent.Sent, recent.Rejected), "attempt"))
	var oldest waiting
	if len(r.Waiting) > 0 {
		oldest = r.Waiting[0]
	}
	critical := slices.IndexFunc(r.Waiting, func(w waiting) bool { return w.Lane == "critical" && w.LongestWait >= slowLease })
	paused := slices.IndexFunc(r.Waiting, func(w waiting) bool { return w.PausedFor > 0 })
	switch {
	case r.Total.Requests == 0:
		return verdict{State: "unused", Headline: "No request has passed through this Pacer", Detail: "If the program is at work, check that its client was wrapped with this Pacer, as by kube.WithPacer."}
	case recent.SlowestLease >= slowLease:
		v := verdict{State: "critical-slow", Headline: fmt.Sprintf("A request for the leader's lease took %v", recent.SlowestLease), Detail: "Leader election usually gives up after 10 s. " + answers}
		v.Next = "If no critical request waits here, the delay is in the server or the network. A FlowSchema keeps the lease out of the server's bulk queues."
		return v
	case critical >= 0:
		w := r.Waiting[critical]
		return r.about(w, "critical-slow", fmt.Sprintf("A critical request has waited %v", w.LongestWait), fmt.Sprintf("It is to %s. %s", w.Operation, answers))
	case paused >= 0 && !r.Shadow:
		w := r.Waiting[paused]
		return r.about(w, "paused", fmt.Sprintf("Requests to %s are paused for another %v", w.Operation, w.PausedFor), answers)
	case recent.Rejected*rejectingOneIn > recent.Sent:
		return r.about(r.rejectedOperation(), "rejected", "The server is rejecting requests", answers)
	case oldest.LongestWait >= notableWait:
		return r.about(oldest, "queued", fmt.Sprintf("Headway is holding back %s to %s", english.Count(oldest.Requests, "request"), oldest.Operation), answers)
	case r.Shadow:
		return verdict{State: "shadow", Headline: "Shadow mode: Headway only reports", Detail: answers}
	default:
		return verdict{State: "flowing", Headline: "No request has been waiting for as long as a second", Detail: answers}
	}
}

// about returns a verdict with the cause of one operation's waits.
func (r *report) about(w waiting, state, headline, detail string) verdict {
	v := verdict{State: state, Headline: headline, Detail: detail, heldBy: w.heldBy}
	for _, l := range r.Lanes {
		if l.Host == w.Host && l.Name == w.Lane {
			v.LimitReason = l.LimitReason
		}
	}
	return v
}

// rejectedOperation returns the busiest operation that the server turns away. None of its
// requests need be waiting.
func (r *report) rejectedOperation() waiting {
	for _, l := range r.Lanes {
		for _, op := range l.Operations {
			if kind := observe.CauseKind(op.Cause); kind == observe.Rejections || kind == observe.Quota {
				return waiting{Host: l.Host, Lane: l.Name, heldBy: op.heldBy}
			}
		}
	}
	return waiting{}
}

// gain says what pacing would improve. Rejections count since the start, leases over
// the history, and latency as it is now.
func gain(s *headway.Stats) (gain, next string) {
	seen := observe.Seen{Sent: s.Total.Sent, Rejected: s.Total.Rejected, CriticalRejected: s.Classes[headway.Critical].Rejected}
	for _, i := range s.History {
		seen.SlowestLease = max(seen.SlowestLease, i.SlowestLease)
	}
	for _, l := range s.Lanes {
		for _, op := range l.Operations {
			seen.Consider(clean(op.Name, maxLabel), op.Latency, op.Unloaded)
		}
	}
	return seen.Gain()
}
