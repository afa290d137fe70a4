package logs

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// MaxLine is the length at which a line is cut.
const MaxLine = 1 << 20

// headLines is how far into a file a CSV header and a full date are looked for.
const headLines = 20

// proseLines is how far a log line is looked for. A longer input is taken for a log.
const proseLines = 10_000

// A Line is a logical line: pieces that a runtime split are joined again.
type Line struct {
	// Text is valid until the next call of Next.
	Text []byte
	// Number counts from 1, and is that of the first piece. The objects of a
	// JSON array on one line have the same.
	Number int
	// Fenced is set inside a Markdown code fence.
	Fenced bool
}

// A Reader reads the lines of one input after another, in constant memory.
type Reader struct {
	in     *bufio.Reader
	long   []byte
	plain  []byte
	joiner joiner
	input
}

// input is the state that ends with a file.
type input struct {
	number int
	lines  int
	cut    int
	fenced bool
	logged bool
	// list is the JSON array that is being read, if any, and pending the rest
	// of a line with a carriage return in it.
	list    *list
	pending []byte
	// endsEarly is set if the input stops in the middle of a JSON value.
	endsEarly bool
	table     table
	date      Time
	err       error
}

// NewReader returns a Reader that needs a Reset before use.
func NewReader() *Reader {
	return &Reader{in: bufio.NewReaderSize(nil, MaxLine+len("\r\n"))}
}

// Reset starts on a new input. It returns [ErrBinary] if that isn't text.
func (r *Reader) Reset(src io.Reader) error {
	r.input, r.joiner = input{}, joiner{}
	text, err := open(src)
	if err == nil {
		if r.in.Reset(text); isBinary(r.in) {
			err = ErrBinary
		}
	}
	r.err = err
	return err
}

// Next returns the next line that isn't blank, or false at the end.
func (r *Reader) Next() (Line, bool) {
	for r.err == nil || r.list != nil || len(r.pending) > 0 {
		text := r.clean(r.physical())
		if len(text) == 0 {
			continue
		}
		r.lines++
		if r.lines <= headLines && r.study(string(text)) {
			r.lines-- // an export without rows is empty
			continue
		}
		if !r.logged {
			r.logged = r.lines > proseLines || r.table.comma != 0 || looksLogged(text)
		}
		if isFence(text) {
			r.fenced = !r.fenced
			continue
		}
		if line, whole := r.joiner.add(Line{Text: text, Number: r.number, Fenced: r.fenced}); whole {
			return line, true
		}
	}
	return r.joiner.flush()
}

// Err returns what ended the input early, if anything did.
func (r *Reader) Err() error {
	if r.err == io.EOF {
		return nil
	}
	return r.err
}

// Lines returns how many lines of this input weren't blank or a CSV header.
func (r *Reader) Lines() int { return r.lines }

// Logged reports whether any line of this input looks like a program's log.
func (r *Reader) Logged() bool { return r.logged }

// Cut returns how many lines of this input were cut at [MaxLine].
func (r *Reader) Cut() int { return r.cut + r.joiner.cut }

// EndsEarly reports whether this input stopped in the middle of a JSON value.
func (r *Reader) EndsEarly() bool { return r.endsEarly || r.joiner.indent > 0 }

// Date returns a time with a year from the top of this input, or 0. It dates
// the klog lines around it, which have none.
func (r *Reader) Date() Time { return r.date }

// physical returns the next line, or the next object of a JSON array.
func (r *Reader) physical() []byte {
	text := r.pending
	if len(text) == 0 {
		text = r.read()
	}
	// A terminal starts a line again after a carriage return, and old Macs end lines so.
	text, r.pending, _ = bytes.Cut(r.cutLong(text), []byte("\r"))
	return text
}

func (r *Reader) read() []byte {
	if r.list != nil {
		text, done := r.list.next()
		if done {
			closed := bytes.HasPrefix(text, []byte("]"))
			// After a comma and a line break, the array goes on in the next line.
			r.endsEarly = r.endsEarly || r.list.isArray && !closed && (r.err != nil || len(bytes.TrimSpace(text)) > 0) || isUnfinished(text)
			if r.list = nil; closed {
				return r.orList(bytes.TrimLeft(text, "]} "))
			}
		}
		return text
	}
	r.number++
	text, err := r.in.ReadSlice('\n')
	if err != nil && errors.Is(err, bufio.ErrBufferFull) {
		if r.list = newList(text, &lineRest{in: r.in, err: &r.err}); r.list != nil {
			return nil
		}
		text, r.err = r.skipRest(text)
		return text
	}
	r.err = err
	if text = r.orList(text); err != nil && isUnfinished(text) {
		r.endsEarly = true
	}
	return text
}

// orList returns text, or nothing if it is a JSON array, whose objects come next.
func (r *Reader) orList(text []byte) []byte {
	if len(text) > MaxLine {
		return text
	}
	if r.list = newList(text, nil); r.list != nil {
		return nil
	}
	return text
}

// cutLong returns text without its line ending, and no longer than [MaxLine].
func (r *Reader) cutLong(text []byte) []byte {
	for len(text) > 0 && (text[len(text)-1] == '\n' || text[len(text)-1] == '\r') {
		text = text[:len(text)-1]
	}
	if len(text) > MaxLine {
		r.cut++
		text = text[:MaxLine]
	}
	return text
}

// isUnfinished reports whether text starts a JSON object and doesn't end it.
func isUnfinished(text []byte) bool {
	return bytes.HasPrefix(text, []byte(`{"`)) && bytes.Count(text, []byte("{")) > bytes.Count(text, []byte("}"))
}

// skipRest keeps the start of a line that overflows the buffer.
func (r *Reader) skipRest(start []byte) ([]byte, error) {
	r.long = append(r.long[:0], bytes.TrimLeft(start, "\x00")...)
	for {
		more, err := r.in.ReadSlice('\n')
		if len(r.long) == 0 { // only the zeros of a truncated file so far
			more = bytes.TrimLeft(more, "\x00")
		}
		if len(r.long) <= MaxLine {
			r.long = append(r.long, more...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return r.long, err
		}
	}
}

// clean removes what terminals, editors and web pages add to a line.
func (r *Reader) clean(text []byte) []byte {
	if len(text) > 0 && (text[0] <= ' ' || text[0] == utf8BOM[0]) {
		text = bytes.TrimLeft(bytes.TrimPrefix(text, []byte(utf8BOM)), "\x00")
		indented := bytes.TrimLeft(text, " \t")
		if len(indented) == 0 || isFence(indented) {
			return indented
		}
	}
	if bytes.HasPrefix(text, []byte("^[[")) {
		text = bytes.ReplaceAll(text, []byte("^["), []byte{escape})
	}
	if bytes.IndexByte(text, escape) >= 0 {
		r.plain = appendPlain(r.plain[:0], text)
		text = r.plain
	}
	if bytes.Contains(text, []byte("\u00a0")) {
		text = bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" "))
	}
	return text
}

// isFence accepts a fence with at most a language after it: people also start
// their log right after the backticks.
func isFence(text []byte) bool {
	const longest = len("````shell-session")
	return len(text) <= longest && (bytes.HasPrefix(text, []byte("```")) || bytes.HasPrefix(text, []byte("~~~")))
}

// study looks at an early line, and reports whether it is a CSV header.
func (r *Reader) study(text string) (header bool) {
	if r.table.comma == 0 {
		r.table = parseHeader(text)
		header = r.table.comma != 0
	}
	if t := findStamp(text); r.date == 0 && t.HasYear() {
		r.date = t.Time
	}
	return header
}
