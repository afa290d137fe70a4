// Package kube puts Headway under client-go, and so under controller-runtime.
//
//	cfg = kube.Wrap(cfg)
//
// Every client made from the result keeps its leader lease under load, and sends
// bulk work as fast as the apiserver takes it.
package kube

import (
	"net/http"
	"net/url"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/headway/headway"
	"github.com/headway/headway/headwayenv"
	"github.com/headway/headway/kube/internal/restconfig"
)

// An Option configures [Wrap].
type Option func(*options)

type options struct {
	pacer               *headway.Pacer
	shadow, keepLimiter bool
}

// WithPacer uses p, to tune it, observe it or share it between configs. By default
// each Wrap makes a Pacer that logs through klog, and follows the policy file that
// HEADWAY_POLICY names, if any.
func WithPacer(p *headway.Pacer) Option {
	return func(o *options) { o.pacer = p }
}

// Shadow leaves client-go's limiter, timeout and retries as they are. Headway holds
// nothing back, and reports in its log and statistics what it would have done. It logs
// a summary at most every 10 s, and every 5 minutes if it found nothing. It also logs
// when the lease is at risk in client-go's limiter. HEADWAY=on overrides it.
func Shadow() Option {
	return func(o *options) { o.shadow = true }
}

// KeepLimiter leaves a positive QPS, a RateLimiter and the Timeout with client-go. It is
// for a program whose leader election has a client and a limiter of its own, as under
// controller-runtime, where package ctrlheadway uses it. A policy whose configQPS is
// "ignore" or "total" when Wrap is called still takes the limiter.
func KeepLimiter() Option {
	return func(o *options) { o.keepLimiter = true }
}

// settings is what all transports of one wrapped config share.
type settings struct {
	headwayenv.Setup
	limits      limits
	prefix      string // of a server behind a gateway
	credentials *credentials
	resends     *resends
	stock       *stockWatch // in shadow mode
	warned      *sync.Once  // of a transport's mistake
}

// Wrap returns a copy of cfg whose clients are paced. All clients made from the result,
// or from a copy of it, share one Pacer. It can't fail, and there is nothing to close.
// Wrap(nil) is nil.
//
// Call it last. The lease may share a clientset with bulk work, so Wrap takes over the
// config's limiter, and leaves a negative QPS in its place:
//
//   - A positive QPS becomes a ceiling for each resource of each client.
//   - A RateLimiter becomes one ceiling for all of them.
//   - An unset QPS is client-go's five a second, until answers show room for more.
//
// With a limiter it also takes the Timeout, which must start after the wait, and leaves
// its negative in the config. An existing WrapTransport stays, and sees each attempt.
//
// Setting QPS or RateLimiter on the result brings client-go's limiter back, and is
// logged once. On a copy of the result only [Check] can see it. Wrap that copy again: it
// is paced once, with its own settings. Its Pacer is that of the last [WithPacer], or
// else the first Wrap's.
//
// With HEADWAY=off in the environment it returns a plain copy, and with HEADWAY=shadow
// it acts as with [Shadow]. See package [headwayenv].
func Wrap(cfg *rest.Config, opts ...Option) *rest.Config {
	if cfg == nil {
		return nil
	}
	var o options
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	out := restconfig.Copy(cfg)
	setup, on := headwayenv.Resolve(klog.Background(), o.pacer, o.shadow)
	if !on {
		return out
	}
	s := &settings{Setup: setup, prefix: pathPrefix(cfg), credentials: credentialsOf(cfg), resends: &resends{}, warned: new(sync.Once)}
	if setup.Shadow {
		s.limits, s.stock = leaveLimits(cfg), watchStockLimiter(out, setup.Pacer)
	} else {
		s.limits = takeLimits(out, o.keepLimiter, setup.Pacer)
		s.limits.kept = o.keepLimiter && setup.Pacer.Policy().ConfigQPS == headway.QPSPerResource
	}
	inner := cfg.WrapTransport
	out.WrapTransport = func(rt http.RoundTripper) http.RoundTripper {
		rt = s.answerProbe(rt)
		if inner != nil {
			rt = inner(rt)
		}
		t := newTransport(s, rt)
		t.mistake = s.limiterIsBack(out)
		return t
	}
	return out
}

// pathPrefix returns the path in a config's Host, such as Rancher's /k8s/clusters/ID.
func pathPrefix(cfg *rest.Config) string {
	host := cfg.Host
	if !strings.Contains(host, "://") {
		host = "https://" + host
	}
	u, err := url.Parse(host)
	if err != nil {
		return ""
	}
	return strings.TrimRight(u.Path, "/")
}
