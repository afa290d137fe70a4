package logs

import (
	"strings"
	"time"
)

// A Record is a line without its envelope and quoting.
type Record struct {
	Text string
	// Source names the pod or unit that wrote the line, if the line does.
	Source string
	Stamp
}

// Decode unwraps a line of the current input, whatever its format.
func (r *Reader) Decode(line Line) Record {
	text := string(line.Text)
	var rec Record
	if r.table.comma != 0 {
		rec = r.table.row(text)
	}
	if rec.Text == "" {
		rec.Text = text
		if text[0] != '{' && (strings.Contains(text, `{""`) || strings.Contains(text, `,"`) && strings.Contains(text, `=""`)) {
			rec.Text = strings.ReplaceAll(text, `""`, `"`) // a CSV row without its header
		}
	}
	rec.Text = trimQuoting(stripColours(unescape(rec.Text)))
	switch inner := findStamp(rec.Text); {
	case inner.Whole && inner.Time == rec.Time-rec.Time%Time(time.Second):
		rec.Zone = inner.Zone // the export's column has the same time, and may have its fraction
	case inner.HasYear() || rec.Time == 0:
		rec.Stamp = inner
	default:
		rec.Stamp = refine(rec.Stamp, inner)
	}
	if rec.Source == "" {
		rec.Source = findSource(rec.Text)
	}
	rec.Text = payload(rec.Text)
	return rec
}

// Body returns the text after the time that kubectl or a CI system puts before
// every line, which the later lines of one message have too.
func (r *Record) Body() string {
	first, rest, _ := strings.Cut(r.Text, " ")
	if first = strings.Trim(first, "[]"); len(first) > len("2006-01-02T15:04:05") && first[10] == 'T' && firstClock(first).HasYear() {
		return trimQuoting(rest)
	}
	return r.Text
}

// StartsEntry reports whether body starts with a time, as a new log entry does.
func StartsEntry(body string) bool {
	const reach = len(`time="2006-01-02T15:04:05`)
	if strings.HasPrefix(body, `{"`) {
		// A response's body may quote a time too.
		return !strings.HasPrefix(body, `{"error":{`) && findStamp(body).Time != 0
	}
	return !strings.HasPrefix(body, `"`) && firstClock(body[:min(len(body), reach)]).Time != 0
}

// trimQuoting removes the margin of a Markdown quote or a Terraform error.
func trimQuoting(s string) string {
	if s != "" && (s[0] <= ' ' || s[0] == '>' || s[0] == '`' || s[0] == "│"[0]) {
		s = strings.TrimLeft(s, " \t>`│")
	}
	if s != "" && (s[len(s)-1] <= ' ' || s[len(s)-1] == '`') {
		s = strings.TrimRight(s, " \t`")
	}
	return s
}

// payload drops a kubectl, Docker or CRI envelope.
func payload(s string) string {
	if strings.HasPrefix(s, "[pod/") {
		_, s, _ = strings.Cut(s, " ")
	}
	if inner, ok := strings.CutPrefix(s, dockerPrefix); ok {
		if end := strings.LastIndex(inner, dockerStream); end >= 0 {
			inner = inner[:end]
		}
		return strings.TrimSpace(inner)
	}
	if s != "" && isDigit(s[0]) {
		if _, rest, _ := strings.Cut(s, " "); strings.HasPrefix(rest, "std") && len(rest) > 9 && rest[6] == ' ' && rest[8] == ' ' {
			return rest[9:]
		}
	}
	return s
}

// findSource reads the prefix that kubectl, stern, Compose or journald put
// before a line, or the field that a log shipper added.
func findSource(s string) string {
	if s == "" || isDigit(s[0]) && !strings.Contains(s[:min(len(s), 100)], "]: ") {
		return ""
	}
	if s[0] == '{' {
		return shipperSource(s)
	}
	first, rest, _ := strings.Cut(s, " ")
	if name, ok := strings.CutPrefix(first, "[pod/"); ok {
		return strings.TrimSuffix(name, "]")
	}
	if syslogMonth(s) != 0 && len(s) > len("Jan 02 15:04:05 ") {
		return syslogSource(s[len("Jan 02 15:04:05"):])
	}
	if isDigit(s[0]) {
		return syslogSource(" " + rest)
	}
	if isPodName(first) {
		return first
	}
	// With several namespaces, stern puts that first.
	if second, _, _ := strings.Cut(rest, " "); isName(first) && isPodName(second) {
		return second
	}
	return ""
}

// syslogSource reads " host unit[pid]: ", after any fraction of a second. It
// leaves out the pid, as a restart is the same story.
func syslogSource(s string) string {
	_, s, _ = strings.Cut(s, " ")
	name, _, ok := strings.Cut(s[:min(len(s), 100)], "[")
	if !ok || strings.Count(name, " ") != 1 || strings.HasSuffix(name, " ") {
		return ""
	}
	return name
}

func shipperSource(s string) string {
	for _, key := range [...]string{`_name":"`, `_UNIT":"`} {
		for rest := s; ; {
			before, after, ok := strings.Cut(rest, key)
			if !ok {
				break
			}
			if strings.HasSuffix(before, `"pod`) && strings.Contains(s, `"kubernetes":`) || strings.HasSuffix(before, `"_SYSTEMD`) {
				name, _, _ := strings.Cut(after, `"`)
				return name
			}
			rest = after
		}
	}
	return ""
}

// isPodName accepts a name with a dash and a generated or numbered ending.
func isPodName(s string) bool {
	i := strings.LastIndexByte(s, '-')
	if i <= 0 || i == len(s)-1 || !isName(s) {
		return false
	}
	suffix := s[i+1:]
	return strings.Trim(suffix, "0123456789") == "" || len(suffix) == 5 && !strings.ContainsAny(suffix, "aeiou")
}

func isName(s string) bool {
	for i := range len(s) {
		if c := s[i]; (c < 'a' || c > 'z') && !isDigit(c) && c != '-' && c != '.' {
			return false
		}
	}
	return s != ""
}
