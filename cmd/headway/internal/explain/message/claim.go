package message

import "strings"

// A claim is how much a line says about a throttled call.
type claim uint8

const (
	claimsNothing claim = iota
	// claimsStatus is a 429, or its name, and no more.
	claimsStatus
	// claimsLimit is a statement that a call was throttled, rate limited or told to slow down.
	claimsLimit
)

// claim reads a line for its meaning, whoever wrote it. It finds the words that
// speak of a limit being reached, and mention.go then rules out those that only
// mention one.
func (s *sentence) claim() claim {
	best := claimsNothing
	failed := s.speaksOfFailure()
	s.findError(failed)
	for i := range s.words {
		p, c := s.claimAt(i, failed)
		if c > best && !s.isMention(p) {
			if best = c; best == claimsLimit {
				break
			}
		}
	}
	if best == claimsStatus && !failed && s.isSetUp() {
		return claimsNothing
	}
	return best
}

func (s *sentence) speaksOfFailure() bool {
	return s.has("error", "err", "erro", "exception", "failed", "failure", "fatal", "fata", "warn", "warning", "unable", "cannot",
		"rejected", "refused", "denied", "retry", "retrying", "unexpected", "403", "503")
}

// claimAt returns the claim that starts at, or is built around, the word at i.
func (s *sentence) claimAt(i int, failed bool) (span, claim) {
	one, two, next := span{i, i}, span{i, i + 1}, s.beside(i, 1)
	switch word := s.at(i); {
	case word == "429":
		if s.isStatus(i, failed) {
			return one, claimsStatus
		}
	case word == "toomanyrequests":
		return one, claimsStatus
	case word == "too" && next == "many":
		return s.tooMany(i)
	case word == "throttled", word == "ratelimited":
		return one, claimsLimit
	case word == "rate" && next == "limited",
		word == "flood" && (next == "wait" || next == "control" && s.beside(i, 2) == "exceeded"),
		word == "enhance" && next == "your" && !s.has("pings"),                                           // HTTP/2 sends it for keep-alives too
		word == "limiting" && oneOf(next, "requests", "connections") && oneOf(s.at(i+2), "excess", "by"), // nginx
		word == "rejected" && next == "execution" && oneOf(s.beside(i, -1), "es", "search", "os"):        // Elasticsearch and OpenSearch
		return two, claimsLimit
	case oneOf(word, "throttling", "throttle", "ratelimit", "ratelimits", "ratelimiting"):
		return s.aboutRateLimit(one, failed)
	case word == "rate" && oneOf(next, "limit", "limits", "limiting"):
		return s.aboutRateLimit(two, failed)
	case oneOf(next, "limit", "limits", "quota", "rate") && namesTraffic(word):
		if oneOf(s.beside(i, -1), "your", "the") && oneOf(s.beside(i, -2), "reduce", "lower", "decrease") {
			return two, claimsLimit
		}
		return s.reached(two, failed)
	case word == "your" && next == "quota":
		return s.reached(two, false)
	case oneOf(word, "quota", "limit") && s.has429:
		return s.reached(one, false)
	case word == "rate" && next == "exceeded" && oneOf(s.beside(i, -1), "", "the", "your", "maximum", "max", "allowed", "exception", "error", "429") &&
		s.nearby(two, 3, "threshold") < 0:
		return two, claimsLimit
	case oneOf(word, "throughput", "qps", "tps", "rps"), word == "per" && namesPeriod(next):
		return s.rateExceeded(one)
	case word == "slow" && next == "down":
		if (failed || s.beside(i, -1) == "please") && oneOf(s.beside(i, 2), "", "and", "please", "you", "your", "read", "write", "error", "exception", "status") {
			return two, claimsLimit
		}
	case word == "too" && oneOf(next, "fast", "quickly", "frequent", "frequently", "often"):
		if failed && s.nearby(two, 5, "you", "requests", "calls", "calling", "sending") >= 0 {
			return two, claimsLimit
		}
	}
	return span{}, claimsNothing
}

