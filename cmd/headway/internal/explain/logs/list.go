package logs

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
)

// maxElement bounds the memory of one element of a list.
const maxElement = 16 * MaxLine

// listStart matches a line up to the "[" of a JSON array of objects: a bare
// one, or that of an EventList or an export.
var listStart = regexp.MustCompile(`^\s*(?:\{.{0,300}?"(?:items|events|entries|records|hits)": ?)?(\[)\s*\{\s*"`)

// A list reads the JSON objects on one line, however long, as a line each.
type list struct {
	decoder *json.Decoder
	// limit is what the decoder may still read for the present element.
	limit   io.LimitedReader
	element json.RawMessage
	isArray bool
}

// newList returns nil unless the line that starts with head holds many JSON
// objects. rest is the remainder of a line that overflowed the buffer, or nil.
func newList(head []byte, rest io.Reader) *list {
	const reach = 400
	top := head[:min(len(head), reach)]
	if rest == nil && !bytes.HasPrefix(top, []byte("[{")) && !bytes.HasPrefix(top, []byte("[ {")) && !bytes.HasPrefix(top, []byte(`{"kind":"EventList"`)) {
		return nil
	}
	l := &list{}
	if at := listStart.FindSubmatchIndex(top); at != nil && !bytes.Contains(top[:at[2]], []byte(`"auditID"`)) {
		head, l.isArray = head[at[2]:], true
	} else if rest == nil || head[0] != '{' { // objects may also follow each other with nothing between
		return nil
	}
	l.limit = io.LimitedReader{R: bytes.NewReader(bytes.Clone(head)), N: maxElement}
	if rest != nil {
		l.limit.R = io.MultiReader(l.limit.R, rest)
	}
	l.decoder = json.NewDecoder(&l.limit)
	if l.isArray {
		_, _ = l.decoder.Token() // the bracket that the pattern found
	}
	return l
}

// next returns the next object. After the last, or at one that is damaged, it
// returns what is left of the line, with done set.
func (l *list) next() (text []byte, done bool) {
	l.limit.N = maxElement
	if l.decoder.More() && l.decoder.Decode(&l.element) == nil {
		return l.element, false
	}
	left := io.MultiReader(l.decoder.Buffered(), l.limit.R)
	// The Reader sees an error for itself, when it goes on to the next line.
	text, _ = io.ReadAll(io.LimitReader(left, MaxLine+int64(len(",\r\n")+1)))
	_, _ = io.Copy(io.Discard, left)
	return bytes.TrimLeft(text, ", "), true
}

// A lineRest reads up to the end of the present line, and leaves an error for the Reader.
type lineRest struct {
	in    *bufio.Reader
	err   *error
	left  []byte
	ended bool
}

func (r *lineRest) Read(p []byte) (int, error) {
	if len(r.left) == 0 && !r.ended {
		var err error
		if r.left, err = r.in.ReadSlice('\n'); !errors.Is(err, bufio.ErrBufferFull) {
			r.ended, *r.err = true, err
		}
	}
	if len(r.left) == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.left)
	r.left = r.left[n:]
	return n, nil
}
