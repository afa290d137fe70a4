package logs

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The errors for input that can't be read as lines of text.
var (
	ErrBinary    = errors.New("binary data, not a text log (unpack any archive other than plain gzip, and save UTF-16 with a byte order mark)")
	ErrGzipTwice = errors.New("gzip data inside gzip data: unpack one layer first")
	ErrLineEnds  = errors.New(`its lines end in a lone CR: convert them first, with tr '\r' '\n'`)
)

const (
	sniffSize = 4096
	// readSize keeps the decoder's small reads from each being a system call.
	readSize  = 128 << 10
	gzipMagic = "\x1f\x8b"
	utf8BOM   = "\xef\xbb\xbf"
)

// decode returns r as UTF-8 text.
func decode(r io.Reader) (io.Reader, error) {
	in, head := sniff(bufio.NewReaderSize(r, readSize))
	if bytes.HasPrefix(head, []byte(gzipMagic)) {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, fmt.Errorf("damaged gzip data: %w", err)
		}
		in = unzipped
	}
	in, head = sniff(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	switch {
	case bytes.HasPrefix(head, []byte(gzipMagic)):
		return nil, ErrGzipTwice
	case isBinary(head):
		return nil, ErrBinary
	case !bytes.Contains(head, []byte("\n")) && bytes.Contains(bytes.TrimRight(head, "\r"), []byte("\r")):
		return nil, ErrLineEnds
	}
	return in, nil
}

// sniff returns the first bytes of r, and a reader that still has them, and
// any error that came with them.
func sniff(r io.Reader) (rest io.Reader, head []byte) {
	in := bufio.NewReaderSize(r, sniffSize)
	head, err := in.Peek(sniffSize)
	if err != nil {
		return io.MultiReader(bytes.NewReader(head), failingReader{err}), head
	}
	return in, head
}

type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }

// isBinary reports whether over one byte in twenty is a control code that no
// terminal output has. Random bytes have twice that.
func isBinary(head []byte) bool {
	// A log that was truncated while its writer had it open starts with zeros.
	if len(head) == sniffSize || len(bytes.TrimLeft(head, "\x00")) > 0 {
		head = bytes.TrimLeft(head, "\x00")
	}
	controls := 0
	for _, c := range head {
		if c < ' ' && c != escape && (c < '\a' || c > '\r') {
			controls++
		}
	}
	return controls*20 > len(head)
}
