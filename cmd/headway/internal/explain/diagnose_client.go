package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain/message"
	"github.com/headway/headway/internal/english"
)

const (
	// loggedWait is the shortest wait that client-go logs by default.
	loggedWait = time.Second
	// harmfulWait is longer than a burst takes to drain at the default 5 QPS.
	harmfulWait = 2 * time.Second
	// sustained is how many logged waits, or refusals, show a limiter that
	// stays saturated. A tool repeats one error up to four times as it exits.
	sustained = 5
)

// limiterErrors tells the errors that the limiter caused from those that it
// only reported. It refuses at once what it can't serve in time, so a plain
// "deadline exceeded" means that the time was spent before it was asked.
func (d *diagnosis) limiterErrors() {
	waits, refusals := d.ordinaryWaits(), d.all.of(message.LimiterRefused)
	var caused, noticed group
	for _, c := range d.all.of(message.LimiterRefused, message.LimiterExpired, message.LimiterCanceled) {
		if c.detail == message.Release && len(d.losses.near(c, related)) > 0 {
			continue // giving up the lease is the last step of losing it
		}
		nearby := waits.near(c, related)
		limiterAtFault := c.kind == message.LimiterExpired && nearby.maxDelay() >= harmfulWait
		if c.kind == message.LimiterRefused {
			n := refusals.near(c, related).count()
			limiterAtFault = nearby.maxDelay() >= loggedWait || n >= sustained || n > 1 && len(nearby) > 0 || !d.outOfTimeAnyway(c)
		}
		if limiterAtFault {
			caused = append(caused, c)
		} else {
			noticed = append(noticed, c)
		}
	}
	if len(caused) > 0 {
		d.deadlineInLimiter(caused, waits.near(caused[0], related))
	}
	if len(noticed) > 0 {
		d.callerCanceled(noticed)
	}
}

// outOfTimeAnyway reports whether the log gives a reason, other than a queue,
// why a refused call had no time left: its caller polled until its deadline, or
// other trouble used the time up.
func (d *diagnosis) outOfTimeAnyway(refusal *cell) bool {
	return message.Awaits(refusal.quote.text) || slices.ContainsFunc(d.all, func(c *cell) bool {
		return (c.kind == message.Awaiting || c.kind == message.Fault || isRejection(c.kind) || isLeaseFailure(c.kind) && c.kind != message.LeaseRefused) && c.near(refusal, related)
	})
}

func (d *diagnosis) deadlineInLimiter(errs, waits group) {
	f := Finding{
		Cause: DeadlineInLimiter, Impact: Failure, Fixes: d.deadlineFixes(errs),
		Title: "Requests run out of time in the client's own rate limiter",
		Explanation: fmt.Sprintf("The queue in client-go's limiter is longer than the callers' deadlines allow, so %s failed "+
			"without being sent. The apiserver never saw them.", english.Count(errs.events(), "call")),
	}
	switch longest := waits.maxDelay(); {
	case longest > 0:
		f.Explanation += " Those that got through waited up to " + english.Duration(longest) + "."
	case errs.events() >= sustained:
		f.Explanation += " No wait was logged, as happens with short deadlines, but a caller's own timeout wouldn't cause this many refusals."
	default:
		f.Thin = true
		f.Explanation += " No wait was logged, so this isn't certain: a caller that had already spent its time elsewhere is refused too."
	}
	f.Evidence = d.cite(longestWait(waits), exhibit{waits.first(), "requests start to queue"},
		exhibit{errs.first(), "the limiter ends a call"}, exhibit{errs.last(), "the latest such call"})
	d.findings = append(d.findings, finding{f, rankFailure, errs})
}

func (d *diagnosis) callerCanceled(errs group) {
	canceled := errs.of(message.LimiterCanceled)
	stop := d.all.of(message.Shutdown).near(errs[0], related).where(func(c *cell) bool { return c.first.before(errs[0].last) })
	lost := d.losses.near(errs[0], related)
	f := Finding{Cause: CallerCanceled, Impact: Failure}
	why := "the limiter finds the context already cancelled"
	if canceled.count()*2 >= errs.count() {
		f.Title = "The caller cancelled; the rate limiter only noticed"
		f.Explanation = "The limiter is the first step of a request, so it is the first to see a cancelled context, and its name ends up in the error. It didn't cause it."
		switch {
		case len(lost) > 0:
			f.Explanation += " Here the lost lease cancelled the work in flight."
		case len(stop) > 0:
			f.Impact = Harmless
			f.Explanation += " Here the program was told to stop, so these errors are harmless."
		default:
			f.Fixes = canceledFixes()
		}
	} else {
		f.Title = "The caller's own timeout ran out; the rate limiter only noticed"
		f.Explanation = "The deadline had passed, or was about to, when the next request reached the limiter, and no wait near it " +
			"blames the limiter. The time went elsewhere: often on waiting for something that never became ready."
		f.Thin = len(errs.of(message.LimiterRefused)) > 0
		f.Fixes = timeoutFixes(errs, f.Thin || d.waits().near(errs[0], related).maxDelay() >= loggedWait)
		if f.Thin {
			f.Explanation += " A short deadline and waits too brief to be logged would look the same."
		}
	}
	if errs[0].kind != message.LimiterCanceled {
		why = "the limiter finds no time left"
	}
	f.Evidence = d.cite(exhibit{stop.first(), "the program is told to stop"}, exhibit{errs.first(), why})
	// With no other trouble near them, the errors aren't a side effect.
	place := rankSymptom
	if f.Impact == Failure && len(d.all.near(errs[0], related).where(isTrouble)) == 0 {
		place = rankDelay
	}
	d.findings = append(d.findings, finding{f, place, errs})
}

