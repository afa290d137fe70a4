package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/headway/headway/headwayenv"
	"github.com/headway/headway/kube/internal/restconfig"
)

// Check returns an error if clients made from cfg would not be paced by Headway,
// or would have client-go's limiter on top of it by mistake. Call it on the config that
// reaches the clients, after any framework has had it.
//
// It builds a transport from cfg, as a new client would, and sends nothing.
// With HEADWAY=off no config is meant to be paced, so every one passes.
func Check(cfg *rest.Config) error {
	if cfg == nil {
		return errors.New("headway: the config is nil")
	}
	if headwayenv.ReadMode(klog.Background()) == headwayenv.Off {
		return nil
	}
	s, err := inspect(cfg)
	switch {
	case err != nil:
		return fmt.Errorf("headway: can't build a transport from the config: %w", err)
	case s == nil && cfg.RateLimiter == nil && cfg.QPS < 0:
		return errors.New("headway: the config has no Headway transport and no limit at all: " +
			"it was never wrapped, or lost its WrapTransport, as in rest.AnonymousClientConfig; call kube.Wrap on it")
	case s == nil:
		return errors.New("headway: the config has no Headway transport: call kube.Wrap on it, and use the result")
	}
	return s.limiterIsBack(cfg)
}

// limiterIsBack says why the clients of a wrapped config have client-go's limiter, if they do.
func (s *settings) limiterIsBack(cfg *rest.Config) error {
	switch {
	case s.Shadow || s.limits.kept:
		return nil
	case cfg.RateLimiter != nil:
		return errors.New("headway: RateLimiter was set after kube.Wrap, which turns client-go's limiter back on: set it before Wrap")
	case cfg.QPS >= 0:
		return fmt.Errorf("headway: QPS was set to %g after kube.Wrap, which turns client-go's limiter back on: set it before Wrap", cfg.QPS)
	}
	return nil
}

// warn logs the transport's mistake, once for all transports of its Wrap.
func (t *transport) warn(ctx context.Context) {
	t.client.Load().warned.Do(func() {
		klog.FromContext(ctx).Error(t.mistake, "client-go's limiter is back above Headway, where it can slow requests and starve the lease")
	})
}

// A probe is put beneath a config's wrappers, where ours answers it. Looking down
// from above isn't enough: a wrapper need not show what it wraps.
type probe struct {
	http.RoundTripper
	answer *settings
}

func (p *probe) WrappedRoundTripper() http.RoundTripper { return p.RoundTripper }

// answerProbe returns what to wrap in place of rt.
func (s *settings) answerProbe(rt http.RoundTripper) http.RoundTripper {
	p, _ := find[*probe](rt)
	if p == nil {
		return rt
	}
	if p.answer == nil || !s.Shadow {
		p.answer = s
	}
	if rt == http.RoundTripper(p) {
		return p.RoundTripper
	}
	return rt
}

// inspect returns the settings of the Wrap that paces cfg's clients, or nil.
func inspect(cfg *rest.Config) (*settings, error) {
	if cfg.WrapTransport == nil {
		return settingsOf(cfg.Transport), nil
	}
	p := &probe{}
	probed := restconfig.Copy(cfg)
	probed.WrapTransport = func(rt http.RoundTripper) (top http.RoundTripper) {
		// A wrapper that insists on an *http.Transport has met the probe, so ours isn't beneath it.
		defer func() {
			if recover() != nil {
				top = cfg.WrapTransport(rt)
			}
		}()
		p.RoundTripper = rt
		return cfg.WrapTransport(p)
	}
	rt, err := rest.TransportFor(probed)
	if err != nil {
		return nil, err
	}
	// A transport that does pace may be hidden beneath one in shadow mode.
	if top := settingsOf(rt); top != nil && (!top.Shadow || p.answer == nil) {
		return top, nil
	}
	return p.answer, nil
}

func settingsOf(rt http.RoundTripper) *settings {
	if t, _ := find[*transport](rt); t != nil {
		return &t.client.Load().settings
	}
	return nil
}

// find walks down from rt to the first T. Without one it returns where the walk ended.
func find[T http.RoundTripper](rt http.RoundTripper) (found T, end http.RoundTripper) {
	for {
		if t, ok := rt.(T); ok {
			return t, nil
		}
		wrapper, ok := rt.(utilnet.RoundTripperWrapper)
		if !ok {
			return found, rt
		}
		rt = wrapper.WrappedRoundTripper()
	}
}
