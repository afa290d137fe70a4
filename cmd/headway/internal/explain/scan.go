package explain

import (
	"cmp"
	"io"

	"github.com/headway/headway/cmd/headway/internal/explain/logs"
	"github.com/headway/headway/cmd/headway/internal/explain/message"
)

// maxProse bounds the lines held back in case they turn out to be prose.
const maxProse = 32

// A scanner feeds the events of one input after another to a tally.
type scanner struct {
	reader *logs.Reader
	finder *message.Finder
	tally  *tally
	seq    int

	file, writer string
	// clock is the latest time seen, which stands in for a line without one.
	clock logs.Stamp
	// requests is room for those of one line.
	requests []message.Request
	recent   recent
	// held is a message that may go on in the next lines.
	held multiline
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
	s.file, s.writer, s.clock, s.fenced = file, writerOf(file), logs.Stamp{}, false
	s.recent = recent{}
	snapshot := &s.tally.snapshot
	for line, ok := s.reader.Next(); ok; line, ok = s.reader.Next() {
		switch {
		case s.held.shape != single && s.extend(line):
		case snapshot.inDump() && snapshot.addRow(s.quote(line)):
		case s.readPlainRecord(line):
		default:
			if marks, _ := s.finder.Find(line.Text); marks.Relevant() || startsError(line.Text) {
				s.read(line, marks)
			}
			s.recent.add(line.Text)
		}
	}
	s.release()
	s.flushProse()
	snapshot.endDump()
	s.tally.noteDate(s.reader.Date())
	s.tally.logged = s.tally.logged || s.reader.Logged()
	return s.reader.Lines(), s.reader.Err()
}

func (s *scanner) quote(line logs.Line) quote {
	return quote{file: s.file, line: line.Number, text: s.reader.Decode(line).Text}
}

// sight starts the sighting of an event in a line.
func (s *scanner) sight(line logs.Line, rec *logs.Record) sighting {
	s.seq++
	if rec.Time != 0 {
		s.clock = rec.Stamp
		s.tally.noteOrder(rec.Order)
	}
	return sighting{
		stamp: s.clock, seq: s.seq, timed: rec.Time != 0, fenced: line.Fenced,
		source: cmp.Or(rec.Source, s.writer), quote: quote{file: s.file, line: line.Number, text: rec.Text, pod: rec.Source},
	}
}

// readPlainRecord reports whether line is from an audit or access log, with nothing around it.
func (s *scanner) readPlainRecord(line logs.Line) (ok bool) {
	s.requests, ok = message.PlainRequests(s.requests[:0], line.Text)
	for i := range s.requests {
		// The request points into the reader's buffer, and the tally copies what it keeps.
		seen := s.sight(line, &logs.Record{Stamp: logs.ReadStamp(s.requests[i].Received)})
		s.tally.addRequest(&seen, &s.requests[i])
	}
	return ok
}

func (s *scanner) read(line logs.Line, marks message.Marks) {
	rec := s.reader.Decode(line)
	seen := s.sight(line, &rec)
	if marks.Dump() && s.tally.snapshot.startDump(rec.Text) || marks.Metric() && s.tally.snapshot.addMetric(seen.quote) {
		return
	}
	var isRecord bool
	if s.requests, isRecord = message.AppendRequests(s.requests[:0], rec.Text, marks); isRecord {
		for i := range s.requests {
			if len(s.requests) > 1 { // each of a batch has its own time
				seen.stamp = cmp.Or(logs.ReadStamp(s.requests[i].Received), seen.stamp)
			}
			s.tally.addRequest(&seen, &s.requests[i])
		}
		return
	}
	seen.Event = s.finder.Recognize(rec.Text, marks)
	if seen.Detail == message.OtherService && !seen.timed { // it goes on from the lines before it
		seen.Event = s.finder.WithSender(seen.Event, rec.Text, s.recent.String())
	}
	if shape := shapeOf(line, &rec, seen.Event, marks); shape != single {
		s.hold(&seen, shape)
	} else if seen.Kind != message.None {
		s.emit(&seen)
	}
}

func (s *scanner) emit(seen *sighting) {
	if isThrottleOfAnother(seen.Kind) && (isSample(seen.text) || !seen.timed && logs.IsProse(seen.text)) {
		return // the label of some other metric, or a person's words
	}
	s.shorten(seen)
	switch {
	case seen.Kind == message.Awaiting:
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

// isThrottleOfAnother reports whether k is found by its meaning, and not by Kubernetes' own words.
func isThrottleOfAnother(k message.Kind) bool {
	return k == message.CloudThrottled || k == message.APIThrottled || k == message.Unexplained429 || k == message.Foreign429
}

// shorten keeps only the part of a long line that is around its message.
func (s *scanner) shorten(seen *sighting) {
	if len(seen.text) > 2*keptContext {
		_, at := s.finder.Find([]byte(seen.text))
		seen.text, seen.pod, seen.Lease = around(seen.text, at, keptContext), own(seen.pod), own(seen.Lease)
	}
}

func (s *scanner) flushProse() {
	for i := range s.prose {
		s.tally.add(&s.prose[i])
	}
	s.prose = s.prose[:0]
}
