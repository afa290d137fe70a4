package explain

import (
	"fmt"

	"github.com/headway/headway/cmd/headway/internal/explain/message"
	"github.com/headway/headway/internal/english"
)

// pacing diagnoses Headway's own log. Summaries that count rejections belong to
// the finding about the server.
func (d *diagnosis) pacing() {
	if limited := d.all.of(message.SelfLimited); len(limited) > 0 && len(d.waits()) == 0 {
		d.findings = append(d.findings, finding{cells: limited, rank: rankDelay, Finding: Finding{
			Cause: ClientThrottle, Impact: Delay, Thin: true, Title: "A client behind the proxy seems to throttle itself",
			Explanation: "Its requests reach the proxy at an even pace, as a client's own rate limiter sends them. Only the client's log can confirm that.",
			Evidence:    d.cite(exhibit{limited.first(), "the proxy notices the pace"}),
			Fixes:       []Fix{fix("Raise that client's QPS setting, often the flags `--kube-api-qps` and `--kube-api-burst`.")},
		}})
	}
	held, failed := d.all.of(message.Held), d.all.of(message.HeldTooLong)
	if len(held)+len(failed) == 0 {
		return
	}
	f := finding{cells: sorted(held, failed), rank: rankDelay, Finding: Finding{
		Cause: ClientThrottle, Impact: Delay, Title: "Requests wait in Headway's queue", Fixes: pacingFixes(),
	}}
	var exhibits []exhibit
	if len(held) > 0 {
		f.Explanation = fmt.Sprintf("Headway reports on %s that it held requests back", english.Count(held.count(), "line"))
		if held.maxDelay() > 0 {
			f.Explanation += ", with waits " + upTo(held.maxDelay())
			exhibits = append(exhibits, longestWait(held))
		}
		f.Explanation += ". These lines count no rejection by the server. Without one, Headway keeps to a configured rate, " +
			"or to the load at which the server still answers quickly. "
		exhibits = append(exhibits, exhibit{held.first(), "the first report"}, exhibit{held.last(), "the latest"})
	}
	gaveUp := held.where(func(c *cell) bool { return c.detail == message.GaveUp })
	switch {
	case len(failed) > 0:
		f.Cause, f.Impact, f.rank, f.Title = DeadlineInLimiter, Failure, rankFailure, "Requests run out of time in Headway's queue"
		f.Explanation += fmt.Sprintf("The log shows %s that failed before Headway had sent it.", english.Count(failed.count(), "call"))
		exhibits = append(exhibits, exhibit{failed.first(), "a call fails in the queue, and its error says what it waited for"})
	case len(gaveUp) > 0:
		f.Impact = Failure
		f.Explanation += "It gave up on some calls, or shed them from a full queue."
		exhibits = append(exhibits, exhibit{gaveUp.first(), "calls fail"})
	case held.maxDelay() > 0 && held.maxDelay() < harmfulWait:
		f.rank, f.Impact = rankHarmless, Harmless
		f.Explanation += "Waits this short need no change."
	default:
		f.Explanation += "Lease renewals don't wait in that queue."
	}
	f.Evidence = d.cite(exhibits...)
	d.findings = append(d.findings, f)
}
