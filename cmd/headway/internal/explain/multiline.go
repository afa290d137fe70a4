package explain

import (
	"bytes"
	"slices"
	"strings"

	"github.com/headway/headway/cmd/headway/internal/explain/logs"
	"github.com/headway/headway/cmd/headway/internal/explain/message"
)

// A shape is how a message goes on after its first line.
type shape uint8

const (
	single shape = iota
	// wrapped is a line that a terminal broke, perhaps in the middle of a word.
	wrapped
	// boxed is a Terraform error, each line of which starts with a bar.
	boxed
	// paragraph is such an error without the bars.
	paragraph
	// detailed is followed by a response's body, or by an exception and its stack.
	detailed
)

// maxLines is how many more lines a message of this shape may have.
func (s shape) maxLines() int {
	return [...]int{wrapped: 4, boxed: 80, paragraph: 24, detailed: 80}[s]
}

// maxJoined bounds the text of a message of several lines.
const maxJoined = 16 << 10

const errorStart = "Error: "

// A multiline is a message whose end hasn't been seen yet.
type multiline struct {
	seen  sighting
	shape shape
	// more is the text of the later lines, and lines their number.
	more  []byte
	lines int
}

// startsError reports whether a line starts as a command-line tool's error does.
func startsError(text []byte) bool {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '>') {
		text = text[1:]
	}
	return bytes.HasPrefix(text, []byte(errorStart))
}

func hasBar(text []byte) bool {
	const reach = 100 // room for a pod's name and a time
	return bytes.Contains(text[:min(len(text), reach)], []byte("│"))
}

func shapeOf(line logs.Line, rec *logs.Record, e message.Event, marks message.Marks) shape {
	unfinished := e.Kind == message.None || e.Open
	switch {
	case marks.ErrorStart() && hasBar(line.Text) && strings.HasPrefix(rec.Body(), errorStart):
		return boxed
	case e.Cut:
		return wrapped
	case unfinished && strings.HasPrefix(rec.Text, errorStart):
		return paragraph
	case e.Open, unfinished && marks.ErrorStart():
		return detailed
	}
	return single
}

func (s *scanner) hold(seen *sighting, shape shape) {
	s.shorten(seen)
	s.held = multiline{seen: *seen, shape: shape, more: s.held.more[:0]}
}

// extend reports whether line belongs to the held message. If it doesn't, that
// message is complete.
func (s *scanner) extend(line logs.Line) bool {
	h := &s.held
	rec := s.reader.Decode(line)
	body, ok := rec.Body(), false
	switch h.shape {
	case wrapped:
		ok = rec.Time == 0 && len(rec.Text) <= keptContext && s.unwrap(rec.Text)
	case boxed:
		ok = hasBar(line.Text) && !startsMessage(body)
	case paragraph:
		ok = !startsMessage(body) && line.Fenced == h.seen.fenced && (isDetail(body) || !s.standsAlone(body))
	default:
		ok = isDetail(body) && !logs.StartsEntry(body) && rec.Source == h.seen.pod
	}
	if ok && h.shape != wrapped && len(h.more)+len(body) < maxJoined {
		h.more = append(append(h.more, ' '), body...)
	}
	if h.lines++; !ok || h.lines == h.shape.maxLines() || h.shape == wrapped && !h.seen.Cut {
		s.release()
	}
	return ok
}

// unwrap adds text to a message that stopped short, if it is the rest of it.
func (s *scanner) unwrap(text string) bool {
	seen := &s.held.seen
	if marks, _ := s.finder.Find([]byte(text)); !marks.Continues(seen.Event) {
		return false
	}
	// The break replaced a space or split a word. Take the reading with more known phrases.
	var best message.Marks
	joined := ""
	for _, gap := range [...]string{"", " "} {
		whole := seen.text + gap + text
		marks, _ := s.finder.Find([]byte(whole))
		if e := s.finder.Recognize(whole, marks); e.Kind != message.None && (joined == "" || marks.Adds(best)) {
			seen.Event, best, joined = e, marks, whole
		}
	}
	if joined != "" {
		seen.text = joined
	}
	return joined != ""
}

// standsAlone reports whether text is a whole message, which no other should swallow.
func (s *scanner) standsAlone(text string) bool {
	marks, _ := s.finder.Find([]byte(text))
	e := s.finder.Recognize(text, marks)
	return e.Kind != message.None && !e.Open
}

// release reads the held message as a whole.
func (s *scanner) release() {
	h := &s.held
	if h.shape == single {
		return
	}
	if h.shape = single; len(h.more) > 0 {
		text := h.seen.text + string(h.more)
		marks, _ := s.finder.Find([]byte(text))
		if e := s.finder.Recognize(text, marks); e.Kind != message.None {
			// The lines before the message may have named a sender that it doesn't.
			if h.seen.text = text; e.Detail != message.OtherService || h.seen.Detail == "" || h.seen.Detail == message.OtherService {
				h.seen.Event = e
			}
		}
	}
	if h.seen.Kind != message.None {
		s.emit(&h.seen)
	}
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

func startsMessage(body string) bool {
	return hasPrefix(body, errorStart, "error: ", "ERROR: ", "Warning: ", "$ ") || logs.StartsEntry(body)
}

// isDetail reports whether a line has the form of a part of a JSON body, of an
// SDK's dump of a response, or of an exception.
func isDetail(body string) bool {
	class, _, _ := strings.Cut(body, " ")
	class = strings.TrimSuffix(class, ":")
	return strings.Contains(class, ".") && strings.HasSuffix(class, "Exception") ||
		hasPrefix(body, "{", "}", `"`, "],", "---", "at ", "Caused by", "ERROR CODE", "Code:", "ErrorCode:", "Message:", "Target:",
			"Details:", "Exception Details:", "Content:", "Status:", "Reason:", "HTTP response") || body == "]" || body == "["
}
