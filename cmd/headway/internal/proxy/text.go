package proxy

import (
	"regexp"
	"strings"
	"unicode"
)

var userInfo = regexp.MustCompile(`://[^/\s]*@`)

// oneLine makes others' text safe for a terminal: one line, with no control
// characters and no password from a URL.
func oneLine(text string) string {
	text = userInfo.ReplaceAllString(strings.Join(strings.Fields(text), " "), "://")
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// plain returns err with its text passed through oneLine.
func plain(err error) error { return plainError{err} }

type plainError struct{ error }

func (e plainError) Error() string { return oneLine(e.error.Error()) }
func (e plainError) Unwrap() error { return e.error }
