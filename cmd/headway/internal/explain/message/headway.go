package message

import (
	"strconv"
	"strings"
)

// headway recognises what Headway itself logs, in a program or in the proxy,
// and the errors that it returns.
func (l *line) headway() Event {
	switch {
	case l.has(markSummary) && l.contains("held requests back") && l.contains("Headway"):
		return l.summary()
	case l.has(markSummary) && l.contains("till holding back") && l.contains(" for "):
		return Event{Kind: Held}
	case l.has(markSummary) && l.contains(" queued in all, "): // what `headway run` prints as it ends
		if l.contains("passed on") {
			return Event{Kind: HeldAfter429, Detail: GaveUp}
		}
		if !l.contains(", 0 rejections") {
			return Event{Kind: HeldAfter429, Detail: Overload}
		}
	case l.has(markSelfLimited):
		return Event{Kind: SelfLimited}
	case !l.has(markHeadwayError):
	case l.serverRejectedHeadway():
		if url := findURL(l.text); l.has(markTooMany|mark429) && !l.has(markShed) && !parseTarget(url).isKubernetes(url) && (url != "" || l.mentions(hintCloud|hintService)) {
			return Event{} // Headway paces other servers too
		}
		return Event{Kind: Rejected, Detail: l.rejectionDetail(), Lease: parseTarget(findURL(l.text)).lease()}
	case containsAny(l.text, "in the queue with", "in the queue behind", "queue is full", "maxWait") && !l.has(markCanceled):
		return Event{Kind: HeldTooLong}
	}
	return Event{}
}

func (l *line) serverRejectedHeadway() bool {
	return l.has(markHeadwayError) && containsAny(l.text, "the server rejected", "the server was rejecting")
}

// summary reads the line that sums up some seconds of pacing.
func (l *line) summary() Event {
	count := func(key string) int {
		n, _ := strconv.Atoi(field(l.text, key))
		return max(n, 0)
	}
	e := Event{Kind: Held, Delay: parseDelay(field(l.text, "longestWait"))}
	// An operation is written as "update leases.coordination.k8s.io".
	if verb, resource, ok := strings.Cut(field(l.text, "longestWaitOperation"), " "); ok {
		resource, subresource, _ := strings.Cut(resource, "/")
		resource, _, _ = strings.Cut(resource, ".")
		e.Operation = Operation{auditVerb(verb), resource, subresource}
	}
	switch {
	case count("rejectedByServer") > 0:
		if e.Kind, e.Detail = HeldAfter429, Overload; count("gaveUp") > 0 {
			e.Detail = GaveUp
		}
	case l.contains("shadow mode"):
		e.Kind = WouldHold
	case count("gaveUp")+count("shed") > 0:
		e.Detail = GaveUp
	}
	return e
}
