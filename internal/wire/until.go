package wire

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// unreadFor is how long a body may lie unread before its seat is given up. The
	// server is then waiting for the caller, and other requests must not.
	unreadFor = 500 * time.Millisecond
	// searchFor bounds the search, for a server that never sends the phrases.
	searchFor = time.Minute
)

// onPhrases calls end once: when the caller has read each of the phrases, in any
// order, or else when the body ends, lies unread or has been searched for too long.
// The caller gets the bytes as they came, with no read-ahead.
func onPhrases(resp *http.Response, phrases []string, end func()) {
	b := &searchedBody{ReadCloser: resp.Body, end: end}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sink = newSearch(phrases, b.finish)
	// net/http has already unpacked a body that it asked to have compressed.
	if resp.Header.Get("Content-Encoding") == "gzip" {
		b.sink = gunzipTo(b.sink)
	}
	b.unread, b.overdue = time.AfterFunc(unreadFor, b.finish), time.AfterFunc(searchFor, b.finish)
	resp.Body = b
}

type searchedBody struct {
	io.ReadCloser
	end func()

	mu              sync.Mutex
	sink            io.Writer // nil once finished
	unread, overdue *time.Timer
}

func (b *searchedBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	sink := b.sink
	b.unread.Stop()
	b.mu.Unlock()

	n, err := b.ReadCloser.Read(p)
	if sink == nil {
		return n, err
	}
	b.unread.Reset(unreadFor)
	if _, broken := sink.Write(p[:n]); broken != nil || err != nil {
		b.finish()
	}
	return n, err
}

func (b *searchedBody) Close() error {
	b.finish()
	return b.ReadCloser.Close()
}

func (b *searchedBody) finish() {
	b.mu.Lock()
	sink := b.sink
	b.sink = nil
	b.unread.Stop()
	b.overdue.Stop()
	b.mu.Unlock()
	if sink == nil {
		return
	}
	if pipe, ok := sink.(io.Closer); ok {
		_ = pipe.Close()
	}
	b.end()
}

// A search calls found once all its phrases have been written to it.
type search struct {
	missing []string
	found   func()
	longest int
	tail    []byte // the last bytes written, where a phrase may have begun
}

func newSearch(phrases []string, found func()) *search {
	s := &search{missing: slices.Clone(phrases), found: found}
	for _, phrase := range phrases {
		s.longest = max(s.longest, len(phrase))
	}
	return s
}

func (s *search) Write(p []byte) (int, error) {
	seam := append(s.tail, p[:min(len(p), s.longest)]...)
	s.missing = slices.DeleteFunc(s.missing, func(phrase string) bool {
		return bytes.Contains(seam, []byte(phrase)) || bytes.Contains(p, []byte(phrase))
	})
	last := p
	if len(p) < s.longest {
		last = seam
	}
	s.tail = append(seam[:0], last[max(len(last)-s.longest, 0):]...)
	if len(s.missing) == 0 {
		s.found()
	}
	return len(p), nil
}

// gunzipTo returns a writer that unpacks into w until it is closed.
func gunzipTo(w io.Writer) io.WriteCloser {
	r, packed := io.Pipe()
	go func() {
		defer r.Close()
		buffered := bufio.NewReader(r)
		var member gzip.Reader
		for member.Reset(buffered) == nil {
			// Otherwise the end of one member is held back until the next begins.
			member.Multistream(false)
			if _, err := io.Copy(w, &member); err != nil {
				return
			}
		}
	}()
	return packed
}
