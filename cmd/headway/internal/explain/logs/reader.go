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
	// Number counts from 1, and is that of the first piece.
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
	table  table
	date   Time
	err    error
}

// NewReader returns a Reader that needs a Reset before use.
func NewReader() *Reader {
	return &Reader{in: bufio.NewReaderSize(nil, MaxLine+len("\r\n"))}
}

// Reset starts on a new input. It returns [ErrBinary], [ErrGzipTwice] or
// [ErrLineEnds] if that can't be read as lines of text.
func (r *Reader) Reset(src io.Reader) error {
	r.input, r.joiner = input{}, joiner{}
	text, err := decode(src)
	if err != nil {
		r.err = err
		return err
	}
	r.in.Reset(text)
	return nil
}

// Next returns the next line that isn't blank, or false at the end.
func (r *Reader) Next() (Line, bool) {
	for r.err == nil {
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
		if text[0] == '`' || text[0] == '~' {
			if isFence(text) {
				r.fenced = !r.fenced
				continue
			}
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

// Date returns a time with a year from the top of this input, or 0. It dates
// the klog lines around it, which have none.
func (r *Reader) Date() Time { return r.date }

func (r *Reader) physical() []byte {
	r.number++
	text, err := r.in.ReadSlice('\n')
	if err != nil && errors.Is(err, bufio.ErrBufferFull) {
		text, err = r.skipRest(text)
	}
	r.err = err
	for len(text) > 0 && (text[len(text)-1] == '\n' || text[len(text)-1] == '\r') {
		text = text[:len(text)-1]
	}
	if len(text) > MaxLine {
		r.cut++
		text = text[:MaxLine]
	}
	return text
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
