package explain

import (
	"fmt"
	"slices"

	"github.com/headway/headway/cmd/headway/internal/explain/message"
	"github.com/headway/headway/cmd/headway/internal/mask"
	"github.com/headway/headway/internal/english"
)

func (d *diagnosis) rejections() {
	kinds := []message.Kind{message.Rejected, message.Retried, message.LeaseRejected, message.HeldAfter429}
	// A 429 that names no request may be a blocked eviction, and a retry that gives no
	// status may follow a fault. They count here only if the log has neither.
	if len(d.all.of(message.EvictionBlocked)) == 0 {
		kinds = append(kinds, message.RejectedUnclear, message.RejectedUnnamed)
		if len(d.all.of(message.Fault, message.LeaseFault)) == 0 {
			kinds = append(kinds, message.RetriedUnclear)
		}
	}
	all := d.all.of(kinds...)
	if len(all)+len(d.lostTo429) == 0 {
		return
	}
	failed := sorted(all.of(message.Rejected, message.RejectedUnnamed, message.LeaseRejected), all.where(func(c *cell) bool { return c.detail == message.GaveUp }))
	f := finding{cells: all, rank: rankFailure, Finding: Finding{Cause: Server429, Impact: Failure}}
	d.describeRejections(&f.Finding, all)
	exhibits := []exhibit{{all.first(), "the first rejection"}, {failed.first(), "a call fails with it"}}
	switch {
	case len(d.lostTo429) > 0:
		var e episode
		e, f.cells = clearest(d.lostTo429)
		f.rank, f.Thin, f.Title = rankLeaseLost, e.thin, "The apiserver's 429s cost the program its lease"
		why := "the server is rejecting requests as the lease falls due"
		switch {
		case e.witnessed && e.culprit[0].kind == message.LeaseTimeout:
			f.Title, why = "The renewal waited in the apiserver's queue until the lease was lost", "the server keeps the lease call waiting"
			f.Explanation = "The server's log shows calls for the Lease " + mask.Text(own(e.lease)) + " waiting for a seat in their priority level. The program saw only a timeout."
		case e.witnessed:
			why = "the server rejects a call for this Lease"
			f.Explanation += " Calls for the Lease " + mask.Text(own(e.lease)) + " were rejected in the seconds before it was lost. The program " +
				"retried them until its deadline, so its own log shows only that time ran out, even where it names the rate limiter."
		case e.thin:
			f.Title = "The lease was lost while the apiserver was sending 429s"
			f.Explanation += " The lease was lost at the same time, probably while its renewal was being retried."
		default:
			f.Explanation += " Lease renewals were rejected too, until leadership was lost."
		}
		f.Explanation += times(f.cells)
		f.Fixes = append([]Fix{rejectedLeaseFix()}, f.Fixes...)
		if all.detail() == message.EtcdBusy {
			f.Fixes = f.Fixes[1:] // no priority level protects a call from etcd
		}
		exhibits = []exhibit{{e.culprit, why}, exhibits[0], {e.failures.first(), "a lease call fails"}, {group{e.loss}, "leadership is lost"}}
	case len(failed) == 0:
		f.rank, f.Impact = rankDelay, Delay
		f.Explanation += " The client retries, and no line shows a call that failed for good."
		if held := all.of(message.HeldAfter429); held.maxDelay() > 0 {
			f.Explanation += " Headway slowed down in answer, with waits " + upTo(held.maxDelay()) + "."
		}
		if f.Thin = len(all.of(message.RetriedUnclear)) == len(all); f.Thin {
			f.Explanation += " These lines give no status, and a 5xx with Retry-After reads the same; -v=6 shows which."
		}
		fallthrough
	default:
		exhibits = append(exhibits, exhibit{all.last(), "the latest"})
	}
	f.Evidence = d.cite(exhibits...)
	d.findings = append(d.findings, f)
}

func (d *diagnosis) describeRejections(f *Finding, all group) {
	f.Title = "The apiserver is rejecting requests with 429"
	f.Explanation = fmt.Sprintf("The log shows a 429 from the apiserver on %s.", english.Count(all.count(), "line"))
	if d.audit.Audit != nil && d.audit.Rejected > 0 {
		f.Explanation = d.audit.describeLoad()
	}
	if d.audit.level != "" {
		f.Explanation += " Most rejections were in the priority level " + d.audit.level + "."
	}
	// A retry's line doesn't carry the server's reason, so a failure's comes first.
	failed := all.of(message.Rejected, message.RejectedUnnamed, message.LeaseRejected)
	detail := failed.detail()
	switch detail {
	case message.CacheWarming:
		f.Title = "The apiserver answers 429 while its watch cache warms up"
		f.Explanation += " It does so for lists and watches of a resource whose cache is being filled, after a restart or a change to a CRD. That isn't overload, and no QPS setting affects it."
	case message.ShuttingDown:
		f.Title = "The apiserver answers 429 while it shuts down"
		f.Explanation += " It is sending clients to another replica. That isn't overload, and no QPS setting affects it."
	case message.EtcdBusy:
		f.Title = "etcd is shedding load behind the apiserver"
		f.Explanation = fmt.Sprintf("etcd answers \"too many requests\" on %s. It does so when it can't apply writes as fast as they come. "+
			"Clients get that as a 500, or on EKS as a 429, and raising QPS would make it worse.", english.Count(all.count(), "line"))
	case message.EventLimit:
		f.Title = "The apiserver's EventRateLimit plugin rejects Events"
		f.Explanation += " Only Events are affected: they are dropped, and the program's other calls go through." + figures(failed)
	default:
		f.Explanation += " This is the server's own flow control, not a client's limiter, and raising QPS would make it worse."
	}
	// A server's log doesn't show what a program is written in, but the program's own does.
	affected := slices.Clone(all)
	for _, e := range d.lostTo429 {
		affected = append(affected, e.failures...)
	}
	f.Fixes = append(d.pollingFixes(), d.rejectionFixes(detail, affected)...)
}

func (d *diagnosis) evictions() {
	blocked := d.all.of(message.EvictionBlocked)
	if len(blocked) == 0 {
		return
	}
	f := Finding{
		Cause: EvictionBlocked, Impact: Failure, Fixes: evictionFixes(),
		Title: "A PodDisruptionBudget blocks an eviction",
		Explanation: fmt.Sprintf("The apiserver refuses an eviction on %s. Its status for that is 429, but this isn't throttling: "+
			"evicting the pod would leave fewer healthy ones than the budget requires.", english.Count(blocked.count(), "line")),
		Evidence: d.cite(exhibit{blocked.first(), "the first refusal"}, exhibit{blocked.last(), "the latest"}),
	}
	if f.Thin = blocked.detail() != message.Budget; f.Thin {
		f.Explanation += " No line names the budget, but it is the usual reason why a drain is refused."
	}
	d.findings = append(d.findings, finding{f, rankFailure, blocked})
}
