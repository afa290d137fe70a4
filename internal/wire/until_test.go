package wire

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func FuzzSearchFindsPhrasesAcrossWrites(f *testing.F) {
	f.Add("xxBOOKMARKyyend", "BOOKMARK", "end", uint8(2))
	f.Add("aab", "ab", "c", uint8(0))
	f.Add("0123456789abcdef", "789a", "f", uint8(7))
	f.Fuzz(func(t *testing.T, text, a, b string, size uint8) {
		found := false
		s := newSearch([]string{a, b}, func() { found = true })
		for end := 0; end < len(text); {
			start := end
			end = min(start+1+(int(size)+start*start)%(int(size)+1), len(text))
			_, _ = s.Write([]byte(text[start:end]))
			if want := strings.Contains(text[:end], a) && strings.Contains(text[:end], b); found != want {
				t.Fatalf("after %q: found is %t", text[:end], found)
			}
		}
	})
}

func TestSearchOfABodyEndsOnce(t *testing.T) {
	member := func(text string) string {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = io.WriteString(w, text)
		_ = w.Close()
		return packed.String()
	}
	for name, tc := range map[string]struct {
		encoding string
		chunks   []string // one a second
		unread   bool
		want     time.Duration
	}{
		"plain":          {chunks: []string{"one", "t", "wo", "three"}, want: 3 * time.Second},
		"gzip members":   {encoding: "gzip", chunks: []string{member("one"), member("two"), member("three")}, want: 2 * time.Second},
		"broken gzip":    {encoding: "gzip", chunks: []string{"this is not gzip", "nor this"}, want: 2 * time.Second},
		"never found":    {chunks: []string{"one"}, want: searchFor},
		"never, in gzip": {encoding: "gzip", chunks: []string{member("one")}, want: searchFor},
		"unread":         {unread: true, want: unreadFor},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, w := io.Pipe()
				resp := &http.Response{Header: http.Header{"Content-Encoding": {tc.encoding}}, Body: r}
				start := time.Now()
				var ends, took atomic.Int64
				onPhrases(resp, []string{"two", "one"}, func() { ends.Add(1); took.Store(int64(time.Since(start))) })
				go func() {
					for _, chunk := range tc.chunks {
						time.Sleep(time.Second)
						_, _ = io.WriteString(w, chunk)
					}
					time.Sleep(time.Hour)
					_ = w.Close()
				}()
				if tc.unread {
					time.Sleep(time.Minute)
				}
				got, err := io.ReadAll(resp.Body)
				_ = resp.Body.Close()
				if string(got) != strings.Join(tc.chunks, "") || err != nil {
					t.Errorf("read %q, %v", got, err)
				}
				if after := time.Duration(took.Load()); ends.Load() != 1 || after != tc.want {
					t.Errorf("ended %d times, after %v; want once, after %v", ends.Load(), after, tc.want)
				}
			})
		})
	}
}
