package logs

import (
	"bytes"
	"regexp"
	"strings"
)

// logSign matches a level, a message field, a source position or an error, in any logger's spelling.
var logSign = regexp.MustCompile(`\b(TRACE?|DEBUG?|INFO|NOTICE|WARN(ING)?|ERROR?|FATAL?|PANIC?|CRIT(ICAL)?|SEVERE|DBG|INF|WRN|ERR|FTL|FAILED)\b|` +
	`(?i:[\[<(](trace|debug|info|notice|warn(ing)?|error|fatal|crit)[\]>)]|\b(level|lvl|severity|msg|err|error)("?=|":)|"(log|message)":|` +
	`^(error|warning|normal|panic|fatal|traceback|headway:)|(error|exception|failed|failure)\b[^.?]*: )|\.go:|Exception|^[IWEF]\d{4} `)

// looksLogged reports whether a program could have logged a line: it has a
// time, a level or a message field, or is an error. Prose and manifests don't.
func looksLogged(text []byte) bool {
	const reach = 200
	s := trimQuoting(string(bytes.ToValidUTF8(text[:min(len(text), reach)], nil)))
	// kubectl says this in place of a log that it can't get.
	if strings.HasPrefix(s, "Error from server (NotFound)") || strings.HasPrefix(s, "Error from server (BadRequest)") {
		return false
	}
	first, _, _ := strings.Cut(s, " ")
	isField := strings.HasSuffix(first, ":") && !isDigit(first[0]) && strings.Count(first, ".") < 2 // "creationTimestamp:", and no exception's class
	isChain := strings.Contains(s, ": ") && first != "-"                                            // as in "opening the store: no such file"
	return logSign.MatchString(s) || !isField && (findStamp(s).Time != 0 || clockOnly(s) || isChain && !proseSign.MatchString(s))
}

// proseSign matches a question, a comment, a heading or somebody speaking of themselves.
var proseSign = regexp.MustCompile(`\?$|^(#+ |//)|(^|[.!?] )(I|I'm|I've|We|We're|We've|Our|My) |\b(I|we) (am|are|was|were|get|got|see|saw|have|keep|think|hit)\b`)

// IsProse reports whether a person wrote a line, and no program.
func IsProse(text string) bool { return proseSign.MatchString(text) && !looksLogged([]byte(text)) }

// clockOnly reports whether s starts with a time of day, as in "[10:31:05]".
func clockOnly(s string) bool {
	s = strings.TrimPrefix(s, "[")
	return len(s) >= len("15:04:05") && s[2] == ':' && s[5] == ':' && number(s[:2]+s[3:5]+s[6:8]) >= 0
}
