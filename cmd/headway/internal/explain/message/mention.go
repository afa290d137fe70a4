package message

import "strings"

// isMention reports whether the words at p only mention a limit: in a setting,
// a name, a warning of what might happen, or about something other than a call.
func (s *sentence) isMention(p span) bool {
	return s.isUnreal(p) || s.isListed(p) || s.isName(p) || s.isSetting(p) || s.isNotACall(p)
}

// isUnreal reports whether the words at p are denied, supposed or source code.
func (s *sentence) isUnreal(p span) bool {
	for i := p.first + 1; i < p.last; i++ {
		if oneOf(s.at(i), "not", "never", "nearly", "almost", "may", "might", "will", "would", "if", "when", "once", "until") {
			return true
		}
	}
	const reach = 5
	for n := 1; n <= reach; n++ {
		switch word := s.beside(p.first, -n); {
		case oneOf(word, "", "because", "due", "as", "since", "but", "and", "with", "got", "received", "returned"):
			return false
		case oneOf(word, "not", "t", "never", "no", "0", "zero"): // "t" ends "wasn't"
			// In "could not list repos rate limit exceeded", it denies something else.
			if n <= 2 || n == 3 && oneOf(s.beside(p.first, -1), "were", "was", "been", "being") {
				return true
			}
		case oneOf(word, "avoid", "avoids", "avoiding", "prevent", "prevents", "without", "if", "unless", "case", "whenever", "before", "risk",
			"approaching", "nearing", "close", "simulate", "simulating", "ignore", "handle", "handles", "except", "catch", "raise", "throw", "import", "class"):
			return true
		case oneOf(word, "may", "might", "will", "would", "can", "could", "should"):
			// "This request would exceed your rate limit" is a refusal.
			if next := s.at(p.first - n + 1); !oneOf(next, "not", "t", "exceed") {
				return true
			}
		case oneOf(word, "when", "once") && !strings.HasSuffix(s.at(p.first-n+1), "ing"): // not "error when calling"
			return true
		}
	}
	return false
}

// isListed reports whether p is in a list of what the program would retry.
func (s *sentence) isListed(p span) bool {
	const reach = 10
	for i := p.first - 1; i >= max(p.first-reach, 0); i-- {
		word, previous := s.at(i), s.at(i-1)
		if oneOf(word, "codes", "statuses", "forcelist") ||
			word == "on" && oneOf(previous, "retry", "retries", "retried", "backoff") && p.first-i <= reach/2 ||
			oneOf(word, "errors", "exceptions") && oneOf(previous, "retry", "retryable", "retriable", "ignored") {
			return true
		}
	}
	if s.isValueOfSetting(p) {
		return true
	}
	if s.at(p.first) != "429" {
		return false
	}
	// A count of them that is 0, or the first of a list.
	next := s.at(p.last + 1)
	return next == "0" && !strings.HasPrefix(s.rest(p.last), " ") || oneOf(next, "500", "502", "503") && strings.HasPrefix(s.rest(p.last), ",") ||
		oneOf(next, "count", "total", "responses", "errors") && s.at(p.last+2) == "0"
}

// isValueOfSetting reads "limit-req-status-code: 429" and `throttle_message="Slow down"`.
func (s *sentence) isValueOfSetting(p span) bool {
	if p.first == 0 || !oneOf(s.at(p.first-1), "code", "status", "message", "msg", "response", "body", "text") {
		return false
	}
	for i := s.identifier(p.first - 1).first; i < p.first-1; i++ {
		if oneOf(s.at(i), "limit", "ratelimit", "throttle", "reject", "rejection", "deny", "retry") {
			return true
		}
	}
	return false
}

// isSetUp reports whether a line tells of starting or configuring something.
func (s *sentence) isSetUp() bool {
	return s.has("configured", "config", "configuration", "settings", "initialized", "initializing", "enabled", "registered") && s.has("limit", "limiter", "limiting", "ratelimit", "throttle", "throttling")
}

// isName reports whether p is part of the name of something other than an
// error, such as a function, a pod, a flag or a metric.
func (s *sentence) isName(p span) bool {
	first, last := s.identifier(p.first).first, s.identifier(p.last).last
	if before := s.text[:s.words[first].start]; strings.HasSuffix(before, "--") || strings.HasSuffix(before, "/") || strings.HasPrefix(s.rest(last), "()") {
		return true
	}
	if last > p.last && !oneOf(s.at(last), "error", "exception", "err", "fault", "read", "write", "exceeded", "reached") && !s.isErrorCode(p, span{first, last}) {
		return true
	}
	for i := first; i < p.first; i++ {
		if s.words[i+1].joint == '-' || s.words[i+1].joint == '/' ||
			oneOf(s.at(i), "test", "add", "new", "is", "on", "handle", "retry", "with", "num", "nr", "total", "enable", "disable", "check", "skip") {
			return true
		}
	}
	// The value of a key such as "pod" is a name, whatever it reads like.
	return first == s.identifier(p.last).first && s.beside(first, -1) == "" &&
		oneOf(s.at(first-1), "pod", "namespace", "controller", "queue", "logger", "component", "metric", "alertname", "flag", "feature")
}

