package scenario

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"
)

// A Relay forwards TCP connections on loopback, as a distant or unreliable
// network would. It adds latency without limiting throughput.
type Relay struct {
	listener  net.Listener
	target    string
	roundTrip time.Duration
	links     sync.WaitGroup

	mu     sync.Mutex
	open   context.Context // ends at the next cut
	cut    context.CancelFunc
	closed bool
}

// StartRelay forwards to target, a host and port, and adds roundTrip to each
// exchange, half in each direction. Set a config's Host to [Relay.URL].
func StartRelay(target string, roundTrip time.Duration) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{listener: listener, target: target, roundTrip: roundTrip}
	r.open, r.cut = context.WithCancel(context.Background())
	r.links.Go(r.accept)
	return r, nil
}

// Addr returns the relay's host and port.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// URL returns the address with the apiserver's scheme.
func (r *Relay) URL() string { return "https://" + r.Addr() }

// Cut closes every open connection and drops the bytes under way. New
// connections work.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut()
	if !r.closed {
		r.open, r.cut = context.WithCancel(context.Background())
	}
}

// Close stops the relay and waits for its goroutines.
func (r *Relay) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.listener.Close()
	r.Cut()
	r.links.Wait()
}

func (r *Relay) accept() {
	for {
		client, err := r.listener.Accept()
		if err != nil {
			return
		}
		r.mu.Lock()
		open := r.open
		r.mu.Unlock()
		r.links.Go(func() { r.link(open, client) })
	}
}

// link joins client to the target until either hangs up or ctx ends.
func (r *Relay) link(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := (&net.Dialer{}).DialContext(ctx, "tcp", r.target)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	for _, pair := range [][2]net.Conn{{client, server}, {server, client}} {
		underWay := make(chan chunk, 512)
		r.links.Go(func() { r.receive(ctx, pair[0], underWay) })
		r.links.Go(func() {
			defer hangUp()
			deliver(ctx, underWay, pair[1])
		})
	}
	<-ctx.Done()
}

type chunk struct {
	data []byte
	due  time.Time
}

func (r *Relay) receive(ctx context.Context, from net.Conn, underWay chan<- chunk) {
	defer close(underWay)
	buf := make([]byte, 16<<10)
	for {
		n, err := from.Read(buf)
		if n > 0 {
			select {
			case underWay <- chunk{data: slices.Clone(buf[:n]), due: time.Now().Add(r.roundTrip / 2)}:
			case <-ctx.Done():
				return
			}
		}
		if err != nil {
			return
		}
	}
}

func deliver(ctx context.Context, underWay <-chan chunk, to net.Conn) {
	for c := range underWay {
		if wait := time.Until(c.due); wait > 0 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return
		}
		if _, err := to.Write(c.data); err != nil {
			return
		}
	}
}