// namesTraffic reports whether a limit with this word before it is on calls over time.
func namesTraffic(word string) bool {
	return oneOf(word, "request", "requests", "api", "call", "calls", "operation", "rate", "usage", "concurrency", "bandwidth", "burst",
		"daily", "hourly", "monthly", "frequency", "ingestion", "sending", "write", "qps", "tps", "rps", "rpm", "tpm")
}

func namesPeriod(word string) bool {
	return oneOf(word, "second", "sec", "minute", "min", "hour", "day")
}

// isStatus tells the status 429 from a count, an ID or a line number.
func (s *sentence) isStatus(i int, failed bool) bool {
	if id := s.identifier(i); id.last > i || id.first < i && !oneOf(s.at(i-1), "http", "status", "code", "error") {
		return false
	}
	previous, next := s.at(i-1), s.beside(i, 1)
	switch {
	case oneOf(next, "too", "client", "status", "error", "errors", "response", "responses", "resource", "retry"):
		return true
	case oneOf(previous, "code", "statuscode", "status", "http", "resp") && s.at(i-2) != "exit",
		s.at(i-3) == "http" && isNumber(previous), s.at(i-2) == "http" && isNumber(previous): // HTTP/1.1 and HTTP/2
		return true
	case oneOf(previous, "http", "https"): // a URL came between
		return failed || s.has("get", "post", "put", "patch", "delete", "head")
	case strings.HasSuffix(next, "s") || oneOf(next, "of", "in", "out", "kb", "mb"): // a count
		return false
	case oneOf(previous, "error", "exception", "response", "returned", "responded"):
		return true
	}
	return failed && oneOf(previous, "got", "received", "with", "a", "failed", "answered", "err")
}

// tooMany reads "too many requests", which is also the name of the status, and
// the likes of "too many concurrent API calls".
func (s *sentence) tooMany(i int) (span, claim) {
	if oneOf(s.beside(i, 2), "requests", "request") {
		if oneOf(s.beside(i, -1), "made", "making", "sent", "sending", "received") {
			return span{i, i + 2}, claimsLimit
		}
		return span{i, i + 2}, claimsStatus
	}
	for n := 2; n <= 4; n++ {
		switch word := s.beside(i, n); {
		case oneOf(word, "requests", "calls", "queries", "operations", "updates", "invocations", "emails"),
			word == "attempts" && oneOf(s.at(i+n-1), "login", "in"):
			return span{i, i + n}, claimsLimit
		case oneOf(word, "", "failed", "failing", "bad", "invalid", "slow", "nested", "recursive", "in", "for", "to"):
			return span{}, claimsNothing
		}
	}
	return span{}, claimsNothing
}

// aboutRateLimit judges the words "rate limit" or "throttling" at p. Unlike
// other limits, these also count as the name or the reason of an error.
func (s *sentence) aboutRateLimit(p span, failed bool) (span, claim) {
	if q, c := s.reached(p, failed); c != claimsNothing {
		return q, c
	}
	previous, next := s.beside(p.first, -1), s.beside(p.last, 1)
	switch {
	case oneOf(next, "error", "exception", "errors", "detected", "encountered", "occurred", "triggered", "violation", "response"):
		return span{p.first, p.last + 1}, claimsLimit
	case oneOf(previous, "encountered", "detected", "triggered", "got", "received") && oneOf(next, "", "from", "on", "for", "while"),
		strings.HasSuffix(s.at(p.last), "ing") && oneOf(previous, "is", "are", "was", "were") && oneOf(next, "us", "you", "your", "our", "requests", "calls", "this"),
		previous == "" && next == "" && oneOf(s.at(p.first-1), "error", "err", "reason", "code") && failed,
		s.isReason(p, failed),
		s.nearby(p, 3, "reset", "resets") >= 0 && s.nearby(p, 6, "waiting", "sleeping") >= 0,
		next == "" && oneOf(s.at(p.last+1), "retrying", "backing", "sleeping"),
		oneOf(next, "your", "you") && strings.HasSuffix(s.at(p.last), "ing"),
		s.isSubjectOfError(p):
		return p, claimsLimit
	}
	return span{}, claimsNothing
}

