package scale

import (
	"bufio"
	"io"
	"net/http"
	"sync"
)

// A gate delays the events of one watch at a time. It starts open.
type gate struct {
	mu      sync.Mutex
	changed *sync.Cond
	shut    bool
	allowed int // events that may pass while it is shut
}

func newGate() *gate {
	g := new(gate)
	g.changed = sync.NewCond(&g.mu)
	return g
}

func (g *gate) set(shut bool, allowed int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shut, g.allowed = shut, allowed
	g.changed.Broadcast()
}

func (g *gate) open()       { g.set(false, 0) }
func (g *gate) allow(n int) { g.set(true, n) }

func (g *gate) pass() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.shut && g.allowed == 0 {
		g.changed.Wait()
	}
	g.allowed = max(0, g.allowed-1)
}

func (g *gate) wrap(next http.RoundTripper) http.RoundTripper { return gated{g, next} }

type gated struct {
	*gate
	next http.RoundTripper
}

func (g gated) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := g.next.RoundTrip(req)
	if err != nil || !req.URL.Query().Has("watch") {
		return resp, err
	}
	r, w := io.Pipe()
	go func(body io.ReadCloser) {
		defer w.Close()
		defer body.Close()
		for events := bufio.NewScanner(body); events.Scan(); {
			g.pass()
			if _, err := w.Write(events.Bytes()); err != nil {
				return
			}
		}
	}(resp.Body)
	resp.Body = r
	return resp, nil
}
