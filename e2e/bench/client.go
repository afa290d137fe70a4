package main

import (
	"net/http"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

// A client is one process's view of the server, on connections of its own.
type client struct {
	bulk, leases kubernetes.Interface
	pacer        *headway.Pacer // only for Headway
	closeAll     func()
}

// connect makes a client that p paces. Under Headway the leases share the bulk
// work's clientset. Under every other peer they skip the limiter, which is that
// peer's best case.
func (p peer) connect(identity *rest.Config, wire *scenario.Wire) (*client, error) {
	cfg, closeAll, err := scenario.Isolate(identity)
	if err != nil {
		return nil, err
	}
	c := &client{closeAll: closeAll}
	wire.Tap(cfg)
	if p.name == headwayPeer {
		if c.pacer, err = headway.New(headway.Policy{}); err != nil {
			return nil, err
		}
		c.bulk, err = kubernetes.NewForConfig(kube.Wrap(cfg, kube.WithPacer(c.pacer)))
		c.leases = c.bulk
		return c, err
	}

	cfg.QPS = -1
	if c.leases, err = kubernetes.NewForConfig(cfg); err != nil {
		return nil, err
	}
	cfg = rest.CopyConfig(cfg)
	if p.qps > 0 {
		cfg.QPS, cfg.Burst = float32(p.qps), p.burst
	}
	if p.newGate != nil {
		gate, err := p.newGate()
		if err != nil {
			return nil, err
		}
		cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return gated{gate: gate, next: next} })
	}
	c.bulk, err = kubernetes.NewForConfig(cfg)
	return c, err
}
