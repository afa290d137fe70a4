// Package mask makes log text safe to show and to pass on: it hides
// credentials, and disarms characters that a terminal would obey.
package mask

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Hidden replaces a secret.
const Hidden = "[masked]"

// placeholder stands for a secret until every rule has run, so that two rules
// can hide the same one. Printable text can't hold it.
const placeholder = "\x00"

// secretName matches the end of a field, flag or parameter name whose value is secret.
const secretName = `(?:token|secret|passw(?:or)?d|passphrase|pwd|credentials?|signature|assertion|cookie|` +
	`(?:api|access|secret|private|account|client|subscription|shared|auth)[-_]?key(?:[-_]?(?:id|data))?)`

// A rule keeps the groups of its pattern and hides the rest of the match.
type rule struct {
	pattern *regexp.Regexp
	// Every match has one of the hints, in lower case. They are far quicker to rule out.
	hints []string
}

func newRule(pattern string, hints ...string) rule { return rule{regexp.MustCompile(pattern), hints} }

// rules are compiled on first use, so that other commands don't pay for them.
var rules = sync.OnceValue(func() []rule {
	names := []string{"token", "secret", "pass", "pwd", "credential", "signature", "assertion", "cookie", "key"}
	return []rule{
		newRule(`(-----BEGIN [A-Z ]*PRIVATE KEY-----)[^-]*`, "private key"),
		newRule(`(://)[^/\s"]+(@)`, "@"),
		newRule(`(?i)(authorization["']?\s*[:=]\s*["'\[]*(?:(?:bearer|basic|token|negotiate|sharedkey) +)?)[^\s"'\]]+`, "authorization"),
		newRule(`(?i)(\bbearer +)(?:[\w.~+/=-]{16,}|[a-z]*[\d._~+/=-][\w.~+/=-]+)`, "bearer"),
		newRule(`(?i)((?:[?&;]|%26|%3F)(?:sig|key|code|auth|sas|jwt)(?:=|%3D))[^\s&"'\])]+`, "?", "&", ";", "%"),
		newRule(`(?i)(`+secretName+`["']?\s*[:=]\s*\[?")[^"]+`, names...),
		newRule(`(?i)(`+secretName+`["']?\s*[:=]\s*\[?')[^']+`, names...),
		newRule(`(?i)(`+secretName+`(?:=| = |%3D))[^\s&"']+`, names...),
		newRule(`(?i)(--[a-z-]*`+secretName+` +)[^\s"'-]\S*`, names...),
		newRule(`(?i)((?:passw(?:or)?d|cookie): *)[^\s"']+`, names...),
		// After a colon a plain word is more likely the rest of an error.
		newRule(`(?i)(`+secretName+`: *\[?)(?:[\w.~+/=-]{16,}|[a-z_-]*\d[\w.~+/=-]{3,})`, names...),
		newRule(`()\beyJ[\w-]{8,}(?:\.[\w-]*){0,2}`, "eyj"),
		newRule(`()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b`, "akia", "asia"),
		newRule(`()\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AIza|ya29\.|sha256~|k8s-aws-v1\.|hvs\.|dop_v1_|sk_live_)[\w.-]{10,}`, "_", "glpat", "xox", "k8s-aws", "aiza", "ya29", "sha256", "hvs"),
		newRule(`()\bsk-[\w-]{20,}`, "sk-"),
		// These services put the secret in the URL's path.
		newRule(`(hooks\.slack\.com/services/|/api(?:/v\d+)?/webhooks/\d+/|/webhookb2/|/bot\d+:)[\w/@-]+`, "slack", "webhook", "/bot"),
	}
})

// Text returns s, printable and without secrets.
func Text(s string) string {
	s = Printable(s)
	lower := strings.ToLower(s)
	for _, r := range rules() {
		if slices.ContainsFunc(r.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			s = r.pattern.ReplaceAllString(s, "${1}"+placeholder+"${2}")
		}
	}
	return strings.ReplaceAll(s, placeholder, Hidden)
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
