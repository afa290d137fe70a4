package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain/message"
	"github.com/headway/headway/internal/english"
)

const (
	// renewGap is the longest pause between the failures of one renewal, with
	// the default 10 s deadline. slowRenewGap covers the longest in common use.
	renewGap     = 15 * time.Second
	slowRenewGap = 2 * time.Minute
	// starvingWait is a queue in which a renewal's GET and PUT use up the
	// default deadline between them.
	starvingWait = 5 * time.Second
	// repeated is how many failures it takes not to be chance.
	repeated = 3
)

// An episode is one loss of leadership, or failed renewals that may end in one.
type episode struct {
	loss *cell
	// lease is the Lease's name, or "".
	lease string
	// failures are the lease calls that failed on the way.
	failures group
	cause    Cause
	// culprit is the line that decided the cause, if one did.
	culprit group
	thin    bool
	// witnessed is set if the culprit is from another log of the same Lease.
	witnessed bool
}

func isLeaseFailure(k message.Kind) bool {
	return message.LeaseRefused <= k && k <= message.LeaseConflict
}

func (d *diagnosis) leases() {
	bySource := map[int]group{}
	for _, c := range d.all {
		bySource[c.source] = append(bySource[c.source], c)
	}
	byCause := map[Cause][]episode{}
	previous := map[int]*cell{}
	for _, loss := range d.all.of(message.LeaseLost) {
		before := previous[loss.source]
		previous[loss.source] = loss
		context := bySource[loss.source].near(loss, slowRenewGap).where(func(c *cell) bool { return c.first.before(loss.last) })
		// Several lines announce one loss. Failures before the lease was last acquired don't explain it.
		if acquired := context.of(message.LeaseAcquired).last(); len(acquired) > 0 && acquired[0].last.before(loss.first) {
			context = context.where(func(c *cell) bool {
				return !isLeaseFailure(c.kind) && c.kind != message.Shutdown || acquired[0].last.before(c.last)
			})
			if before != nil && before.last.before(acquired[0].first) {
				before = nil
			}
		}
		if before != nil && before.near(loss, related) {
			continue
		}
		e := episode{loss: loss, failures: lastRenewal(context, loss)}
		// A manager that has lost its lease stops its workers first, and says why afterwards.
		stop := context.of(message.Shutdown).near(loss, related).where(func(c *cell) bool {
			return c.detail != message.Manager || loss.detail != message.Manager
		})
		if len(stop) > 0 && (len(e.failures) == 0 || stop[0].first.before(e.failures[0].first)) {
			d.stepDowns++
			continue
		}
		d.judge(&e, context.near(loss, related), bySource[loss.source])
		d.losses = append(d.losses, loss)
		byCause[e.cause] = append(byCause[e.cause], e)
	}
	d.lostTo429 = byCause[Server429]
	open := d.unfinished()
	d.starved(byCause[LeaseStarved], open)
	d.lostOtherwise(byCause[LeaseLostOther], open)
}

// lastRenewal returns the unbroken run of failures that ends in loss.
func lastRenewal(context group, loss *cell) group {
	failures := context.where(func(c *cell) bool { return isLeaseFailure(c.kind) })
	from, next := len(failures), loss
	for from > 0 && failures[from-1].near(next, renewGap) {
		from--
		next = failures[from]
	}
	if from == len(failures) {
		return failures
	}
	return failures[from:]
}

// nameLease returns the Lease that the episode's lines name or, failing that,
// the last one that the program named before the loss.
func (e *episode) nameLease(own group) string {
	earlier := own.of(message.LeaseAcquired).where(func(c *cell) bool { return c.first.before(e.loss.last) })
	for _, c := range slices.Backward(slices.Concat(earlier, e.failures, group{e.loss})) {
		if c.lease != "" {
			return c.lease
		}
	}
	return ""
}

