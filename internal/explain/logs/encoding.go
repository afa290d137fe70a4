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

// ErrBinary means that an input isn't text.
var ErrBinary = errors.New("binary data, not a text log (unpack any archive other than plain gzip first)")

const (
	sniffSize = 4096
	// maxGzipLayers allows for a rotated log that a download compressed again.
	maxGzipLayers = 2
	utf8BOM       = "\xef\xbb\xbf"
)

// decode returns r as UTF-8 text, and the byte that ends its lines.
func decode(r io.Reader) (text io.Reader, lineEnd byte, err error) {
	in, head := sniff(r)
	for layer := 0; layer < maxGzipLayers && bytes.HasPrefix(head, []byte{0x1f, 0x8b}); layer++ {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, 0, fmt.Errorf("damaged gzip data: %w", err)
		}
		in, head = sniff(unzipped)
	}
	if order, ok := utf16Order(head); ok {
		in, head = sniff(transform.NewReader(in, unicode.UTF16(order, unicode.UseBOM).NewDecoder()))
	}
	if isBinary(head) {
		return nil, 0, ErrBinary
	}
	if bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(bytes.TrimRight(head, "\r"), '\r') >= 0 {
		return in, '\r', nil
	}
	return in, '\n', nil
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

// utf16Order recognises UTF-16 by its mark or, as logs are mostly ASCII, by a
// zero in every other byte.
func utf16Order(head []byte) (unicode.Endianness, bool) {
	var zeros [2]int
	for i, c := range head {
		if c == 0 {
			zeros[i%2]++
		}
	}
	most, few := len(head)*4/10, len(head)/50
	switch {
	case bytes.HasPrefix(head, []byte{0xff, 0xfe}), zeros[1] > most && zeros[0] <= few:
		return unicode.LittleEndian, true
	case bytes.HasPrefix(head, []byte{0xfe, 0xff}), zeros[0] > most && zeros[1] <= few:
		return unicode.BigEndian, true
	}
	return unicode.LittleEndian, false
}

// isBinary reports whether over one byte in twenty is a control code that no
// terminal output has. Random bytes have twice that.
func isBinary(head []byte) bool {
	// A log that was truncated under its writer starts with a hole.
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
