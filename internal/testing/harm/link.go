package harm

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A link is one process's HTTP/2 connections to the server. Like Go's transport, it
// opens another only when all streams are in use.
type link struct {
	*live
	queues    hand
	neighbour bool          // it is not the program under test
	conns     []*connection // guarded by mu
}

type connection struct {
	replica, streams int
	readyAt          time.Time
}

const (
	maxStreams = 100
	queueWait  = 15 * sec // how long a request with no timeout may queue
)

func (s *live) link(user int) *link { return &link{live: s, queues: handOf(user)} }

type callKey struct{}

func (l *link) RoundTrip(req *http.Request) (*http.Response, error) {
	c, ours := req.Context().Value(callKey{}).(*call)
	var sent []byte
	if req.Body != nil {
		if !ours {
			sent, _ = io.ReadAll(req.Body) // It is in memory.
		}
		_ = req.Body.Close()
	}
	if !ours {
		c = electionCall(req)
		c.luck = rand.New(rand.NewPCG(*seed, uint64(time.Since(l.start)/sec))).Float64()
	}
	start := time.Now()
	resp, err := l.exchange(req, c)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK && !ours && isLease(c) {
		resp = l.storeLease(req, sent)
	} else if resp.StatusCode == http.StatusOK && c.stream > 0 {
		resp.Body = &slowBody{resp.Body, req.Context(), time.Now().Add(c.stream)}
	}
	resp.Request = req
	rejected := resp.StatusCode == http.StatusTooManyRequests
	l.mu.Lock()
	defer l.mu.Unlock()
	if rejected && !l.neighbour {
		l.rejected++
	}
	if l.logs {
		l.log = append(l.log, event{time.Since(l.start), time.Since(start), c.group, rejected})
	}
	return resp, nil
}

// electionCall is the cost of what leader election sends: the Lease, or an Event.
func electionCall(req *http.Request) *call {
	c := &call{method: req.Method, path: req.URL.Path, work: 1450 * us, wait: 4 * ms}
	if strings.HasPrefix(leasePath, c.path) {
		c.path, c.group = leasePath, "lease"
	}
	return c
}

func (l *link) exchange(req *http.Request, c *call) (resp *http.Response, err error) {
	ctx := req.Context()
	if err := l.awake(ctx); err != nil {
		return nil, err
	}
	conn := l.openStream()
	defer func() { l.closeStream(conn, err != nil && ctx.Err() == nil || resp != nil && resp.Close) }()
	if err := sleep(ctx, max(time.Until(conn.readyAt), 0)+l.rtt/2); err != nil {
		return nil, err
	}
	if resp, err = l.serve(ctx, conn.replica, l.queues, patience(req), c); err != nil {
		return nil, err
	}
	if err := sleep(ctx, l.rtt/2); err != nil {
		return nil, err
	}
	return resp, l.awake(ctx)
}

// patience is how long a request may queue: a quarter of its timeout.
func patience(req *http.Request) time.Duration {
	if req.URL.RawQuery != "" {
		if timeout, err := time.ParseDuration(req.URL.Query().Get("timeout")); err == nil {
			return min(timeout/4, queueWait)
		}
	}
	return queueWait
}

func (l *link) awake(ctx context.Context) error {
	if l.paused == nil || l.neighbour {
		return nil
	}
	return sleep(ctx, l.paused(time.Since(l.start)))
}

func (l *link) openStream() *connection {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.conns, func(c *connection) bool { return c.streams < maxStreams })
	if i < 0 {
		i, l.conns = len(l.conns), append(l.conns, l.dialLocked())
	}
	l.conns[i].streams++
	return l.conns[i]
}

// dialLocked goes through a load balancer, which takes the ready replicas in turn.
func (l *link) dialLocked() *connection {
	c := &connection{}
	if !l.connected {
		c.readyAt = time.Now().Add(2*l.rtt + 3*ms)
	}
	for range l.levels {
		c.replica = l.dials % len(l.levels)
		l.dials++
		if l.stopping == nil || !l.stopping(c.replica, time.Since(l.start)) {
			break
		}
	}
	return c
}

func (l *link) closeStream(c *connection, broken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.streams--; broken {
		l.conns = slices.DeleteFunc(l.conns, func(other *connection) bool { return other == c })
	}
}

type slowBody struct {
	io.ReadCloser
	ctx  context.Context
	ends time.Time
}

func (b *slowBody) Read(p []byte) (int, error) {
	if err := sleep(b.ctx, time.Until(b.ends)); err != nil {
		return 0, err
	}
	return b.ReadCloser.Read(p)
}
