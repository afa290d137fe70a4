package cloud

import (
	"bytes"
	"io"
	"net/http"
)

const (
	// maxKept is the largest request or answer that is kept in memory. It is the
	// largest request that Azure's Resource Manager takes.
	maxKept = 4 << 20
	// maxHead is how much of a body a dialect gets to see.
	maxHead = 64 << 10
)

// A body is a request's. One that is too large to keep can be sent only once.
type body struct {
	kept []byte
	rest io.ReadCloser // nil if all is kept
}

// readBody reads r, which may be nil. Its length is -1 if it is unknown.
func readBody(r io.ReadCloser, length int64) (body, error) {
	if r == nil {
		return body{}, nil
	}
	limit := int64(maxKept)
	if length > maxKept {
		limit = maxHead
	}
	kept, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(kept)) > limit {
		return body{kept, r}, err
	}
	return body{kept: kept}, err
}

func (b body) whole() bool  { return b.rest == nil }
func (b body) head() []byte { return b.kept[:min(len(b.kept), maxHead)] }

// attach gives req the body, for one attempt.
func (b body) attach(req *http.Request) {
	switch {
	case req.Body == nil:
	case b.whole():
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(b.kept)), nil }
		req.Body, _ = req.GetBody()
	default:
		req.Body = readCloser{io.MultiReader(bytes.NewReader(b.kept), b.rest), b.rest}
	}
}
