package wire

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A fate is what one copy of a request gets, and when.
type fate struct {
	after time.Duration
	code  int
}

type fates struct {
	of   []fate
	sent atomic.Int32
}

func (f *fates) RoundTrip(req *http.Request) (*http.Response, error) {
	fate := f.of[f.sent.Add(1)-1]
	select {
	case <-time.After(fate.after):
		return &http.Response{StatusCode: fate.code, Body: io.NopCloser(strings.NewReader("{}"))}, nil
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

func TestHedgeTakesTheFirstSuccessAndCancelsNothingBefore(t *testing.T) {
	const s, never = time.Second, time.Hour
	for name, tc := range map[string]struct {
		copies []fate
		want   fate
	}{
		"a quick answer":             {[]fate{{s, 200}}, fate{s, 200}},
		"a hung request":             {[]fate{{never, 0}, {s, 200}}, fate{3500 * time.Millisecond, 200}},
		"a slow server":              {[]fate{{9 * s, 200}, {9 * s, 409}}, fate{9 * s, 200}},
		"a slow answer":              {[]fate{{6 * s, 200}, {s, 409}}, fate{6 * s, 200}},
		"a lost answer":              {[]fate{{never, 0}, {s, 409}}, fate{7500 * time.Millisecond, 409}},
		"the second copy came first": {[]fate{{3 * s, 409}, {s, 200}}, fate{3500 * time.Millisecond, 200}},
		"another leader":             {[]fate{{3 * s, 409}, {s, 409}}, fate{3500 * time.Millisecond, 409}},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 10*s)
			defer cancel()
			req, _ := http.NewRequestWithContext(ctx, http.MethodPut, "http://test.invalid", strings.NewReader("{}"))
			server, start := &fates{of: tc.copies}, time.Now()
			resp, err := new(Hedge).send(server, req)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			defer resp.Body.Close()
			if got := (fate{time.Since(start), resp.StatusCode}); got != tc.want || int(server.sent.Load()) != len(tc.copies) {
				t.Errorf("%s: got %v from %d copies, want %v", name, got, server.sent.Load(), tc.want)
			}
		})
	}
}