// isSubjectOfError reports whether an error speaks of the limit at p itself,
// in whatever words, and not of reading it or setting it up.
func (s *sentence) isSubjectOfError(p span) bool {
	// Before another noun, as in "rate limit service", it only describes that.
	standsAlone := oneOf(s.beside(p.last, 1), "", "for", "on", "by", "from", "of", "in", "at", "and", "please", "try", "while", "with",
		"was", "has", "is", "applies", "applied", "active", "the", "so", "retry", "wait") || strings.HasPrefix(s.rest(p.last), " (")
	return standsAlone && s.hasError && s.nearby(p, 5, "parse", "parsing", "read", "reading", "load", "loading", "get", "getting", "fetch", "fetching",
		"check", "checked", "checking", "set", "setting", "update", "updating", "create", "creating", "delete", "deleting", "configure", "configuring",
		"apply", "applying", "initialize", "init", "determine", "retrieve", "invalid", "missing", "unknown", "unsupported", "required", "must", "remaining") < 0 &&
		!strings.HasPrefix(strings.TrimLeft(s.rest(p.last), `"'`), "=") && !strings.HasPrefix(s.rest(p.last), `":`)
}

// findError notes whether the line reports an error, and doesn't only have a field for one.
func (s *sentence) findError(failed bool) {
	for i, w := range s.words {
		s.has429 = s.has429 || w.text == "429" && s.isStatus(i, failed) && !s.isMention(span{i, i})
		s.hasError = s.hasError || s.has429 ||
			oneOf(w.text, "error", "erro", "exception", "failed", "fatal") && !oneOf(s.at(i+1), "0", "null", "nil", "none", "false")
	}
}

// isReason reads "failed due to request throttling" and "blocked by the rate limit".
func (s *sentence) isReason(p span, failed bool) bool {
	for n := 1; n <= 4; n++ {
		switch word, before := s.beside(p.first, -n), s.beside(p.first, -n-1); {
		case word == "to" && before == "due", word == "of" && before == "because":
			return failed || s.has("backing", "waiting", "sleeping", "delayed", "delaying", "dropped")
		case word == "by":
			return oneOf(before, "blocked", "rejected", "denied", "refused")
		}
	}
	return false
}

// reached looks for a verb that says that the limit at p was reached.
func (s *sentence) reached(p span, failed bool) (span, claim) {
	verb := s.nearby(p, 8, "exceeded", "reached", "exhausted", "surpassed", "breached", "violated")
	if verb < 0 {
		verb = s.nearby(p, 3, "hit", "hitting")
	}
	if verb < 0 && failed {
		verb = s.nearby(p, 6, "exceed", "exceeds", "exceeding", "over")
	}
	if too := s.nearby(p, 2, "too"); verb < 0 && too > p.last && oneOf(s.beside(too, 1), "high", "large") {
		verb = too + 1
	}
	return s.withVerb(p, verb)
}

// rateExceeded reads "exceeded 10 calls per second". A benchmark reaches such a
// rate too, so the line has to speak of a limit, or of an error.
func (s *sentence) rateExceeded(p span) (span, claim) {
	const reach = 12
	verb := s.nearby(p, reach, "exceeded", "exceeds", "exceed")
	limited := s.nearby(p, reach, "limit", "quota", "maximum", "max", "allowed", "provisioned", "capacity") >= 0
	if verb < 0 && limited {
		verb = s.nearby(p, reach, "reached", "exhausted")
	}
	if !limited && !oneOf(s.at(p.first-1), "requests", "calls", "queries") && verb != p.last+1 || s.nearby(p, reach, "threshold", "target", "expected", "baseline") >= 0 {
		return span{}, claimsNothing
	}
	return s.withVerb(p, verb)
}

// withVerb widens p to the verb, unless that has another subject, as in
// "deadline exceeded while reading the rate limit".
func (s *sentence) withVerb(p span, verb int) (span, claim) {
	if verb < 0 || oneOf(s.beside(verb, -1), "deadline", "timeout", "retries", "attempts", "cache", "be") && verb-1 != p.last {
		return span{}, claimsNothing
	}
	return span{min(p.first, verb), max(p.last, verb)}, claimsLimit
}