// isErrorCode reports whether the identifier around p is the code of an error,
// with more words after the limit's: RATE_LIMITED_BY_GATEWAY, or ThrottledForTenant.
func (s *sentence) isErrorCode(p, identifier span) bool {
	name := s.text[s.words[identifier.first].start : len(s.text)-len(s.rest(identifier.last))]
	isConstant := name == strings.ToUpper(name) && !strings.HasPrefix(s.rest(identifier.last), "=")
	return s.hasError && !strings.ContainsAny(name, "-./") && (isConstant || oneOf(s.at(p.last+1), "for", "by", "on", "per"))
}

// isSetting reports whether p is a key with a value, or describes how a limit is set up.
func (s *sentence) isSetting(p span) bool {
	id := s.identifier(p.last)
	rest := strings.TrimLeft(s.rest(id.last), `"'`)
	if id.first <= p.first && s.at(p.first) != "429" && (strings.HasPrefix(rest, "=") || strings.HasPrefix(rest, ":")) {
		value, isError := s.at(id.last+1), oneOf(s.at(id.last), "error", "exception")
		switch {
		case oneOf(value, "false", "0", "null", "nil", "none", "no", "off", "disabled"):
			return true
		case value == "true":
			return id != p
		case (isNumber(value) || value == "") && value != "429" && !isError && s.beside(id.last+1, 1) == "" && s.beside(id.first, -1) == "":
			return true
		}
	}
	next := s.beside(p.last, 1)
	return oneOf(next, "to", "at") && isNumber(s.beside(p.last, 2)) && oneOf(s.at(p.last), "limited", "throttled") ||
		p.first == p.last && s.beside(p.first, -1) == "" && s.at(p.first) == "throttled" && isNumber(next) && s.beside(p.last, 3) == "" && next != "429" || // "throttled 12ms"
		next != "" && oneOf(s.at(p.last), "limited", "throttled", "ratelimited") && !s.hasError && // "starting a throttled worker"
			oneOf(s.beside(p.first, -1), "a", "the", "new", "using", "starting", "started", "creating", "created", "stopping", "stopped") ||
		s.isZeroCount(id.last) || next != "" && s.isZeroCount(p.last+1) ||
		oneOf(next, "queue", "workqueue", "client", "transport", "handler", "logger", "reader", "writer", "retries", "will") && s.at(p.first) != "429" ||
		s.nearby(p, 4, "enabled", "disabled", "initialized", "initializing", "registered", "registering", "installed") >= 0
}

// isZeroCount reports whether the word at i is followed by ": 0".
func (s *sentence) isZeroCount(i int) bool {
	return strings.HasPrefix(s.rest(i), ":") && s.at(i+1) == "0" && s.beside(i+1, 1) == ""
}

// isNotACall reports whether the limit at p is on something else, such as a
// processor, a disk, a work queue or the log itself.
func (s *sentence) isNotACall(p span) bool {
	if s.at(p.first) == "429" || s.at(p.first) == "too" {
		return false
	}
	return s.beside(p.first, -1) == "side" && s.at(p.first) == "throttling" || // a piece of client-go's wait message
		s.nearby(p, 5, "cpu", "cpus", "cfs", "cgroup", "thermal", "thermally", "clock", "gpu", "memory", "disk", "io", "merge", "merges", "compaction",
			"replication", "requeue", "requeued", "requeueing", "requeuing", "workqueue", "logging", "suppressed", "icmp", "frame", "animation") >= 0 ||
		oneOf(s.beside(p.first, -1), "log", "container") || s.beside(p.first, -2) == "log" && oneOf(s.beside(p.first, -1), "message", "messages", "output") ||
		s.fromSystemLog()
}

// fromSystemLog reports whether the kernel or a log daemon wrote the line. They limit their own messages.
func (s *sentence) fromSystemLog() bool {
	const reach = 120
	return containsAny(s.text[:min(len(s.text), reach)], "kernel: ", "journald", "rsyslogd", "imjournal")
}
