package message

import "strings"

func (l *line) lease() Event {
	if !l.has(markLeaseCall | markRenewFailed | markLeaseLost | markLeaseAcquired) {
		return Event{}
	}
	// client-go's "failed to renew lease" ends the term, and gives no reason but
	// time. Other clients use those words for one call, and say why it failed.
	explained := l.has(markRenewFailed) && (l.has(markShed|markTooMany|mark429|markNetwork) || l.mentions(hintNetwork|hintKubeClient)) &&
		!l.has(markLeaseLost)
	var e Event
	switch {
	case l.has(markLeaseCall):
		e = l.leaseCall()
	case !l.has(markRenewFailed | markLeaseLost):
		if !l.otherLease() {
			e.Kind = LeaseAcquired
		}
	case l.has(markCanceled) || l.contains("after stop sequence"):
		e.Kind = Shutdown
	case l.otherLease():
	case explained:
		e = l.leaseCall()
	case l.contains("leader election lost"):
		e.Kind, e.Detail = LeaseLost, Manager
	default:
		e.Kind = LeaseLost
	}
	e.Lease = leaseName(l.text)
	return e
}

func (l *line) otherLease() bool { return l.mentions(hintOtherLease) && !l.mentions(hintElection) }

func (l *line) leaseCall() Event {
	// Databases and queues acquire locks too.
	if containsAny(l.text, "acquiring lock", "renewing lock") && !l.mentions(hintElection) {
		return Event{}
	}
	e := Event{Kind: LeaseFault}
	switch {
	case l.has(markRefused) || l.contains("rate: Wait("):
		e.Kind = LeaseRefused
	case l.has(markEtcd) && !l.has(markEtcdBusy):
		e.Detail = Etcd
	case l.contains("renew") && l.otherLease() && !l.has(markEtcdBusy):
		return Event{}
	case l.has(markShed|markTooMany|mark429) || l.serverRejectedHeadway():
		e.Kind, e.Detail = LeaseRejected, l.rejectionDetail()
		e.Operation = Operation{Verb: statusOperation(l.text).Verb, Resource: "leases"}
	case l.has(markNetwork) || l.mentions(hintNetwork):
		e.Detail = Network
	case l.has(markSlow):
		e.Detail = Slow
	case l.has(markCanceled):
		if e.Kind = Shutdown; l.has(markLimiter) {
			e.Kind = LimiterCanceled
		}
	case l.has(markExpired):
		if e.Kind = LeaseExpired; !l.has(markLimiter) && l.contains("://") {
			e.Kind, e.Detail = LeaseTimeout, Slow
		}
	case l.has(markConflict):
		e.Kind = LeaseConflict
	case l.has(markDenied):
		e.Detail = Denied
	case l.mentions(hintTimeout):
		e.Kind, e.Detail = LeaseTimeout, Slow
	case l.contains("Received status"): // fabric8 quotes the server's answer after the URL
		e.Detail = ServerErr
	case l.contains("://"):
		e.Detail, e.Cut = Network, true // it has a URL, so it got past the limiter
	case l.mentions(hintServerError):
		e.Detail = ServerErr
	case l.has(markLimiter):
		e.Kind, e.Cut = LeaseExpired, true
	case l.mentions(hintElection):
		// The reason may be on the next line: the rest of a wrapped one, or an exception.
		e.Kind = LeaseUnexplained
		e.Open = l.contains("LeaderElector") || l.contains("LeaseLock")
		e.Cut = !e.Open
	default:
		return Event{}
	}
	return e
}

// leaseName returns the "namespace/name" or "name" of the Lease that a line
// about an election names, or "".
func leaseName(s string) string {
	if name := parseTarget(findURL(s)).lease(); name != "" {
		return name
	}
	for _, key := range [...]string{"lock", "lease"} {
		if name := field(s, key); strings.Contains(name, "/") || name != "" && strings.Contains(s, key+"=") {
			return name
		}
	}
	for _, lead := range [...]string{"lease ", "resource lock "} {
		rest := after(s, lead)
		if name := strings.TrimRight(rest[:tokenEnd(rest)], ":."); strings.Contains(name, "/") {
			return name
		}
	}
	// fabric8 writes "LeaseLock: namespace - name (identity)".
	if namespace, rest, ok := strings.Cut(after(s, "LeaseLock: "), " - "); ok {
		return namespace + "/" + rest[:tokenEnd(rest)]
	}
	return ""
}

// SameLease reports whether two values of [Event.Lease] can name one Lease.
func SameLease(a, b string) bool {
	return a != "" && b != "" && (a == b || strings.HasSuffix(a, "/"+b) || strings.HasSuffix(b, "/"+a))
}
