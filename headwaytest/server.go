// Package headwaytest helps to test a program's use of an API. [FailOnWaste] fails a
// test on wasted requests and hot loops. A [Server] throttles on demand.
//
// The Server rejects as kube-apiserver does, with a 429 and a Retry-After, and leaves
// all other requests to a handler of yours. It stores nothing.
package headwaytest

import (
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"
)

// A Throttle says which requests a [Server] rejects. The zero value rejects all.
type Throttle struct {
	// Match, if set, selects the requests that may be rejected.
	Match func(*http.Request) bool
	// InFlight, if positive, lets that many matching requests be handled at once,
	// and rejects only those past it. An open watch counts unless Match leaves it out.
	InFlight int
	// Times, if positive, ends the throttle after that many rejections.
	Times int
	// RetryAfter is sent in whole seconds, rounded up. kube-apiserver asks for 1 to 32 s.
	RetryAfter time.Duration
}

// Counts are a Server's totals. Every attempt of a request counts.
type Counts struct {
	// Served were given to the handler, and Rejected were answered with 429.
	Served, Rejected int
}

// A Server throttles the requests to a handler. Reach it through [Server.Start],
// or use it as an [http.Handler] or an [http.RoundTripper]. It is safe for
// concurrent use.
type Server struct {
	handler http.Handler

	mu       sync.Mutex
	throttle *activeThrottle
	counts   Counts
}

type activeThrottle struct {
	Throttle
	inFlight, rejected int
}

// NewServer returns a Server that rejects nothing yet. A nil handler answers
// every request with 200 and an empty JSON object.
func NewServer(handler http.Handler) *Server {
	if handler == nil {
		handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, "{}")
		})
	}
	return &Server{handler: handler}
}

// Start listens on loopback until the test ends, and returns the URL.
func (s *Server) Start(tb testing.TB) string {
	listening := httptest.NewServer(s)
	tb.Cleanup(func() {
		listening.CloseClientConnections() // or an open watch would block Close
		listening.Close()
	})
	return listening.URL
}

// Throttle starts to reject the requests that arrive from now on. It replaces an
// earlier throttle.
func (s *Server) Throttle(t Throttle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.throttle = &activeThrottle{Throttle: t}
}

// Recover ends the throttle.
func (s *Server) Recover() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.throttle = nil
}

// Counts returns the totals so far.
func (s *Server) Counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}

// ServeHTTP rejects the request, or gives it to the handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	s.mu.Lock()
	t := s.throttle
	s.mu.Unlock()
	// Match is the test's code, and may call the Server.
	if t == nil || t.Match != nil && !t.Match(req) {
		t = &activeThrottle{Throttle: Throttle{InFlight: 1}} // a seat of its own
	}
	if !s.admit(t) {
		w.Header().Set("Retry-After", strconv.FormatFloat(math.Ceil(max(t.RetryAfter, 0).Seconds()), 'f', 0, 64))
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
		return
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		t.inFlight--
	}()
	s.handler.ServeHTTP(w, req)
}

func (s *Server) admit(t *activeThrottle) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.inFlight >= t.InFlight && (t.Times <= 0 || t.rejected < t.Times) {
		t.rejected++
		s.counts.Rejected++
		return false
	}
	t.inFlight++
	s.counts.Served++
	return true
}

// RoundTrip serves a request without a network, so that it works in the virtual
// time of testing/synctest. The response comes once the handler has returned, so
// it can't stream a watch.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	in := req.Clone(req.Context())
	if in.Body == nil {
		in.Body = http.NoBody
	}
	defer in.Body.Close()
	recorder := httptest.NewRecorder()
	if req.Context().Err() == nil {
		s.ServeHTTP(recorder, in)
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	resp := recorder.Result()
	resp.Request = req
	return resp, nil
}
