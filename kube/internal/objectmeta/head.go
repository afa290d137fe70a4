package objectmeta

import (
	"bytes"
	"compress/gzip"
	"io"
)

// A Head is first parsed at firstTry bytes, and again each time that it has grown by
// the factor growth. That keeps the total work linear.
const firstTry, growth = 4 << 10, 8

// A Head is given a body piece by piece, until it has found the Meta or knows that
// it won't. It keeps nothing once it is done.
type Head struct {
	Shape Shape
	// Gzip says that the body is compressed.
	Gzip bool

	start  []byte
	parsed int // the length of start when it was last parsed
	meta   Meta
	done   bool
}

// Add takes the next piece, and reports whether the Head is done.
func (h *Head) Add(piece []byte) (done bool) {
	switch {
	case h.done:
	case h.start == nil && h.parse(piece): // Most need no copy.
	default:
		h.start = append(h.start, piece[:min(len(piece), h.Shape.Limit-len(h.start))]...)
		if len(h.start) >= min(max(firstTry, growth*h.parsed), h.Shape.Limit) {
			h.parse(h.start)
		}
	}
	return h.done
}

// End returns what was found in the pieces so far. The Head is then done.
func (h *Head) End() Meta {
	if !h.done && len(h.start) > h.parsed {
		h.parse(h.start)
	}
	h.start, h.done = nil, true
	return h.meta
}

func (h *Head) parse(start []byte) (done bool) {
	h.parsed = len(start)
	var body io.Reader = bytes.NewReader(start)
	if h.Gzip {
		unpacked, err := gzip.NewReader(body)
		if err != nil {
			return h.finish(Meta{}, err == io.EOF || err == io.ErrUnexpectedEOF)
		}
		body = unpacked
	}
	return h.finish(h.Shape.Read(body))
}

func (h *Head) finish(meta Meta, short bool) (done bool) {
	if !short || h.parsed >= h.Shape.Limit {
		h.start, h.meta, h.done = nil, meta, true
	}
	return h.done
}
