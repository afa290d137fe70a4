package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// heapSlack allows for what the runtime keeps of goroutines and timers that have ended.
const heapSlack = 256 << 10

// resources is what the process holds while it has nothing to do.
type resources struct {
	goroutines, connections, seatsAndWaiters int
	heap                                     uint64
}

func (r resources) String() string {
	return fmt.Sprintf("%d goroutines, %d connections, %d seats and waiters, %.2f MiB of heap",
		r.goroutines, r.connections, r.seatsAndWaiters, float64(r.heap)/(1<<20))
}

func (r resources) leaks(before resources) error {
	if r.goroutines > before.goroutines || r.connections > before.connections || r.seatsAndWaiters > 0 || r.heap > before.heap+heapSlack {
		return errors.New("the process holds more than it began with")
	}
	return nil
}

// settle measures once nothing changes any more or, given a goal, once that is
// met. It closes idle connections only, so one with a forgotten body stays.
func (s *soak) settle(goal *resources) resources {
	var last resources
	// An abandoned latest-wins write is followed for a minute. The HTTP/2 transport's
	// idle timer then keeps a connection's buffers for 90 s, even if it is closed.
	for range 160 {
		for _, client := range []*kubernetes.Clientset{s.client, s.admin} {
			utilnet.CloseIdleConnectionsFor(client.CoreV1().RESTClient().(*rest.RESTClient).Client.Transport)
		}
		time.Sleep(time.Second)
		runtime.GC()
		runtime.GC() // the second empties each sync.Pool
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		now := resources{goroutines: runtime.NumGoroutine(), connections: int(s.dialer.open.Load()), heap: memory.HeapAlloc}
		for _, lane := range s.pacer.Stats().Lanes {
			now.seatsAndWaiters += lane.InFlight + lane.Waiting
		}
		steady := now.goroutines == last.goroutines && now.connections == 0
		if last = now; goal == nil && steady || goal != nil && now.leaks(*goal) == nil {
			break
		}
	}
	return last
}

type countingDialer struct{ open atomic.Int64 }

func (d *countingDialer) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	d.open.Add(1)
	return &countedConn{conn, sync.OnceFunc(func() { d.open.Add(-1) })}, nil
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c *countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}
