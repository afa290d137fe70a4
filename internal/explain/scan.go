package explain

import (
	"cmp"
	"io"

	"github.com/headway/headway/internal/explain/logs"
	"github.com/headway/headway/internal/explain/message"
)

const (
	// maxWraps is how many more lines a message may have been wrapped over.
	maxWraps = 4
	// maxProse bounds the lines held back in case they turn out to be prose.
	maxProse = 32
)

// A scanner feeds the events of one input after another to a tally.
type scanner struct {
	reader *logs.Reader
	finder *message.Finder
	tally  *tally
	seq    int

	file, writer string
	// clock is the latest time seen, which stands in for a line without one.
	clock logs.Time
	// cut is a message that stops short, if wraps is above 0.
	cut   sighting
	wraps int
	// prose holds what may be a person's words around a Markdown fence, such
	// as "is this 429 Too Many Requests?". It is dropped if a fence has events.
	prose  []sighting
	fenced bool
}

func newScanner() *scanner {
	return &scanner{reader: logs.NewReader(), finder: message.NewFinder(), tally: newTally()}
}

func (s *scanner) scan(file string, in io.Reader) (lines int, err error) {
	if err := s.reader.Reset(in); err != nil {
		return 0, err
	}
	s.file, s.writer, s.clock, s.fenced = file, writerOf(file), 0, false
	for line, ok := s.reader.Next(); ok; line, ok = s.reader.Next() {
		if s.wraps > 0 && s.unwrap(line) {
			continue
		}
		if marks, _ := s.finder.Find(line.Text); marks.Relevant() {
			s.read(line, marks)
		}
	}
	s.settle()
	s.flushProse()
	s.tally.noteDate(s.reader.Date())
	return s.reader.Lines(), s.reader.Err()
}

func (s *scanner) read(line logs.Line, marks message.Marks) {
	rec := s.reader.Decode(line)
	s.seq++
	if rec.Time != 0 {
		s.clock = rec.Time
	}
	seen := sighting{
		moment: moment{s.clock, s.seq}, timed: rec.Time != 0, fenced: line.Fenced,
		source: cmp.Or(rec.Source, s.writer), quote: quote{file: s.file, line: line.Number, text: rec.Text, pod: rec.Source},
	}
	if marks.Audit() && message.IsAudit(rec.Text) {
		for request := range message.Requests(rec.Text) {
			seen.Event = request.Event
			s.tally.addRequest(&seen, &request)
		}
		return
	}
	seen.Event = message.Recognize(rec.Text, marks)
	if len(rec.Text) > 2*keptContext {
		_, at := s.finder.Find([]byte(rec.Text))
		seen.text, seen.pod = around(rec.Text, at, keptContext), own(rec.Source)
	}
	switch {
	case seen.Cut:
		s.cut, s.wraps = seen, maxWraps
	case seen.Kind != message.None:
		s.emit(&seen)
	}
}

// unwrap reports whether line is the rest of the message that stopped short.
func (s *scanner) unwrap(line logs.Line) bool {
	rec := s.reader.Decode(line)
	if rec.Time != 0 || len(rec.Text) > keptContext || !s.continues(rec.Text) {
		s.settle()
		return false
	}
	// The break replaced a space or split a word. Take the reading that knows more.
	var best message.Marks
	joined := ""
	for _, gap := range [...]string{"", " "} {
		text := s.cut.text + gap + rec.Text
		marks, _ := s.finder.Find([]byte(text))
		if e := message.Recognize(text, marks); e.Kind != message.None && (joined == "" || marks&^best != 0) {
			s.cut.Event, best, joined = e, marks, text
		}
	}
	if joined == "" {
		s.settle()
		return false
	}
	s.cut.text = joined
	if s.wraps == 1 || !s.cut.Cut {
		s.settle()
	} else {
		s.wraps--
	}
	return true
}

func (s *scanner) continues(text string) bool {
	marks, _ := s.finder.Find([]byte(text))
	return marks.Continues(s.cut.Event)
}

// settle accepts the message that stopped short as it is.
func (s *scanner) settle() {
	if s.wraps > 0 {
		s.wraps = 0
		s.emit(&s.cut)
	}
}

func (s *scanner) emit(seen *sighting) {
	switch {
	case seen.fenced:
		s.fenced, s.prose = true, nil
	case !seen.timed && !seen.Kind.IsWait():
		if !s.fenced {
			if s.prose = append(s.prose, *seen); len(s.prose) == maxProse {
				s.flushProse()
			}
		}
		return
	}
	s.tally.add(seen)
}

func (s *scanner) flushProse() {
	for i := range s.prose {
		s.tally.add(&s.prose[i])
	}
	s.prose = s.prose[:0]
}
