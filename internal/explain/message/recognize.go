package message

import "strings"

// Recognize returns the one event of a decoded line, however often the line
// quotes it. m is what a [Finder] found there.
func Recognize(s string, m Marks) Event {
	if m.has(markWaited | markWaitedOld | markWaitedNew | markClientSide | markServerSide) {
		if e := wait(s, m); e.Kind != None {
			return e
		}
	}
	for _, recognize := range [...]func(string, Marks) Event{lease, limiter, cloud, rejection, other} {
		if e := recognize(s, m); e.Kind != None {
			return e
		}
	}
	return Event{}
}

func lease(s string, m Marks) Event {
	switch {
	case m.has(markLeaseCall):
		return leaseCall(s, m)
	case m.has(markLeaseLost):
		if m.has(markCanceled) || strings.Contains(s, "after stop sequence") {
			return Event{Kind: Shutdown}
		}
		// Vault and DHCP renew leases too, and etcd and Kafka lose leaders.
		if lower := strings.ToLower(s); !containsAny(lower, "leaderelection", "leader election") &&
			containsAny(lower, "vault", "dhcp", "raft", "kafka", "partition", "etcd", "lease_id") {
			return Event{}
		}
		if strings.Contains(s, "leader election lost") {
			return Event{Kind: LeaseLost, Detail: Manager}
		}
		return Event{Kind: LeaseLost}
	case m.has(markLeaseAcquired):
		return Event{Kind: LeaseAcquired}
	}
	return Event{}
}

func leaseCall(s string, m Marks) Event {
	e := Event{Kind: LeaseFault}
	switch {
	case m.has(markRefused) || strings.Contains(s, "rate: Wait("):
		e.Kind = LeaseRefused
	case m.has(markEtcd):
		e.Detail = Etcd
	case m.has(markOverload | markTooMany | markServerStopping):
		e.Kind, e.Detail = LeaseRejected, rejectionDetail(m)
		e.Operation = Operation{Verb: statusOperation(s).Verb, Resource: "leases"}
	case m.has(markNetwork):
		e.Detail = Network
	case m.has(markSlow):
		e.Detail = Slow
	case m.has(markCanceled):
		if e.Kind = Shutdown; m.has(markLimiter) {
			e.Kind = LimiterCanceled
		}
	case m.has(markExpired):
		if e.Kind = LeaseExpired; !m.has(markLimiter) && strings.Contains(s, "://") {
			e.Kind, e.Detail = LeaseTimeout, Slow
		}
	case m.has(markConflict):
		e.Kind = LeaseConflict
	case m.has(markDenied):
		e.Detail = Denied
	case strings.Contains(s, "://"):
		e.Detail, e.Cut = Network, true // it was sent, so it wasn't the limiter
	case containsAny(s, "rpc error", "the server", "Internal error", "apiserver"):
		e.Detail = ServerErr
	case m.has(markLimiter) || containsAny(s, "leaderelection", "resource lock", "lease lock", "optimistically"):
		e.Kind, e.Cut = LeaseExpired, true // says nothing either way
	default:
		return Event{}
	}
	return e
}

func limiter(s string, m Marks) Event {
	switch {
	case !m.has(markLimiter) && (!m.has(markRefused) || !strings.Contains(s, "Wait(n=")):
		return Event{}
	case m.has(markCanceled):
		return Event{Kind: LimiterCanceled}
	case m.has(markDiscovery):
		return Event{Kind: DiscoveryFailed}
	case m.has(markRefused) || strings.Contains(s, "error: rate"):
		return Event{Kind: LimiterRefused}
	}
	return Event{Kind: LimiterExpired, Cut: !m.has(markExpired)}
}

func rejection(s string, m Marks) Event {
	const any429 = markTooMany | mark429 | markOverload | markCacheWarming | markServerStopping
	if m.has(markBudget) && containsAny(s, "evict", "Evict", "violate") {
		return Event{Kind: EvictionBlocked, Operation: eviction()}
	}
	// etcd's "too many requests" is a 500.
	if !m.has(any429|markRetryAfter) || m.has(markEtcd) {
		return Event{}
	}
	verb, url := findRequest(s)
	t := parseTarget(url)
	e := Event{Kind: Rejected, Detail: rejectionDetail(m), Operation: t.operation(verb)}
	if e.Operation.Resource == "" {
		e.Operation = statusOperation(s)
	}
	switch {
	case m&any429 == markCacheWarming && !strings.Contains(s, "storage is"):
		return Event{}
	case t.subresource == "eviction" && !m.has(markOverload|markRetryAfter):
		return Event{Kind: EvictionBlocked, Operation: eviction()}
	case !m.has(any429):
		e.Kind, e.Detail = RetriedUnclear, ""
	case strings.Contains(s, "denied the request"): // a webhook picks its own code
		return Event{Kind: Foreign429}
	case t.isKubernetes(url), m.has(markCacheWarming | markServerStopping), m.has(markOverload) && (url == "" || strings.Contains(s, "the server has")):
	case url != "" || containsAny(s, "pull", "Pull", "registry"):
		return Event{Kind: Foreign429}
	case containsAny(s, "evict", "Evict"):
		return Event{Kind: EvictionBlocked, Operation: eviction()}
	case containsAny(s, "round_trippers", "Response Status: ", "reflector", "Reflector", "atch returned", "ApiException", "KubernetesClientException", "apiserver") ||
		field(s, "reason") == "TooManyRequests":
		e.Kind = RejectedUnclear
	default:
		return Event{Kind: Foreign429}
	}
	return e
}

func eviction() Operation { return Operation{"POST", "pods", "eviction"} }

func rejectionDetail(m Marks) string {
	switch {
	case m.has(markCacheWarming):
		return CacheWarming
	case m.has(markServerStopping):
		return ShuttingDown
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

func other(s string, m Marks) Event {
	switch {
	case m.has(markNodeDeleted):
		return Event{Kind: NodeDeleted}
	case m.has(markShutdown) && containsAny(s, "runnables", "all workers"):
		return Event{Kind: Shutdown, Detail: Manager}
	case m.has(markShutdown):
		return Event{Kind: Shutdown}
	case m.has(markEtcd):
		return Event{Kind: Fault, Detail: Etcd}
	case m.has(markNetwork):
		if url := findURL(s); parseTarget(url).isKubernetes(url) || strings.Contains(s, "reflector") {
			return Event{Kind: Fault, Detail: Network}
		}
	}
	return Event{}
}
