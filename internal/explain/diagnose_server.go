package explain

import (
	"fmt"

	"github.com/headway/headway/internal/explain/message"
	"github.com/headway/headway/internal/explain/words"
)

func (d *diagnosis) rejections() {
	kinds := []message.Kind{message.Rejected, message.Retried, message.LeaseRejected}
	// A 429 or a retry that names no request or cause goes to what else is there.
	if len(d.all.of(message.EvictionBlocked)) == 0 {
		kinds = append(kinds, message.RejectedUnclear)
		if len(d.all.of(message.Fault, message.LeaseFault)) == 0 {
			kinds = append(kinds, message.RetriedUnclear)
		}
	}
	all := d.all.of(kinds...)
	if len(all)+len(d.lostTo429) == 0 {
		return
	}
	failed := all.of(message.Rejected, message.LeaseRejected)
	f := finding{cells: all, rank: rankFailure, Finding: Finding{Cause: Server429, Impact: Failure}}
	d.describeRejections(&f.Finding, all)
	exhibits := []exhibit{{all.first(), "the first rejection"}, {failed.first(), "a call fails with it"}}
	switch {
	case len(d.lostTo429) > 0:
		var e episode
		e, f.cells = clearest(d.lostTo429)
		f.rank, f.Thin, f.Title = rankLeaseLost, e.thin, "The apiserver's 429s cost the program its lease"
		if e.thin {
			f.Explanation += " The lease was lost at the same time, probably while its renewal was being retried."
		} else {
			f.Explanation += " Lease renewals were rejected too, until leadership was lost."
		}
		f.Explanation += times(f.cells)
		f.Fixes = append(rejectedLeaseFixes(), f.Fixes...)
		exhibits = append([]exhibit{{e.culprit, "the server is rejecting requests as the lease falls due"}}, exhibits[0], exhibit{group{e.loss}, "leadership is lost"})
	case len(failed) == 0:
		f.rank, f.Impact = rankDelay, Delay
		f.Explanation += " The client retries, and no line shows a call that failed for good."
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
	f.Explanation = fmt.Sprintf("The log shows a 429 from the apiserver on %s.", words.Count(all.count(), "line"))
	if a := d.audit; a != nil && len(a.RejectedClients) > 0 {
		busiest, worst := a.Senders[0], a.RejectedClients[0]
		f.Explanation = fmt.Sprintf("It rejected %s of %s. The most load came from %s: %s, mostly %s.",
			words.Number(a.Rejected), words.Count(a.Requests, "request"), busiest.User, words.Count(busiest.Requests, "request"), busiest.Mostly)
		if worst == busiest {
			f.Explanation += fmt.Sprintf(" It was also rejected most, %s.", words.Count(worst.Rejected, "time"))
		} else {
			f.Explanation += fmt.Sprintf(" The one rejected most was %s, %s.", worst.User, words.Count(worst.Rejected, "time"))
		}
	}
	// A retry's line doesn't carry the server's reason, so a failure's comes first.
	detail := all.of(message.Rejected, message.LeaseRejected).detail()
	switch detail {
	case message.CacheWarming:
		f.Title = "The apiserver answers 429 while its watch cache warms up"
		f.Explanation += " It does so for lists and watches of a resource whose cache is being filled, after a restart or a change to a CRD. That isn't overload, and no QPS setting affects it."
	case message.ShuttingDown:
		f.Title = "The apiserver answers 429 while it shuts down"
		f.Explanation += " It is sending clients to another replica. That isn't overload, and no QPS setting affects it."
	default:
		f.Explanation += " This is the server's own flow control, not a client's limiter, and raising QPS would make it worse."
	}
	f.Fixes = append(d.pollingFixes(), rejectionFixes(detail)...)
}

func (d *diagnosis) evictions() {
	blocked := d.all.of(message.EvictionBlocked)
	if len(blocked) == 0 {
		return
	}
	d.findings = append(d.findings, finding{cells: blocked, rank: rankFailure, Finding: Finding{
		Cause: EvictionBlocked, Impact: Failure, Fixes: evictionFixes(),
		Title: "A PodDisruptionBudget blocks an eviction",
		Explanation: fmt.Sprintf("The apiserver refuses an eviction on %s. Its status for that is 429, but this isn't throttling: "+
			"evicting the pod would leave fewer healthy ones than the budget requires.", words.Count(blocked.count(), "line")),
		Evidence: d.cite(exhibit{blocked.first(), "the first refusal"}, exhibit{blocked.last(), "the latest"}),
	}})
}

func (d *diagnosis) cloud() {
	throttled := d.all.of(message.CloudThrottled)
	if len(throttled) == 0 {
		return
	}
	// A client that has stopped asking is the symptom of earlier answers.
	answers := throttled.where(func(c *cell) bool { return c.detail != message.AWSRetries && c.detail != message.AzureOwn })
	spent := throttled.where(func(c *cell) bool { return c.detail == message.AWSRetries })
	f := Finding{Cause: CloudThrottle, Impact: Failure}
	provider := answers.detail()
	switch {
	case provider != "":
		f.Title = "Requests are throttled by " + provider
		f.Explanation = fmt.Sprintf("The log shows a throttled cloud call on %s. The quota is shared by everything in the account, "+
			"subscription or project, so another program may be using it up. No Kubernetes QPS setting affects it.", words.Count(answers.count(), "line"))
		if len(spent) > 0 {
			f.Explanation += " The SDK then ran out of retries, and gave up on later calls at their first throttle."
		}
	case len(spent) > 0:
		provider, f.Thin, f.Title = message.AWS, true, "The AWS SDK has used up its retry quota"
		f.Explanation = "Many calls were retried in a short time. Throttling is the usual reason, but no line shows the answers, and timeouts would do the same."
	default:
		provider, f.Title = message.AzureOwn, "The Azure cloud provider's own limiter refuses calls"
		f.Explanation = "These calls never reached Azure: the rate limit in the provider's configuration stopped them."
	}
	deleted := d.all.of(message.NodeDeleted).where(func(c *cell) bool {
		return len(throttled.near(c, related).where(func(t *cell) bool { return t.first.before(c.last) })) > 0
	})
	if len(deleted) > 0 {
		f.Title += ", and a Node was then deleted"
		f.Explanation += fmt.Sprintf(" Right after a throttled call the controller deleted %s as gone from the cloud. It may have taken "+
			"a failed read for a missing machine.", words.Count(deleted.count(), "Node"))
	}
	f.Fixes = cloudFixes(provider, len(deleted) > 0)
	f.Evidence = d.cite(exhibit{throttled.first(), "the first throttled call"}, exhibit{spent.first(), "the SDK stops retrying"},
		exhibit{throttled.last(), "the latest"}, exhibit{deleted.first(), "a Node is deleted"})
	d.findings = append(d.findings, finding{f, rankFailure, throttled})
}