// judge finds the first cause. A renewal starts with its whole deadline, so its
// first failure gives the reason, and the later ones often only say that time is
// up. context is what the program logged near the loss, and own all that it logged.
func (d *diagnosis) judge(e *episode, context, own group) {
	e.lease = e.nameLease(own)
	witnesses := d.witnessesOf(e)
	refused, timeouts := e.failures.of(message.LeaseRefused), e.failures.of(message.LeaseTimeout)
	explained := e.failures.of(message.LeaseRefused, message.LeaseRejected, message.LeaseFault, message.LeaseTimeout)
	faults := e.failures.of(message.LeaseFault)
	// A call that got no answer in time may have been queued or rejected. Other faults rule that out.
	onlySlow := !slices.ContainsFunc(faults, func(c *cell) bool { return c.detail != message.Slow })
	rejected := e.failures.of(message.LeaseRejected)
	ownWaits := context.of(message.WaitLease)
	waits := context.where(func(c *cell) bool { return c.kind.IsWait() })
	rejections := sorted(d.proxyRejections(e), context.of(message.Rejected, message.Retried, message.RejectedUnclear, message.RejectedUnnamed).where(
		func(c *cell) bool { return c.detail != message.EventLimit }))
	// One blip before a string of refusals would have been retried in time.
	mostlyRefused := refused.count() >= repeated && refused.count() > 2*(explained.count()-refused.count()) && waits.maxDelay() >= harmfulWait

	switch {
	case len(witnesses) > 0 && onlySlow && !mostlyRefused:
		e.cause, e.culprit, e.witnessed = Server429, witnesses.first(), true
	case len(explained) > 0 && explained[0].kind == message.LeaseRefused, mostlyRefused:
		e.cause, e.culprit = LeaseStarved, refused.first()
	case len(rejected) > 0 && (len(faults) == 0 || rejected[0].first.before(faults[0].first)):
		e.cause, e.culprit = Server429, rejected.first()
	case len(faults) > 0 && (!onlySlow || len(rejections) == 0):
		e.cause, e.culprit = LeaseLostOther, faults.first()
	case ownWaits.maxDelay() >= harmfulWait:
		e.cause = LeaseStarved
	case len(timeouts) == 0 && len(e.failures.of(message.LeaseConflict)) > 0:
		e.cause, e.culprit = LeaseLostOther, e.failures.of(message.LeaseConflict).first()
	case len(timeouts)+len(faults) == 0 && len(context.of(message.Fault)) == 0 &&
		(waits.maxDelay() >= starvingWait || context.of(message.LimiterRefused).count() >= repeated):
		e.cause, e.thin = LeaseStarved, true
	case len(rejections) > 0:
		// client-go retries a 429 in silence until the deadline passes.
		e.cause, e.culprit, e.thin = Server429, rejections.last(), true
	case len(timeouts) > 0:
		e.cause, e.culprit = LeaseLostOther, timeouts.first()
	default:
		e.cause, e.culprit, e.thin = LeaseLostOther, context.of(message.Fault).last(), true
	}
	if e.cause == LeaseLostOther && onlySlow && slices.ContainsFunc(d.witnesses, func(c *cell) bool {
		return c.writer != e.loss.source && message.SameLease(c.lease, e.lease)
	}) {
		d.unjoined++
	}
}

// clearest returns the first episode with good evidence, or else the first,
// and the losses of all.
func clearest(episodes []episode) (episode, group) {
	losses := make(group, len(episodes))
	for i, e := range episodes {
		losses[i] = e.loss
	}
	return episodes[max(slices.IndexFunc(episodes, func(e episode) bool { return !e.thin }), 0)], losses
}

func times(losses group) string {
	if len(losses) == 1 {
		return ""
	}
	return fmt.Sprintf(" This happened %s.", english.Count(len(losses), "time"))
}

// leasesAsLoad returns how many Leases one program renews, if those calls are
// most of what waits in its limiter, and otherwise 0.
func (d *diagnosis) leasesAsLoad(cells group) (most int) {
	leaseCalls := cells.of(message.WaitLease, message.LeaseRefused)
	others := cells.of(message.Wait, message.LimiterRefused).count()
	names := map[int][]string{}
	for _, c := range leaseCalls {
		if c.lease != "" && !slices.ContainsFunc(names[c.source], func(name string) bool { return message.SameLease(name, c.lease) }) {
			names[c.source] = append(names[c.source], c.lease)
			most = max(most, len(names[c.source]))
		}
	}
	if most >= repeated && leaseCalls.count() >= others || most > 1 && others == 0 {
		return most
	}
	return 0
}

func leasesAreTheLoad(leases int) string {
	return fmt.Sprintf(" The calls are for %s or more, so the Leases are themselves the load, and a separate client with the same QPS wouldn't help. "+
		"Each is lost if its renewal waits past the deadline.", english.Count(leases, "different Lease"))
}

