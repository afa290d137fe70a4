package explain

import (
	"strings"

	"github.com/headway/headway/cmd/headway/internal/explain/message"
	"github.com/headway/headway/cmd/headway/internal/mask"
)

const (
	// keptContext is how much of a long line is kept on each side of the
	// message. It is well over shownContext, so that a secret is masked while
	// the name before it is still there.
	keptContext  = 1024
	shownContext = 260
)

// A quote is a line that may become evidence.
type quote struct {
	file string
	line int
	text string
	// pod is the pod or unit that the line names as its writer, if any.
	pod string
}

// around returns a copy of the whole words of s near at.
func around(s string, at, reach int) string {
	from, to := max(at-reach, 0), min(at+reach, len(s))
	const breaks = ` ,`
	head, tail := "", ""
	if from > 0 {
		head = "…"
		if i := strings.IndexAny(s[from:at], breaks); i >= 0 {
			from += i + 1
		} else {
			from = at
		}
	}
	if to < len(s) {
		tail = "…"
		if i := strings.LastIndexAny(s[at:to], breaks); i > 0 {
			to = at + i
		}
	}
	return strings.Clone(head + strings.ToValidUTF8(s[from:to], "\ufffd") + tail)
}

// evidence makes q safe to show, and short.
func (q quote) evidence(finder *message.Finder, why string) Evidence {
	text := strings.Join(strings.Fields(mask.Text(q.text)), " ")
	if len(text) > shownContext*3/2 {
		_, at := finder.Find([]byte(text))
		text = around(text, at, shownContext)
	}
	return Evidence{File: q.file, Line: q.line, Source: mask.Text(own(q.pod)), Why: why, Text: text}
}