func isTrouble(c *cell) bool {
	return c.delay >= loggedWait || isRejection(c.kind) || isLeaseFailure(c.kind) || c.kind == message.LeaseLost || c.kind == message.RetriedUnclear
}

// unclearAreDiscovery decides whether waits whose URL is cut are for discovery.
// They are if most others are or, with no others, if they span several API groups.
func (d *diagnosis) unclearAreDiscovery() bool {
	discovery, others := d.all.of(message.WaitDiscovery).count(), d.all.of(message.Wait, message.WaitLease).count()
	return discovery > others || others == 0 && d.groups > 1
}

func (d *diagnosis) ordinaryWaits() group {
	if d.unclearAreDiscovery() {
		return d.all.of(message.Wait, message.WaitLease)
	}
	return d.all.of(message.Wait, message.WaitLease, message.WaitUnclear)
}

func (d *diagnosis) throttling() {
	d.discovery()
	waits := d.ordinaryWaits()
	if len(waits) == 0 || d.has(LeaseStarved) || d.has(DeadlineInLimiter) {
		return // those findings already report the waits
	}
	longest := waits.maxDelay()
	f := finding{cells: waits, rank: rankDelay, Finding: Finding{
		Cause: ClientThrottle, Impact: Delay, Title: "The client is throttling itself", Fixes: throttleFixes(),
		Explanation: fmt.Sprintf("The log shows %s in client-go's own rate limiter, %s. The limit is the program's QPS setting: "+
			"it says nothing about the apiserver's load.", english.Count(waits.count(), "wait"), upTo(longest)),
	}}
	logged := waits.where(func(c *cell) bool { return c.delay >= loggedWait })
	switch {
	case longest == 0:
		f.Thin = true
	case longest < harmfulWait && logged.count() < sustained && (len(logged) == 0 || d.leasesAsLoad(waits) == 0):
		f.rank, f.Impact, f.Title = rankHarmless, Harmless, "The client throttles itself a little, harmlessly"
		f.Explanation += " Waits this short break nothing. If they never stop, the program is working at its limit, and a higher one would make it faster."
		f.Fixes = f.Fixes[:1]
	case waits.count() == 1:
		f.Thin = true
		f.Explanation += " One line can't tell a single burst from a standing queue."
	}
	leaseWaits := waits.of(message.WaitLease)
	switch leases := d.leasesAsLoad(waits); {
	case leases > 0:
		f.Title, f.Fixes = "Lease renewals alone fill the client's own rate limiter", starvedFixes(leases)
		f.Explanation += leasesAreTheLoad(leases)
	case leaseWaits.maxDelay() >= loggedWait:
		f.Explanation += " Lease renewals wait in the same queue, so leadership is at risk if it grows."
		f.Fixes = append(starvedFixes(0)[:1], f.Fixes...)
	}
	f.Evidence = d.cite(longestWait(waits), exhibit{leaseWaits.longest(), "a lease call waits too"},
		exhibit{waits.first(), "the first wait"}, exhibit{waits.last(), "the latest wait"})
	d.findings = append(d.findings, f)
}

func (d *diagnosis) discovery() {
	waits, failed := d.all.of(message.WaitDiscovery), d.all.of(message.DiscoveryFailed)
	if d.unclearAreDiscovery() {
		waits = d.all.of(message.WaitDiscovery, message.WaitUnclear)
	}
	if len(waits)+len(failed) == 0 {
		return
	}
	f := finding{cells: sorted(waits, failed), rank: rankDelay, Finding: Finding{
		Cause: DiscoveryStorm, Impact: Delay, Title: "API discovery outruns the client's own rate limiter", Fixes: discoveryFixes(),
		Explanation: "The client asks for every API group in the cluster, one request each, and there are more groups than its " +
			"burst allows. That comes from many CRDs, not from a busy apiserver.",
	}}
	if len(waits) > 0 {
		f.Explanation += fmt.Sprintf(" The log shows %s, %s.", english.Count(waits.count(), "such wait"), upTo(waits.maxDelay()))
	}
	switch longest := waits.maxDelay(); {
	case len(failed) > 0:
		f.rank, f.Impact, f.Thin = rankFailure, Failure, len(waits) == 0
		f.Explanation += " Discovery ran out of time in the limiter, so the client doesn't know some resources."
	case waits.count() >= repeated && len(d.all.of(message.LimiterExpired, message.LimiterRefused).near(waits[0], related)) > 0:
		f.Explanation += " A call ran out of time meanwhile, and these waits may have used that time up."
	case longest > 0 && longest < harmfulWait:
		f.rank, f.Impact = rankHarmless, Harmless
		f.Explanation += " That is harmless: it delays only the refresh itself, and briefly."
	}
	f.Evidence = d.cite(longestWait(waits), exhibit{waits.first(), "the first wait for an API group"},
		exhibit{waits.last(), "the latest"}, exhibit{failed.first(), "discovery fails"})
	d.findings = append(d.findings, f)
}

func upTo(longest time.Duration) string {
	if longest == 0 {
		return "of a length that is cut off"
	}
	return "of up to " + english.Duration(longest)
}
