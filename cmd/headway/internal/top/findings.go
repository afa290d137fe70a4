package top

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headway/headway/cmd/headway/internal/flowcontrol"
	"github.com/headway/headway/internal/english"
)

func (d diagnosis) levelFull(l Level, culprit string) Finding {
	f := Finding{Cause: LevelFull, Impact: impactOf(l), Culprit: culprit, CulpritIsGroup: isGroup(culprit), Title: "The priority level " + quote(l.Name) + " is full"}
	all, users := d.total(inLevel(l.Name)).plus(d.tops[l.Name]), d.usersOf(l.Name)
	share := func(client string) string {
		return percent(float64(d.total(sentBy(client, l.Name)).weight()) / float64(all.weight()))
	}
	var who string
	switch {
	case culprit != "":
		f.Title += ", and " + clientName(culprit) + " fills it"
		who = "In the sample, that user has "
		if f.CulpritIsGroup {
			who = fmt.Sprintf("In the sample, %s of that group have ", english.Count(members(users, culprit), "member"))
		}
		who += share(culprit) + " of the seats in use or waited for" + d.mostly(sentBy(culprit, l.Name)) + "."
		// Without rates, a slow webhook can't be ruled out.
		f.Thin = all.requests < fewRequests || d.all.span == 0 || d.rec.needsLevelsDump()
		if d.overstated(l.Name) {
			f.Thin, who = true, who+" But the dumps show far more requests than the metrics do, so rows may be forged, or come from another apiserver."
		}
	case len(users) > 0:
		top := heaviest(users, 1)[0]
		who = fmt.Sprintf("No one client fills it: the sample has %s, and the heaviest, %s, has %s.", english.Count(len(users), "user"), quote(top), share(top))
	default:
		who = "Who fills it is unknown."
		if schemas := largest(d.all.rejectedSchemas[l.Name], 1); len(schemas) > 0 && schemas[0] != "" {
			who += " Most of its rejections came through the FlowSchema " + quote(schemas[0]) + "."
		}
		f.Thin = d.all.readings == 0
	}
	f.Explanation = sentences(describe(l), who, d.leaseRisk(l))
	if strings.HasPrefix(l.Name, fencePrefix) {
		f.Explanation += " This level is a fence, so no other client waits in it."
	}

	f.Fixes = d.leaseFix(d.fenceFix(l.Name, culprit), l, culprit)
	switch {
	case len(users) > 0:
		f.Fixes = append(f.Fixes, sendLess()...)
	case d.rec.forbidden(requestsDump):
		f.Fixes = append(f.Fixes, Fix{Text: "To learn who fills it, ask for the role that reads the dumps.", Command: "headway top --print role"})
	case len(d.rec.rejections()) > 0:
		f.Fixes = append(f.Fixes, Fix{Text: "To learn who fills it, run top as a user of another level. Members of system:masters are never held up."})
	}
	if culprit == "" || isControlPlane(culprit) {
		f.Fixes = append(f.Fixes, Fix{Text: "If the load is wanted and the server has CPU and memory to spare, raise the level's nominalConcurrencyShares."})
	}
	return f
}

// mostly returns ", mostly to patch pods", or "" if the dumps name no operation.
func (d diagnosis) mostly(match func(traffic) bool) string {
	operations := heaviest(d.group(func(t traffic) (string, bool) { return t.operation(), match(t) }), 1)
	if len(operations) == 0 || operations[0] == "" {
		return ""
	}
	return ", mostly to " + operations[0]
}

// levelHeld is the finding for a level that is full through no fault of its clients.
func (d diagnosis) levelHeld(l Level, b backend) Finding {
	return Finding{
		Cause: LevelFull, Impact: impactOf(l), Thin: b.finding.Thin,
		Title:       "The priority level " + quote(l.Name) + " is full, because its requests wait for " + b.name,
		Explanation: sentences(describe(l), d.leaseRisk(l)),
		Fixes:       d.leaseFix(nil, l, ""),
	}
}

func impactOf(l Level) Impact {
	if l.Rejected > 0 {
		return Failure
	}
	return Delay
}

// describe gives the figures of a full level.
func describe(l Level) string {
	var facts []string
	if l.Limit > 0 {
		facts = append(facts, "has "+english.Count(int(l.Limit), "seat"))
	}
	if l.Waiting > 0 {
		facts = append(facts, "has a queue of "+amount(l.Waiting)+" on average")
	}
	if l.WaitSeconds >= fullMeanWait.Seconds() {
		facts = append(facts, "makes a request wait "+english.Seconds(l.WaitSeconds))
	} else if l.LongestWaitSeconds >= fullMeanWait.Seconds() {
		facts = append(facts, "made a request wait "+english.Seconds(l.LongestWaitSeconds))
	}
	if l.RejectedPerSecond > 0 {
		facts = append(facts, "rejects "+amount(l.RejectedPerSecond)+" a second")
	} else if l.Rejected > 0 {
		facts = append(facts, "rejected "+english.Count(l.Rejected, "request")+" of top's own")
	}
	last := len(facts) - 1
	if last < 1 {
		return "It " + strings.Join(facts, "") + "."
	}
	return "It " + strings.Join(facts[:last], ", ") + " and " + facts[last] + "."
}