func (d *diagnosis) starved(episodes []episode, e episode) {
	f := finding{Finding: Finding{Cause: LeaseStarved, Impact: Failure}}
	switch {
	case len(episodes) > 0:
		e, f.cells = clearest(episodes)
		f.rank, f.Thin, f.Title = rankLeaseLost, e.thin, "The lease starved in the client's own rate limiter"
	case e.cause == LeaseStarved:
		f.cells, f.rank, f.Thin, f.Title = e.failures, rankFailure, e.thin, "The lease is starving in the client's own rate limiter"
	default:
		return
	}
	waits := d.waits().near(e.loss, slowRenewGap)
	leases := d.leasesAsLoad(d.all.near(e.loss, slowRenewGap))
	f.Fixes, f.Explanation = starvedFixes(leases), "Lease renewals stand in the same queue as the program's other requests"
	if longest := waits.maxDelay(); longest > 0 {
		f.Explanation += ", and waits there reached " + english.Duration(longest)
	}
	switch {
	case len(e.culprit) > 0:
		f.Explanation += ". The limiter refused the renewal because its turn would come after the renew deadline, so the apiserver never saw it."
	case e.thin:
		f.Explanation += ". That is enough to miss the renew deadline, and nothing else failed. But no line shows the lease call " +
			"itself in the limiter: if leader election has a client of its own, look elsewhere."
	default:
		f.Explanation += ". The renewal used up its deadline waiting for its turn."
	}
	if leases > 0 {
		f.Explanation += leasesAreTheLoad(leases)
	}
	exhibits := []exhibit{
		{waits.of(message.WaitLease).longest(), "the lease call itself waits in the limiter"},
		longestWait(waits),
		{waits.first(), "requests start to queue"},
		{e.culprit, "the limiter refuses to send the renewal"},
	}
	if len(episodes) > 0 {
		f.Explanation += times(f.cells)
		release := d.all.near(e.loss, related).where(func(c *cell) bool { return c.detail == message.Release })
		exhibits = append(exhibits, exhibit{group{e.loss}, "leadership is lost"}, exhibit{release.first(), "the limiter holds up the lease's release too"})
	} else {
		f.Explanation += " The log doesn't show leadership lost yet."
	}
	f.Evidence = d.cite(exhibits...)
	d.findings = append(d.findings, f)
}

func (d *diagnosis) lostOtherwise(episodes []episode, e episode) {
	f := finding{Finding: Finding{Cause: LeaseLostOther, Impact: Failure}}
	var lost group
	if len(episodes) > 0 {
		e, f.cells = clearest(episodes)
		f.rank, f.Title, lost = rankLeaseLost, "The lease was lost", group{e.loss}
	} else if e.cause == LeaseLostOther {
		f.cells, f.rank, f.Title = e.failures, rankSymptom, "Lease calls are failing"
	} else {
		return
	}
	f.Thin = e.thin
	detail := e.culprit.detail()
	why := detail
	switch {
	case len(e.culprit) == 0:
		f.Title += ", and the log doesn't say why"
		f.Explanation = "No lease call gives a reason other than time. That doesn't rule out throttling: a call may wait in the server's " +
			"queue, or be retried after a 429, without a line in this log. A process that was paused or short of CPU looks the same."
	case e.culprit[0].kind == message.LeaseConflict:
		why = "another writer changed the lease"
		f.Title += ": " + why
		f.Explanation = "Another process wrote the lease first. Either this one was paused for longer than the lease lasts, or two share an identity."
	case e.thin:
		f.Title += ", and the log doesn't say why"
		f.Explanation = "No lease call says why it failed, but at that time " + detail + "."
	case detail == message.Slow:
		f.Title += ": the renewal got no answer in time"
		f.Explanation = "The renewal left the client and timed out. It may have queued in the server's priority and fairness, or been " +
			"retried after a 429: this log would show neither, so throttling can't be ruled out. A slow etcd or network looks the same."
	default:
		f.Title += ": " + detail
		f.Explanation = "The lease call failed because " + detail + ". That isn't throttling."
	}
	late := e.failures.of(message.LeaseExpired, message.LeaseRefused)
	if len(late) > 0 && len(e.culprit) > 0 {
		f.Explanation += " The deadline error that follows adds nothing: the time was already used up, even if the message names the rate limiter."
	}
	if len(d.waits()) > 0 && !e.thin {
		f.Explanation += " The limiter's waits elsewhere in the log aren't the cause, and raising QPS won't help."
	}
	if len(lost) > 0 {
		f.Explanation += times(f.cells)
	}
	f.Evidence = d.cite(exhibit{e.culprit, why}, exhibit{late.last(), "the deadline has passed"},
		exhibit{e.failures.of(message.LeaseUnexplained).first(), "a lease call fails"}, exhibit{lost, "leadership is lost"})
	f.Fixes = lostLeaseFixes(detail)
	d.findings = append(d.findings, f)
}

// unfinished judges the last run of failures in a log that shows no loss.
func (d *diagnosis) unfinished() episode {
	failures := d.all.where(func(c *cell) bool { return isLeaseFailure(c.kind) })
	if len(failures) == 0 || len(d.losses) > 0 {
		return episode{}
	}
	last := failures[len(failures)-1]
	if refused := failures.of(message.LeaseRefused); len(refused) > 0 {
		last = refused[len(refused)-1]
	}
	context := d.all.near(last, related).where(func(c *cell) bool { return !last.last.before(c.first) })
	e := episode{loss: last, failures: lastRenewal(context, last)}
	d.judge(&e, context, context)
	d.unjoined = 0 // it counts losses
	recovered := d.all.of(message.LeaseAcquired).where(func(c *cell) bool { return c.source == last.source && last.last.before(c.last) })
	passing := e.failures.count() < repeated && len(e.failures.of(message.LeaseExpired, message.LeaseRefused, message.LeaseUnexplained)) == 0
	if e.cause == LeaseLostOther && (len(recovered) > 0 || d.stepDowns > 0 || passing) {
		return episode{}
	}
	return e
}
