// Package mask makes log text safe to show and to pass on: it hides
// credentials, and disarms characters that a terminal would obey.
package mask

import (
	"regexp"
	"strings"
	"unicode"
)

// Hidden replaces a secret.
const Hidden = "[masked]"

// secretName matches the end of a field, flag or parameter name whose value is secret.
const secretName = `(?:token|secret|passw(?:or)?d|passphrase|pwd|credentials?|signature|assertion|cookie|` +
	`(?:api|access|secret|private|account|client|subscription|shared|auth)[-_]?key(?:[-_]?(?:id|data))?)`

// A Masker hides secrets in text.
type Masker struct{ rules []*regexp.Regexp }

// New returns a Masker.
func New() *Masker {
	// Each rule keeps its first group and hides the rest of the match.
	patterns := []string{
		`(-----BEGIN [A-Z ]*PRIVATE KEY-----)[^-]*`,
		`(://)[^/\s:@"]*:[^/\s"]+(@)`,
		`(?i)(authorization["']?\s*[:=]\s*["'\[]*(?:(?:bearer|basic|token|negotiate|sharedkey) +)?)[^\s"'\]]+`,
		`(?i)(\bbearer +)(?:[\w.~+/=-]{16,}|[a-z]*[\d._~+/=-][\w.~+/=-]+)`,
		`(?i)((?:[?&;]|%26|%3F)(?:sig|key|code|auth|sas|jwt)(?:=|%3D))[^\s&"'\])]+`,
		`(?i)(` + secretName + `["']?\s*[:=]\s*\[?")[^"]+`,
		`(?i)(` + secretName + `["']?\s*[:=]\s*\[?')[^']+`,
		`(?i)(` + secretName + `(?:=|%3D))[^\s&"']+`,
		`(?i)(--[a-z-]*` + secretName + ` +)[^\s"'-]\S*`,
		`(?i)((?:passw(?:or)?d|cookie): *)[^\s"']+`,
		// After a colon a plain word is more likely the rest of an error.
		`(?i)(` + secretName + `: *\[?)(?:[\w.~+/=-]{16,}|[a-z_-]*\d[\w.~+/=-]{3,})`,
		`()\beyJ[\w-]{8,}(?:\.[\w-]*){0,2}`,
		`()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b`,
		`()\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AIza|ya29\.|sha256~|k8s-aws-v1\.|hvs\.|dop_v1_|sk_live_)[\w.-]{10,}`,
		`(hooks\.slack\.com/services/)[\w/]+`,
	}
	m := &Masker{}
	for _, pattern := range patterns {
		m.rules = append(m.rules, regexp.MustCompile(pattern))
	}
	return m
}

// Text returns s, printable and without secrets.
func (m *Masker) Text(s string) string {
	s = Printable(s)
	for _, rule := range m.rules {
		s = rule.ReplaceAllString(s, "${1}"+Hidden+"${2}")
	}
	// Two rules may hide the same value, and one of them stops at a bracket.
	s = strings.ReplaceAll(s, "["+Hidden, Hidden)
	return strings.ReplaceAll(s, Hidden+"]", Hidden)
}

// Printable turns white space into plain spaces, and replaces invalid UTF-8,
// control codes and the marks that reorder text.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r):
			return unicode.ReplacementChar
		}
		return r
	}, s)
}
