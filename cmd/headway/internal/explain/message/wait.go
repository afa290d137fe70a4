package message

import "strings"

// wait recognises the three wordings of client-go's wait message:
//
//	Throttling request took 1.1s, request: GET:https://...
//	Waited for 1.1s due to client-side throttling, not priority and fairness, request: GET:https://...
//	"Waited before sending request" delay="1.1s" reason="client-side throttling, ..." verb="GET" URL="https://..."
//
// The last two also announce retries, with "retries: 2, ..." for a reason.
func wait(s string, m Marks) Event {
	var e Event
	rest, retry := s, false
	switch {
	case m.has(markWaitedOld):
		rest = after(s, "request took ")
		e.Delay = parseDelay(withUnit(rest))
	case m.has(markWaitedNew):
		delay := afterKey(s, "delay")
		if m.has(markClientSide) || tokenEnd(strings.TrimPrefix(delay, `"`)) < len(strings.TrimPrefix(delay, `"`)) {
			e.Delay = parseDelay(value(delay)) // otherwise its digits may be cut
		}
		retry = !m.has(markClientSide) && strings.HasPrefix(field(s, "reason"), "r")
	case m.has(markWaited):
		rest = after(s, "aited for ")
		delay := withUnit(rest)
		e.Delay, rest = parseDelay(delay), rest[tokenEnd(rest):]
		retry = rest != "" && startsLike(rest, ", retries: ")
		// Many programs wait for things, so a cut line has to show whose it is.
		ours := m.has(markClientSide) || retry && len(rest) > len(", retries") ||
			strings.HasPrefix(rest, " due to client-side") ||
			(retry || startsLike(rest, " due to client-side")) && strings.Contains(s, "request.go")
		if !ours {
			return Event{}
		}
	case m.has(markServerSide):
		if retry = strings.Contains(s, "retry-reason"); !retry {
			return Event{}
		}
	case !strings.Contains(s, "fairness, request: ") && field(s, "verb") == "":
		return Event{} // somebody quoting the message, rather than its tail
	}

	verb, url := findRequest(rest)
	t := parseTarget(url)
	e.Operation = t.operation(verb)
	// A short URL at the end of the line was probably cut: only discovery has so
	// short a path, and its URLs always end in a timeout parameter.
	short := (t.Resource == "" || t.Resource == "namespaces" || strings.HasPrefix("namespaces", t.Resource)) &&
		!strings.Contains(url, "?") && endsLoosely(s, url)
	e.Cut = short
	switch {
	case retry:
		e.Lease = t.lease()
		return retried(s, m, e)
	case short && (verb == "" || verb == "GET"):
		e.Kind, e.Operation = WaitUnclear, Operation{}
		if t.Resource == "" {
			e.Operation.Subresource = apiGroup(url)
		}
	case short:
		e.Kind, e.Operation = Wait, Operation{}
	case t.api && t.Resource == "":
		e.Kind = WaitDiscovery
	case t.isElection():
		e.Kind, e.Lease = WaitLease, t.lease()
	default:
		e.Kind = Wait
	}
	return e
}

// retried classifies a wait before a retry, which isn't client-side throttling.
func retried(s string, m Marks, e Event) Event {
	e.Delay = 0
	reason := after(s, "retry-reason: ")
	switch {
	case !m.has(markServerSide) && !strings.HasPrefix(reason, "due to s"):
		if e.Kind, e.Detail = Fault, ServerErr; startsLike("due to ", reason) && len(reason) <= len("due to ") {
			e.Kind, e.Detail = RetriedUnclear, ""
		}
	case e.Operation.Subresource == "eviction" && strings.Contains(s, "retry-after: 10s"):
		e.Kind = EvictionBlocked // 10 s is the delay for a budget that isn't processed yet; overload gives 1, 2, 4...
	default:
		e.Kind, e.Detail = Retried, Overload
	}
	return e
}

// endsLoosely reports whether no quote or bracket shows where url ends in s.
func endsLoosely(s, url string) bool {
	_, rest, _ := strings.Cut(s, url)
	return url == "" || rest == "" || rest[0] == ' '
}

// withUnit returns the duration that s starts with, or "" if its unit is cut off.
func withUnit(s string) string {
	if s = s[:tokenEnd(s)]; strings.HasSuffix(s, "s") {
		return s
	}
	return ""
}

// startsLike reports whether s starts with phrase, or is phrase cut short.
func startsLike(s, phrase string) bool {
	s = strings.TrimRight(s, ".…")
	return strings.HasPrefix(s, phrase) || strings.HasPrefix(phrase, s)
}
