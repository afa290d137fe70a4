package logs

import (
	"bytes"
	"strconv"
	"strings"
)

const escape = 0x1b

// appendPlain appends text without its terminal escape sequences.
func appendPlain(dst, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, escape)
		if i < 0 {
			return append(dst, text...)
		}
		dst, text = append(dst, text[:i]...), text[i+1:]
		if len(text) == 0 || text[0] != '[' {
			continue
		}
		n := 1
		for n < len(text) && text[n] < '@' {
			n++
		}
		text = text[min(n+1, len(text)):]
	}
}

// unescape undoes any depth of JSON or Go quoting. It doesn't parse, so it
// works on a cut line too. Line breaks become spaces.
func unescape(s string) string {
	i := strings.IndexByte(s, '\\')
	if i < 0 {
		return s
	}
	var out strings.Builder
	out.Grow(len(s))
	for ; i >= 0; i = strings.IndexByte(s, '\\') {
		out.WriteString(s[:i])
		for i < len(s) && s[i] == '\\' {
			i++
		}
		s = s[i:]
		switch {
		case s == "":
		case s[0] == 'n' || s[0] == 'r' || s[0] == 't':
			out.WriteByte(' ')
			s = s[1:]
		case s[0] == 'u' && len(s) >= len("u0000"):
			if r, err := strconv.ParseUint(s[1:5], 16, 16); err == nil {
				out.WriteRune(rune(r))
				s = s[5:]
			}
		}
	}
	out.WriteString(s)
	return out.String()
}

// stripColours removes colour codes that survive as text: those that were
// quoted, and those whose escape byte a paste replaced or lost.
func stripColours(s string) string {
	var out strings.Builder
	kept := 0
	for at := 0; ; {
		i := strings.IndexByte(s[at:], '[')
		if i < 0 {
			break
		}
		start := at + i
		at = start + 1
		for at < len(s) && (isDigit(s[at]) || s[at] == ';') {
			at++
		}
		if at == start+1 || at == len(s) || s[at] != 'm' {
			continue
		}
		at++
		before := s[kept:start]
		for _, mark := range [...]string{"\x1b", "^[", "\u241b", "\ufffd", "#033", "x1b"} {
			before = strings.TrimSuffix(before, mark)
		}
		out.WriteString(before)
		kept = at
	}
	if kept == 0 {
		return s
	}
	out.WriteString(s[kept:])
	return out.String()
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
