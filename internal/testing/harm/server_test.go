package harm

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	us  = time.Microsecond
	ms  = time.Millisecond
	sec = time.Second
)

// A server models a kube-apiserver: priority and fairness in front of a few cores.
// As in the real one, a request keeps its seat while it waits for etcd or a webhook.
type server struct {
	seats int           // requests that execute at once
	queue int           // waiters allowed for each user; past that, 429
	cores int           // shared first come, first served
	rtt   time.Duration // network round trip

	// slowness, if set, is how many times as long the cores take, as on a starved machine.
	slowness int

	// fault may answer in the server's place. at counts from the start of the run.
	fault func(ctx context.Context, at time.Duration, c *call) (*http.Response, error)
	// extra is more time that takes no core. It doesn't depend on the load.
	extra func(at time.Duration, c *call) time.Duration
}

// roomy has the seats and queue that a default apiserver gives a service account.
// It serves about 5,300 ordinary requests a second.
func roomy() server { return server{seats: 245, queue: 300, cores: 8, rtt: ms} }

// small serves about 670 ordinary requests a second.
func small() server { return server{seats: 20, queue: 300, cores: 1, rtt: ms} }

func (s server) away(rtt time.Duration) server { s.rtt = rtt; return s }

// queueWait is how long priority and fairness lets a request wait.
const queueWait = 15 * sec

// A live is a server during one run.
type live struct {
	server
	start time.Time

	mu       sync.Mutex
	busy     int
	lines    map[int][]chan struct{} // by user
	turns    []int                   // users with waiters
	free     []time.Time             // when each core is
	rejected int
	log      []event
}

func (s server) boot() *live {
	return &live{server: s, start: time.Now(), lines: map[int][]chan struct{}{}, free: make([]time.Time, s.cores)}
}

// A conn is one user's way to the server.
type conn struct {
	*live
	user int
}

type callKey struct{}

func (s conn) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
	ctx := req.Context()
	c, sent := ctx.Value(callKey{}).(*call), time.Now()
	if err := sleep(ctx, s.rtt/2); err != nil {
		return nil, err
	}
	resp, err := s.serve(ctx, c)
	if err == nil {
		err = sleep(ctx, s.rtt/2)
	}
	if err != nil {
		return nil, err
	}
	resp.Request = req
	e := event{time.Since(s.start), time.Since(sent), c.group, resp.StatusCode == http.StatusTooManyRequests}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.log = append(s.log, e); e.rejected {
		s.rejected++
	}
	return resp, nil
}

func (s conn) serve(ctx context.Context, c *call) (*http.Response, error) {
	if s.fault != nil {
		if resp, err := s.fault(ctx, time.Since(s.start), c); resp != nil || err != nil {
			return resp, err
		}
	}
	if !s.seat(ctx) {
		return tooMany(), ctx.Err()
	}
	defer s.unseat()
	d := s.compute(c.work) + c.wait
	if s.extra != nil {
		d += s.extra(time.Since(s.start)+d, c)
	}
	if err := sleep(ctx, d); err != nil {
		return nil, err
	}
	if c.during != nil {
		if err := c.during(); err != nil {
			return answer(http.StatusInternalServerError), nil
		}
	}
	return answer(max(c.status, http.StatusOK)), nil
}

// compute books a core, and returns how long from now the work will end.
func (s *live) compute(work time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, first := time.Now(), 0
	for i, at := range s.free {
		if at.Before(s.free[first]) {
			first = i
		}
	}
	if s.free[first].Before(now) {
		s.free[first] = now
	}
	s.free[first] = s.free[first].Add(work * time.Duration(max(s.slowness, 1)))
	return s.free[first].Sub(now)
}

func (s conn) seat(ctx context.Context) bool {
	s.mu.Lock()
	if s.busy < s.seats {
		s.busy++
		s.mu.Unlock()
		return true
	}
	if len(s.lines[s.user]) >= s.queue {
		s.mu.Unlock()
		return false
	}
	turn := make(chan struct{})
	if len(s.lines[s.user]) == 0 {
		s.turns = append(s.turns, s.user)
	}
	s.lines[s.user] = append(s.lines[s.user], turn)
	s.mu.Unlock()

	timer := time.NewTimer(queueWait)
	defer timer.Stop()
	select {
	case <-turn:
		return true
	case <-timer.C:
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.lines[s.user], turn)
	if i < 0 {
		return true
	}
	if s.lines[s.user] = slices.Delete(s.lines[s.user], i, i+1); len(s.lines[s.user]) == 0 {
		s.turns = slices.DeleteFunc(s.turns, func(u int) bool { return u == s.user })
	}
	return false
}

// unseat hands the seat to the next user in turn.
func (s *live) unseat() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.turns) == 0 || s.busy > s.seats {
		s.busy--
		return
	}
	user := s.turns[0]
	close(s.lines[user][0])
	if s.turns, s.lines[user] = s.turns[1:], s.lines[user][1:]; len(s.lines[user]) > 0 {
		s.turns = append(s.turns, user)
	}
}

// pauses returns an extra that holds every answer for length, once in each period.
func pauses(period, length time.Duration) func(time.Duration, *call) time.Duration {
	return func(at time.Duration, _ *call) time.Duration {
		if left := period - at%period; left <= length {
			return left
		}
		return 0
	}
}

func answer(code int) *http.Response {
	body := `{}`
	if code != http.StatusOK {
		body = fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d}`, code)
	}
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}
}

func tooMany() *http.Response {
	return &http.Response{
		StatusCode: http.StatusTooManyRequests,
		Header:     http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "Retry-After": {"1"}},
		Body:       io.NopCloser(strings.NewReader("Too many requests, please try again later.\n")),
	}
}

func sleep(ctx context.Context, d time.Duration) error {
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
