package top

import (
	"fmt"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
)

const (
	// Exempt requests are a flood at this rate, which is twice kubectl's limit,
	// or with this many in flight all the time: large lists, or a server too busy for a high rate.
	exemptFloodRate, exemptFloodInFlight = 100, 5

	// loopbackUser is the apiserver calling itself, mostly on behalf of other requests.
	loopbackUser = "system:apiserver"
)

// exemptFlood is the finding for heavy load that priority and fairness lets
// through unchecked. With slowBackend, writes pile up at any rate, so their
// number in flight is no evidence.
func (d diagnosis) exemptFlood(slowBackend bool) (Finding, bool) {
	exempt := func(t traffic) bool { return isExempt(d.rec.levels, t.level) && t.verb != "watch" }
	fromClient := func(t traffic) bool { return exempt(t) && t.user != loopbackUser }
	clients := d.total(fromClient)
	inFlight := d.mean(d.total(func(t traffic) bool { return fromClient(t) && (!slowBackend || !t.isWrite()) }).requests)
	rate := d.exemptRate()
	if rate < exemptFloodRate && inFlight < exemptFloodInFlight || 2*clients.requests < d.total(exempt).requests {
		return Finding{}, false
	}

	users := d.group(func(t traffic) (string, bool) { return t.user, fromClient(t) && t.user != "" })
	culprit := dominantClient(users, clients)
	f := Finding{
		Cause: ExemptFlood, Impact: Load, Culprit: culprit, CulpritIsGroup: isGroup(culprit), Thin: d.all.span == 0,
		Title: "Clients that are exempt from priority and fairness flood the server",
	}
	figures := fmt.Sprintf("The server has %s exempt requests in flight on average", amount(d.mean(clients.requests)))
	if rate >= exemptFloodRate {
		figures = fmt.Sprintf("The server answers %s exempt requests a second", amount(rate))
	}
	sent := func(t traffic) bool { return fromClient(t) && (culprit == "" || belongsTo(t.user, culprit)) }
	who := "The dumps don't show who sends them."
	if culprit != "" {
		f.Title = "The server is flooded by " + clientName(culprit) + ", which is exempt from priority and fairness"
		who = fmt.Sprintf("That client sends %s of those in the sample.", percent(float64(d.total(sent).requests)/float64(clients.requests)))
	} else if len(users) > 0 {
		who = "Several clients send them, and the heaviest is " + quote(heaviest(users, 1)[0]) + "."
	}

	advice := "The server never queues or rejects members of system:masters, so no fence can help."
	stop := Fix{Text: "Stop the client, or give it credentials outside system:masters. A binding to cluster-admin gives the same rights, and leaves it subject to flow control."}
	schemas := heaviest(d.group(func(t traffic) (string, bool) { return t.schema, sent(t) }), 1)
	if len(schemas) > 0 && schemas[0] != flowcontrolv1.FlowSchemaNameExempt {
		advice = "The FlowSchema " + quote(schemas[0]) + " exempts them, so they are never queued or rejected."
		stop = Fix{Text: "Stop the client, or take it out of the FlowSchema " + quote(schemas[0]) + "."}
		f.Fixes = d.fenceFix("", culprit)
	}
	f.Explanation = sentences(figures+d.mostly(sent)+".", who, advice)
	f.Fixes = append(append(f.Fixes, stop), sendLess()...)
	if d.rec.forbidden(requestsDump) {
		f.Fixes = append(f.Fixes, Fix{Text: "To learn who sends them, ask for the role that reads the dumps.", Command: "headway top --print role"})
	}
	return f, true
}

// exemptRate is the exempt requests a second, on all apiservers.
func (d diagnosis) exemptRate() (rate float64) {
	for _, server := range d.servers {
		var exempt, load float64
		for name, l := range server.levels {
			if isExempt(d.rec.levels, name) {
				exempt += l.executions.Count
			}
		}
		for answer, n := range server.answered {
			if !isLikeTops(answer.Operation) {
				load += n
			}
		}
		if len(server.answered) > 0 {
			exempt = min(exempt, load) // the rest are copies of top
		}
		if server.span > 0 {
			rate += exempt / server.span.Seconds()
		}
	}
	return rate
}
