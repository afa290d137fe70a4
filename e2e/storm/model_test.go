package storm

import (
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
)

// fastService is how long a healthy server takes.
const fastService = 5 * time.Millisecond

// A slowdown is the outage, for the model and the real server alike.
type slowdown struct{ until atomic.Int64 }

func (s *slowdown) slowUntil(t time.Time) { s.until.Store(t.UnixNano()) }

// delay draws what the outage adds to a request. A fixed time would beat against
// client-go's fixed second, and let the same clients win for ever.
func (s *slowdown) delay() time.Duration {
	if time.Now().UnixNano() >= s.until.Load() {
		return 0
	}
	return slowService/2 + rand.N(slowService) - fastService
}

// A model is kube-apiserver's max-in-flight filter, simulated without a network.
type model struct {
	slowdown
	seats      chan struct{}
	retryAfter int // in seconds
}

func (m *model) config() *rest.Config {
	return &rest.Config{Host: "http://model.invalid", Transport: m}
}

func (m *model) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		req.Body.Close()
	}
	// client-go tries once more when its deadline ends a Retry-After. A real transport sends nothing then.
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	select {
	case m.seats <- struct{}{}:
		defer func() { <-m.seats }()
	default:
		return respond(req, http.StatusTooManyRequests, http.Header{"Content-Type": {"text/plain"}, "Retry-After": {strconv.Itoa(m.retryAfter)}},
			"Too many requests, please try again later.\n"), nil
	}
	if !sleep(req.Context(), fastService+m.delay()) {
		return nil, req.Context().Err()
	}
	return respond(req, http.StatusOK, http.Header{"Content-Type": {"application/json"}}, "{}"), nil
}

func respond(req *http.Request, code int, header http.Header, body string) *http.Response {
	return &http.Response{StatusCode: code, Header: header, Body: io.NopCloser(strings.NewReader(body)), ContentLength: int64(len(body)), Request: req}
}

// simulate runs the storm against the model, in virtual time.
func (s storm) simulate(t *testing.T) (r result) {
	synctest.Test(t, func(t *testing.T) {
		r = s.run(t.Context(), t, &model{seats: make(chan struct{}, s.clients/clientsPerSeat), retryAfter: 1})
	})
	t.Logf("model, %d clients, %v: %v", s.clients, s, r)
	return r
}
