package message

import "strings"

// Recognize returns the one event of a decoded line, however often the line
// quotes it. m is what [Finder.Find] found there.
func (f *Finder) Recognize(s string, m Marks) Event {
	if m.has(markWaited | markWaitedOld | markWaitedNew | markClientSide | markServerSide) {
		if e := wait(s, m); e.Kind != None {
			return e
		}
	}
	l := line{s, m, f}
	e := l.lease()
	if e.Kind == None {
		e = l.limiter()
	}
	if e.Kind == None && l.limit == nil { // Headway's error may wrap a cloud's
		e = l.headway()
	}
	if e.Kind == None {
		e = l.throttle()
	}
	if e.Kind == None {
		e = l.rejection()
	}
	if e.Kind == None {
		e = l.other()
	}
	if e.Kind != None {
		e.Repeats = repeats(s)
	}
	return e
}

func (l *line) limiter() Event {
	var e Event
	switch {
	case !l.has(markLimiter) && (!l.has(markRefused) || !l.contains("Wait(n=")):
		return Event{}
	case l.has(markCanceled):
		e.Kind = LimiterCanceled
	case l.has(markDiscovery):
		e.Kind = DiscoveryFailed
	case l.has(markRefused) || l.contains("error: rate"):
		e.Kind = LimiterRefused
	default:
		e.Kind, e.Cut = LimiterExpired, !l.has(markExpired)
	}
	if l.has(markRelease) {
		e.Detail = Release
	}
	return e
}

// rejection recognises a 429 that the line shows to be the apiserver's.
func (l *line) rejection() Event {
	const any429 = markTooMany | mark429 | markShed
	if l.has(markBudget) && (l.mentions(hintEviction) || l.contains("violate") || l.contains("not enough")) {
		return Event{Kind: EvictionBlocked, Detail: Budget, Operation: eviction()}
	}
	// kubectl's drain retries an eviction until its time is up only after a 429.
	if l.has(markDrainTimeout) && l.contains("error when evicting") {
		return Event{Kind: EvictionBlocked, Operation: eviction()}
	}
	if !l.has(any429 | markRetryAfter) {
		return Event{}
	}
	verb, url := findRequest(l.text)
	t := parseTarget(url)
	e := Event{Kind: Rejected, Detail: l.rejectionDetail(), Operation: t.operation(verb), Lease: t.lease()}
	if e.Operation.Resource == "" {
		e.Operation = statusOperation(l.text)
	}
	switch {
	case l.set&any429 == markCacheWarming && !l.contains("storage is"):
		return Event{}
	case t.Subresource == "eviction" && !l.has(markShed|markRetryAfter):
		return Event{Kind: EvictionBlocked, Operation: eviction()}
	case !l.has(any429):
		e.Kind, e.Detail = RetriedUnclear, ""
	case l.contains("denied the request"): // a webhook picks its own code
		return Event{Kind: Foreign429, Detail: Webhook}
	case t.isKubernetes(url), l.has(markServerReason):
	case l.mentions(hintKubeClient):
		// An exception can give the server's reason, such as a disruption budget, lines later.
		e.Kind, e.Open = RejectedUnnamed, true
	default:
		return Event{}
	}
	return e
}

func eviction() Operation { return Operation{"POST", "pods", "eviction"} }

func (m Marks) rejectionDetail() string {
	switch {
	case m.has(markCacheWarming):
		return CacheWarming
	case m.has(markServerStopping):
		return ShuttingDown
	case m.has(markEtcdBusy):
		return EtcdBusy
	case m.has(markEventLimit):
		return EventLimit
	}
	return Overload
}

// statusOperation reads the "(put leases.coordination.k8s.io name)" that ends
// an apimachinery error, or a reflector's "failed to list *v1.Pod".
func statusOperation(s string) Operation {
	if rest := after(s, "again later ("); rest != "" {
		verb, rest, _ := strings.Cut(rest, " ")
		resource, _, _ := strings.Cut(rest[:tokenEnd(rest)], ".")
		if verb = method(verb); verb != "" {
			return Operation{Verb: verb, Resource: resource}
		}
	}
	if kind, _, ok := strings.Cut(after(s, "failed to list *"), ":"); ok && tokenEnd(kind) == len(kind) {
		return Operation{Verb: "LIST", Resource: after(kind, ".")}
	}
	return Operation{}
}

func (l *line) other() Event {
	switch {
	case l.has(markNodeDeleted):
		return Event{Kind: NodeDeleted}
	case l.has(markShutdown) && containsAny(l.text, "runnables", "all workers"):
		return Event{Kind: Shutdown, Detail: Manager}
	case l.has(markShutdown):
		return Event{Kind: Shutdown}
	case l.has(markEtcd):
		return Event{Kind: Fault, Detail: Etcd}
	case l.has(markNetwork):
		if url := findURL(l.text); parseTarget(url).isKubernetes(url) || l.contains("reflector") {
			return Event{Kind: Fault, Detail: Network}
		}
	}
	switch {
	case l.has(markExit):
		return Event{Kind: Exit}
	case l.has(markAwaiting):
		return Event{Kind: Awaiting, Open: true}
	}
	return Event{}
}
