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

// ErrBinary is the error for input that isn't text.
var ErrBinary = errors.New("binary data, not a text log (unpack any archive other than plain gzip, and save UTF-16 with a byte order mark)")

const (
	// readSize keeps the decoder's small reads from each being a system call.
	readSize  = 128 << 10
	gzipMagic = "\x1f\x8b"
	utf8BOM   = "\xef\xbb\xbf"
)

// open returns src as UTF-8 text.
func open(src io.Reader) (io.Reader, error) {
	in := bufio.NewReaderSize(src, readSize)
	if magic, err := in.Peek(len(gzipMagic)); err != nil && err != io.EOF {
		return nil, err
	} else if src = in; string(magic) == gzipMagic {
		if src, err = gzip.NewReader(in); err != nil {
			return nil, fmt.Errorf("damaged gzip data: %w", err)
		}
	}
	return transform.NewReader(src, unicode.BOMOverride(transform.Nop)), nil
}

// isBinary reports whether over one byte in twenty at the start of a file is a
// control code that no terminal output has. Random bytes have twice that.
func isBinary(in *bufio.Reader) bool {
	const reach = 4096
	head, _ := in.Peek(reach)           // the next read repeats an error
	head = bytes.TrimLeft(head, "\x00") // a log that was truncated while open starts with zeros
	controls := 0
	for _, c := range head {
		if c < ' ' && c != escape && (c < '\a' || c > '\r') {
			controls++
		}
	}
	return controls*20 > len(head)
}