func (d diagnosis) leaseRisk(l Level) string {
	var risk, rejected string
	if i := slices.IndexFunc(d.report.Leases, func(lease Lease) bool { return lease.Level == l.Name }); i >= 0 {
		lease := d.report.Leases[i]
		risk = fmt.Sprintf("The lease %s of %s goes through this level, and is at risk.", quote(lease.id()), quote(lease.User))
	}
	if n := d.report.RejectedLeaseCalls; n > 0 && l.Rejected > 0 {
		rejected = "The server rejected " + english.Count(n, "lease call") + "."
	}
	return sentences(risk, rejected)
}

// serverFull is the finding for 429s that come from no priority level.
func (d diagnosis) serverFull() (Finding, bool) {
	f := Finding{Cause: ServerFull, Impact: Failure, Title: "The server is rejecting requests"}
	var throttled float64
	for _, n := range d.all.throttled {
		throttled += n
	}
	ours := len(d.rec.rejections())
	switch {
	case d.fairnessOff() && throttled >= fullRejections:
		f.Explanation = fmt.Sprintf("It rejected %s, mostly %s, because it had reached its limit of requests in flight.",
			english.Count(int(throttled), "request"), d.report.Rejected[0].Operation)
	case ours >= fullRejections && d.all.span == 0:
		f.Thin = true
		f.Explanation = fmt.Sprintf("It rejected %s of top's own, and named no priority level. "+
			"Priority and fairness is off, the server is shutting down, or a gateway in front of it has a limit.", english.Count(ours, "request"))
	default:
		return f, false
	}
	f.Fixes = []Fix{
		{Text: "Turn priority and fairness on, with --enable-priority-and-fairness. It queues requests, and keeps one client from starving the rest."},
		{Text: `To learn who sends the load, give the apiserver's audit log to "headway explain".`},
		{Text: "If the server has CPU and memory to spare, raise --max-requests-inflight and --max-mutating-requests-inflight."},
	}
	return f, true
}

func slowWebhook(name string, t flowcontrol.Timing) Finding {
	return Finding{
		Cause: SlowWebhook, Impact: Delay, Thin: t.Count < slowCalls,
		Title: "The admission webhook " + quote(name) + " is slow",
		Explanation: fmt.Sprintf("It took %s on average, over %s. A write holds its seat for all that time, whoever sent it.",
			english.Seconds(t.Mean()), english.Count(int(t.Count), "call")),
		Fixes: []Fix{
			{Text: "Look at the webhook's Pods: their CPU limit, their number, and what they call."},
			{Text: "Send it fewer requests, with narrower rules, selectors or matchConditions, and lower its timeoutSeconds. Leave Leases out of its rules."},
		},
	}
}

func slowEtcd(t flowcontrol.Timing) Finding {
	return Finding{
		Cause: SlowEtcd, Impact: Delay, Thin: t.Count < slowCalls,
		Title: "etcd is slow",
		Explanation: fmt.Sprintf("Reading or writing one key took %s on average, over %s. "+
			"The apiserver measures this itself, so one that is short of CPU looks the same.", english.Seconds(t.Mean()), english.Count(int(t.Count), "call")),
		Fixes: []Fix{
			{Text: "Look at etcd's disk (etcd_disk_wal_fsync_duration_seconds), size and leader changes, and at the control plane's CPU."},
			{Text: "On a managed cluster, give this report to the provider."},
		},
	}
}

func (d diagnosis) slowWrites(writes demand) Finding {
	stalled := d.group(func(t traffic) (string, bool) { return t.operation(), t.isWrite() })
	mostly := ranked(stalled, 1, func(d demand) float64 { return float64(d.stalledSeats) })[0]
	f := Finding{
		Cause: SlowWrites, Impact: Delay, Thin: true,
		Title: "Writes are slow, and the sample doesn't show why",
		Explanation: fmt.Sprintf("Writes, mostly to %s, have held their seats for up to %s. The usual causes are an admission webhook and etcd.",
			mostly, english.Duration(writes.longest.executing)),
		Fixes: []Fix{{Text: "Sample for longer, since the metrics count a call only once it ends.", Command: d.command("--for", "40s")}},
	}
	if d.rec.forbidden(metrics) {
		f.Fixes = []Fix{{Text: "To tell which, ask for the role that reads the metrics.", Command: "headway top --print role"}}
	}
	return f
}

func (d diagnosis) healthy() Finding {
	f := Finding{Cause: None, Impact: Harmless, Title: "Nothing is holding requests up"}
	switch {
	case d.all.span == 0 || d.rec.needsLevelsDump():
		f.Thin, f.Title = true, "Nothing that could be read shows trouble"
		f.Explanation = "The notes say what is missing."
	case d.fairnessOff():
		f.Explanation = "The server isn't rejecting requests, and neither a webhook nor etcd is slow."
	default:
		f.Explanation = "No priority level is full, and neither a webhook nor etcd is slow."
	}
	if d.report.problem != "" {
		f.Thin, f.Title = true, "Nothing showed trouble while the server answered"
	}
	var unwatched string
	if slices.ContainsFunc(d.rec.lastWatches(), func(w watch) bool { return w.err != nil }) {
		f.Thin, unwatched = true, "A hot loop can't be ruled out: see the notes."
	}
	f.Explanation = sentences(f.Explanation, d.describeLoad(), unwatched,
		`If a client is slow, it may be throttling itself: give its log to "headway explain".`)
	return f
}

func quote(name string) string { return `"` + name + `"` }

// percent never rounds a part up to the whole.
func percent(share float64) string { return fmt.Sprintf("%d%%", int(100*share+1e-9)) }

// sentences joins those that aren't empty.
func sentences(list ...string) string {
	return strings.Join(slices.DeleteFunc(list, func(s string) bool { return s == "" }), " ")
}
