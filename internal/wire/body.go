package wire

import (
	"bytes"
	"io"
	"net/http"
	"sync"
)

// MaxHead is the most that is read of an error's body in order to judge it.
const MaxHead = 64 << 10

// peek returns the start of the body, and leaves all of it for the caller. A body
// that fits is read to its end, which frees the connection for the retry.
func peek(resp *http.Response) []byte {
	if resp.Body == nil {
		return nil
	}
	head, err := io.ReadAll(io.LimitReader(resp.Body, MaxHead))
	if err == nil && len(head) < MaxHead {
		_ = resp.Body.Close()
		resp.Body = io.NopCloser(bytes.NewReader(head))
		return head
	}
	var rest io.Reader = resp.Body
	if err != nil {
		rest = failedReader{err}
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(head), rest), resp.Body}
	return head
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

func discard(resp *http.Response) {
	if resp != nil && resp.Body != nil {
		_ = resp.Body.Close()
	}
}

// streams reports whether resp has a body that we may wrap. That of an upgrade
// is also written to.
func streams(resp *http.Response) bool {
	return resp.Body != nil && resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols
}

// onEnd calls end once, when the body has been read, has failed or is closed.
func onEnd(resp *http.Response, end func()) {
	resp.Body = &watchedBody{ReadCloser: resp.Body, end: end}
}

type watchedBody struct {
	io.ReadCloser
	once sync.Once
	end  func()
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.once.Do(b.end)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	err := b.ReadCloser.Close()
	b.once.Do(b.end)
	return err
}
