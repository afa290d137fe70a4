package logs

import (
	"slices"
	"strings"
)

// A table is the layout of a CSV export. Rows are split here, not by
// encoding/csv, because they are taken one line at a time and may be cut.
type table struct {
	comma byte
	// Columns count from 1, and 0 is none.
	message, time, source int
	dates                 dates
	// fields has a key, or "", for each column of an export of Cloud Logging's
	// audit entries. That has no message, so its rows become key="value" pairs.
	fields []string
}

// parseHeader returns the zero table unless line names a message column.
func parseHeader(line string) table {
	const longest = 4096
	if len(line) > longest {
		return table{}
	}
	for _, comma := range []byte(",;\t") {
		t, columns := table{comma: comma}, 0
		var names []string
		for rest := line; rest != ""; {
			var name string
			name, rest = nextCell(rest, comma)
			if strings.ContainsAny(name, ":={") { // a log line with a word like "log" in it
				t.message = 0
				break
			}
			columns++
			names = append(names, auditKey(name))
			t.name(strings.ToLower(strings.Trim(name, "@_ ")), columns)
		}
		if slices.Contains(names, "methodName") && slices.Contains(names, "resourceName") {
			t.message, t.fields = 0, names
			return t
		}
		if t.message != 0 && columns > 1 {
			return t
		}
	}
	return table{}
}

// auditKey returns the key in an audit entry of a column such as
// protoPayload.methodName, however it is spelled, or "".
func auditKey(column string) string {
	plain := func(s string) string {
		return strings.ToLower(strings.NewReplacer(" ", "", "_", "", ".", "", ":", "").Replace(s))
	}
	for _, key := range [...]string{"methodName", "resourceName", "principalEmail", "callerSuppliedUserAgent", "status: code"} {
		if strings.HasSuffix(plain(column), plain(key)) {
			return key
		}
	}
	return ""
}

func (t *table) name(name string, column int) {
	switch name[strings.LastIndexByte(name, '.')+1:] {
	case "message", "line", "log", "content", "raw", "textpayload", "logmessage", "logentry", "log_s":
		if t.message == 0 {
			t.message = column
		}
	case "time", "timestamp", "date", "datetime", "timegenerated", "timegenerated [utc]", "timegenerated [local time]":
		t.time = column
	case "pod", "pod_name", "podname", "logstream", "logstreamname":
		t.source = column
	}
}

// row returns no text for a line that isn't a row of this table, such as the
// second line of a cell.
func (t *table) row(line string) Record {
	var rec Record
	for column := 1; line != ""; column++ {
		var cell string
		cell, line = nextCell(line, t.comma)
		if column <= len(t.fields) && t.fields[column-1] != "" {
			rec.Text += t.fields[column-1] + `="` + strings.Trim(cell, `" `) + `" `
		}
		switch column {
		case t.message:
			rec.Text = cell
		case t.time:
			rec.Stamp = t.dates.read(cell)
		case t.source:
			rec.Source = cell
		}
	}
	if t.time != 0 && t.time < t.message && rec.Time == 0 && findStamp(rec.Text).Time == 0 {
		return Record{}
	}
	return rec
}

func nextCell(s string, comma byte) (cell, rest string) {
	if s[0] != '"' {
		if i := strings.IndexByte(s, comma); i >= 0 {
			return s[:i], s[i+1:]
		}
		return s, ""
	}
	out := make([]byte, 0, len(s))
	for i := 1; i < len(s); i++ {
		if s[i] == '"' {
			i++
			if i == len(s) || s[i] == comma {
				return string(out), s[min(i+1, len(s)):]
			}
			if s[i] != '"' {
				out = append(out, '"')
			}
		}
		out = append(out, s[i])
	}
	return string(out), ""
}
