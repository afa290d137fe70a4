package logs

import (
	"bytes"
	"strings"
)

// looksLogged reports whether a program could have logged a line: it has a
// time, a level or a message field, or is an error. Prose and manifests don't.
func looksLogged(text []byte) bool {
	const reach = 200
	s := trimQuoting(string(bytes.ToValidUTF8(text[:min(len(text), reach)], nil)))
	first, _, _ := strings.Cut(s, " ")
	switch strings.ToLower(first) {
	case "error", "error:", "warning", "warning:", "panic:", "fatal:", "traceback", "normal", "headway:":
		// kubectl says this in place of a log that it can't get.
		return !strings.HasPrefix(s, "Error from server (NotFound)") && !strings.HasPrefix(s, "Error from server (BadRequest)")
	}
	for _, sign := range [...]string{"level=", `"level"`, "msg=", `"msg"`, `"log"`, "INFO", "WARN", "ERROR", "DEBUG", ".go:", "Exception"} {
		if strings.Contains(s, sign) {
			return true
		}
	}
	isField := strings.HasSuffix(first, ":") && !isDigit(first[0]) // as in "creationTimestamp: ..."
	return !isField && (findStamp(s).Time != 0 || clockOnly(s))
}

// clockOnly reports whether s starts with a time of day, as in "[10:31:05]".
func clockOnly(s string) bool {
	s = strings.TrimPrefix(s, "[")
	return len(s) >= len("15:04:05") && s[2] == ':' && s[5] == ':' && number(s[:2]+s[3:5]+s[6:8]) >= 0
}
