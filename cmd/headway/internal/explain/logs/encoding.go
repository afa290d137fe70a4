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

// isBinary reports whether the start of a file has a control code that no
// terminal output has. A log that was truncated while open starts with zeros.
func isBinary(in *bufio.Reader) bool {
	const reach = 512
	head, _ := in.Peek(reach) // the next read repeats an error
	return bytes.ContainsFunc(bytes.TrimLeft(head, "\x00"), func(r rune) bool { return r < '\a' })
}
