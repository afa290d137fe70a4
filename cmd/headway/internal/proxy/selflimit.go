package proxy

import (
	"context"
	"maps"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
)

const (
	// rateWindow is long enough that a late timer doesn't change the measured rate.
	rateWindow = 2 * time.Second
	// rateTolerance is how far that rate may be from a round number.
	rateTolerance = 0.04
	// maxSelfLimited bounds the clients that are remembered by name.
	maxSelfLimited = 8
)

// A rateDetector tells whether one connection's requests come out of a token bucket.
// The signs are a round rate that holds for two windows, while the client mostly
// has nothing in flight. A poll looks the same, but asks for one thing again and again.
type rateDetector struct {
	mu        sync.Mutex
	inFlight  int
	idleSince time.Time
	lastRead  string

	since             time.Time // the start of the window
	arrivals, repeats int
	idle              time.Duration
	previous          int // the last window's round rate, or 0
}

// arrive notes a request, and returns the client's own limit if it now seems to
// have one. read is the path of a GET, and otherwise empty.
func (r *rateDetector) arrive(now time.Time, read string) (qps int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inFlight++
	repeated := read != "" && read == r.lastRead
	r.lastRead = read
	if r.since.IsZero() {
		r.since = now
		return 0
	}
	r.arrivals++
	if repeated {
		r.repeats++
	}
	if r.inFlight == 1 {
		r.idle += now.Sub(r.idleSince)
	}
	window := now.Sub(r.since)
	if window < rateWindow {
		return 0
	}
	rate := 0
	if r.idle > window/3 && r.repeats < r.arrivals/2 {
		rate = roundRate(float64(r.arrivals) / window.Seconds())
	}
	if rate == r.previous {
		qps = rate
	}
	r.since, r.arrivals, r.repeats, r.idle, r.previous = now, 0, 0, 0, rate
	return qps
}

func (r *rateDetector) leave(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inFlight--
	r.idleSince = now
}

// roundRate returns the usual QPS setting that rate is close to, or 0.
func roundRate(rate float64) int {
	for _, qps := range [...]float64{5, 10, 15, 20, 25, 30, 40, 50, 100} {
		if math.Abs(rate-qps) <= qps*rateTolerance {
			return int(qps)
		}
	}
	return 0
}

type rateDetectorKey struct{}

func withRateDetector(ctx context.Context, _ net.Conn) context.Context {
	return context.WithValue(ctx, rateDetectorKey{}, &rateDetector{})
}

// selfLimitedClients are the clients that seem to limit themselves.
type selfLimitedClients struct {
	log logr.Logger

	mu  sync.Mutex
	qps map[string]int // by the program's name
}

// observe notes a request. The caller calls done when it has been answered.
func (s *selfLimitedClients) observe(req *http.Request) (done func()) {
	r := req.Context().Value(rateDetectorKey{}).(*rateDetector)
	read := ""
	if req.Method == http.MethodGet {
		read = req.URL.Path
	}
	if qps := r.arrive(time.Now(), read); qps > 0 {
		s.add(program(req.UserAgent()), qps)
	}
	return func() { r.leave(time.Now()) }
}

func (s *selfLimitedClients) add(name string, qps int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.qps[name] > 0 || len(s.qps) >= maxSelfLimited {
		return
	}
	if s.qps == nil {
		s.qps = map[string]int{}
	}
	s.qps[name] = qps
	s.log.Info("A client seems to limit itself, which a proxy can't undo: raise its QPS setting", "client", name, "qps", qps)
}

func (s *selfLimitedClients) all() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.qps)
}

// program returns the name at the start of a User-Agent.
func program(userAgent string) string {
	name, _, _ := strings.Cut(userAgent, "/")
	if name == "" {
		return "a client"
	}
	return oneLine(name[:min(len(name), 40)])
}
