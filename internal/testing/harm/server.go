package harm

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	us  = time.Microsecond
	ms  = time.Millisecond
	sec = time.Second
)

// A server models the kube-apiservers behind one address: priority and fairness in
// front of a few cores. As in the real one, a request keeps its seat while it waits for
// etcd or a webhook.
type server struct {
	replicas int           // apiservers, each with these seats and cores; one if 0
	seats    int           // taken by the requests that execute
	queue    int           // the length of each queue; with 0, priority and fairness is off
	cores    int           // shared first come, first served
	rtt      time.Duration // network round trip
	slowness int           // how many times as long the cores take, as on a starved machine

	borrows    bool // the seats follow the demand, as those of workload-low do
	leaseLevel bool // Leases have a priority level of their own
	connected  bool // a new connection needs no handshake
	logs       bool // keep an event for each answer

	// In these, at counts from the start of the workload.

	// fault may answer in the server's place.
	fault func(ctx context.Context, at time.Duration, c *call) (*http.Response, error)
	// extra is more time that takes no core. It doesn't depend on the load.
	extra func(at time.Duration, c *call) time.Duration
	// stopping says whether a replica is shutting down.
	stopping func(replica int, at time.Duration) bool
	// paused is how much longer the client's process gets no CPU.
	paused func(at time.Duration) time.Duration
}

// roomy has the seats and queues that a default apiserver gives a service account.
// It serves about 5,300 ordinary requests a second.
func roomy() server { return server{seats: 245, queue: 50, cores: 8, rtt: ms} }

// modest is a two-core apiserver, as a user in global-default sees it.
func modest() server { return server{seats: 49, queue: 50, cores: 2, rtt: ms} }

// small serves about 670 ordinary requests a second.
func small() server { return server{seats: 20, queue: 50, cores: 1, rtt: ms} }

func (s server) away(rtt time.Duration) server { s.rtt = rtt; return s }

// A live is a server during one run.
type live struct {
	server
	start  time.Time
	levels []*level // one for each replica

	mu        sync.Mutex
	cpus      []processors // one for each replica
	verifier  processors
	dials     int
	rejected  int
	log       []event
	lease     []byte
	leaseType string
}

// An event is one answer, as it reached the client.
type event struct {
	at, latency time.Duration
	group       string
	rejected    bool
}

func (s server) boot() *live {
	l := &live{server: s, start: time.Now(), verifier: make(processors, 1)}
	for range max(s.replicas, 1) {
		l.levels = append(l.levels, newLevel(s.seats, s.queue, s.borrows))
		l.cpus = append(l.cpus, make(processors, s.cores))
	}
	return l
}

const (
	timeSlice      = 10 * ms // Go's scheduler lets no request keep a core for longer
	webhookTimeout = 10 * sec
)

// serve answers a request that has reached a replica. It may queue for patience.
func (s *live) serve(ctx context.Context, replica int, queues hand, patience time.Duration, c *call) (*http.Response, error) {
	if s.stopping != nil && s.stopping(replica, time.Since(s.start)) {
		return shuttingDown(), nil
	}
	s.mu.Lock()
	fault := s.fault // A workload may set it while leader election runs.
	s.mu.Unlock()
	if fault != nil {
		if resp, err := fault(ctx, time.Since(s.start), c); resp != nil || err != nil {
			return resp, err
		}
	}
	if level := s.levels[replica]; !s.leaseLevel || !isLease(c) {
		if !level.enter(ctx, queues, max(c.width, 1), patience) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			return level.drop(), nil
		}
		defer level.leave(max(c.width, 1))
	}
	work := c.work
	for ; work > timeSlice; work -= timeSlice {
		if err := sleep(ctx, s.compute(replica, timeSlice)); err != nil {
			return nil, err
		}
	}
	d := s.compute(replica, work) + c.wait
	if s.extra != nil {
		d += s.extra(time.Since(s.start)+d, c)
	}
	if err := sleep(ctx, d); err != nil {
		return nil, err
	}
	return s.admit(ctx, c)
}

// admit runs the request's webhooks, which fail closed.
func (s *live) admit(ctx context.Context, c *call) (*http.Response, error) {
	if c.verify > 0 {
		s.mu.Lock()
		wait := s.verifier.book(c.verify)
		s.mu.Unlock()
		if err := sleep(ctx, min(wait, webhookTimeout)); err != nil {
			return nil, err
		}
		if wait > webhookTimeout {
			return failure(http.StatusInternalServerError, 0, "Internal error occurred: failed calling webhook: context deadline exceeded"), nil
		}
	}
	if c.during != nil && c.during() != nil {
		return answer(http.StatusInternalServerError), nil
	}
	return answer(max(c.status, http.StatusOK)), nil
}

func (s *live) compute(replica int, work time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cpus[replica].book(work * time.Duration(max(s.slowness, 1)))
}

// processors holds the time at which each is free.
type processors []time.Time

// book takes the first that is free, and returns how long from now the work will end.
func (p processors) book(work time.Duration) time.Duration {
	now, first := time.Now(), 0
	for i := 1; i < len(p) && p[first].After(now); i++ {
		if p[i].Before(p[first]) {
			first = i
		}
	}
	if p[first].Before(now) {
		p[first] = now
	}
	p[first] = p[first].Add(work)
	return p[first].Sub(now)
}

// storeLease answers leader election with what it last wrote.
func (s *live) storeLease(req *http.Request, sent []byte) *http.Response {
	s.mu.Lock()
	defer s.mu.Unlock()
	if req.Method != http.MethodGet {
		s.lease, s.leaseType = sent, req.Header.Get("Content-Type")
	}
	if s.lease == nil {
		return answer(http.StatusNotFound)
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {s.leaseType}}, Body: io.NopCloser(bytes.NewReader(s.lease))}
}

func respond(code int, contentType, body string) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {contentType}}, Body: io.NopCloser(strings.NewReader(body))}
}

func answer(code int) *http.Response {
	if code != http.StatusOK {
		return failure(code, 0, "")
	}
	return respond(code, "application/json", `{}`)
}

func failure(code, retryAfter int, message string) *http.Response {
	resp := respond(code, "application/json", fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"message":%q}`, code, message))
	if retryAfter > 0 {
		resp.Header.Set("Retry-After", strconv.Itoa(retryAfter))
	}
	return resp
}

func rejection(retryAfter int64, message string) *http.Response {
	resp := respond(http.StatusTooManyRequests, "text/plain; charset=utf-8", message)
	resp.Header.Set("Retry-After", strconv.FormatInt(retryAfter, 10))
	return resp
}

const tooManyRequests = "Too many requests, please try again later.\n"

func tooMany() *http.Response { return rejection(1, tooManyRequests) }

func shuttingDown() *http.Response {
	resp := rejection(5, "The apiserver is shutting down, please try again later.\n")
	resp.Close = true
	return resp
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	if ctx.Done() == nil {
		time.Sleep(d)
		return nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
