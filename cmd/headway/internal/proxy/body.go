package proxy

import (
	"bytes"
	"io"
	"net/http"
	"sync"
)

// ReplayLimit is the longest request body that is kept for a retry. An apiserver
// takes 3 MiB by default.
const ReplayLimit = 4 << 20

// makeReplayable reads a body into memory, so that it can be sent again. One that
// is too long is left to stream, once.
func makeReplayable(req *http.Request) error {
	// An open-ended body for a Pod or a Service may be waiting for the answer.
	conversation := req.ContentLength < 0 && relayed(req)
	if req.ContentLength == 0 || req.ContentLength > ReplayLimit || conversation {
		return nil
	}
	var (
		data []byte
		err  error
	)
	if req.ContentLength > 0 {
		data = make([]byte, req.ContentLength)
		_, err = io.ReadFull(req.Body, data)
	} else {
		data, err = io.ReadAll(io.LimitReader(req.Body, ReplayLimit+1))
	}
	switch {
	case err != nil:
		return err
	case len(data) > ReplayLimit:
		req.Body = io.NopCloser(io.MultiReader(bytes.NewReader(data), req.Body))
	default:
		req.ContentLength, req.Body = int64(len(data)), io.NopCloser(bytes.NewReader(data))
		if len(data) > 0 {
			req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
		}
	}
	return nil
}

const bufferSize = 32 << 10

// A bufferPool spares ReverseProxy a new buffer for each response.
type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	if b, ok := p.pool.Get().(*[bufferSize]byte); ok {
		return b[:]
	}
	return make([]byte, bufferSize)
}

func (p *bufferPool) Put(b []byte) { p.pool.Put((*[bufferSize]byte)(b)) }
