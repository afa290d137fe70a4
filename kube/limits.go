package kube

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/kubeapi"
	"github.com/headway/headway/internal/kubepath"
)

const (
	// takenQPS switches client-go's limiter off, as any negative QPS does. It isn't the
	// usual -1, so that a second Wrap can tell whether a copy has asked for no limit.
	takenQPS = -2
	// discoveryBurst is what client-go gives discovery when the config has no Burst.
	discoveryBurst = 300
)

// limits are a config's limiter and Timeout.
type limits struct {
	// ceiling describes the limiter, or is nil if there is none.
	ceiling *headway.Ceiling
	// ownBurst says that the config set a Burst.
	ownBurst bool
	// inherited says that the limiter is that of an earlier Wrap, if there was one.
	inherited bool
	// kept says that the lease has a limiter of its own, so client-go's does no harm.
	kept bool
	// timeout is the Timeout if it was taken, and otherwise 0.
	timeout time.Duration
}

// limitsOf describes a config as it is. A Timeout that an earlier Wrap took stays taken.
func limitsOf(cfg *rest.Config) limits {
	l := limits{ownBurst: cfg.Burst > 0, timeout: max(-cfg.Timeout, 0)}
	burst := cmp.Or(max(cfg.Burst, 0), rest.DefaultBurst)
	switch {
	case cfg.RateLimiter != nil:
		l.ceiling = &headway.Ceiling{QPS: float64(cfg.RateLimiter.QPS()), Burst: burst, Wait: cfg.RateLimiter.Wait}
	case cfg.QPS > 0:
		l.ceiling = &headway.Ceiling{QPS: float64(cfg.QPS), Burst: burst}
	case cfg.QPS == 0, cfg.QPS == takenQPS:
		// An earlier Wrap's limiter is unknown until its transport is found.
		l.ceiling = &headway.Ceiling{Kind: headway.Assumed, QPS: float64(rest.DefaultQPS), Burst: burst}
		l.inherited = cfg.QPS == takenQPS
	}
	return l
}

// leaveLimits leaves the limiter and the Timeout with client-go.
func leaveLimits(cfg *rest.Config) limits {
	l := limitsOf(cfg)
	if l.ceiling != nil && !l.inherited {
		l.ceiling.Kind = headway.Kept
	}
	return l
}

// takeLimits takes from cfg as little as it can.
func takeLimits(cfg *rest.Config, keep bool, pacer *headway.Pacer) limits {
	l := limitsOf(cfg)
	if l.ceiling == nil {
		return l
	}
	// A default limiter that comes with a Timeout stays too: that starts after the limiter.
	if keep && (l.ceiling.Kind == headway.Taken || cfg.Timeout > 0) && pacer.Policy().ConfigQPS == headway.QPSPerResource {
		return leaveLimits(cfg)
	}
	l.ceiling.PerResource = keep && l.ceiling.Wait == nil // controller-runtime has a bucket for each kind.
	cfg.QPS, cfg.RateLimiter = takenQPS, nil
	// client-go starts no timer for a negative Timeout, but still puts it in the URL. So
	// each request shows whether its client has the Timeout, or has cleared it.
	l.timeout = cfg.Timeout.Abs()
	cfg.Timeout = -l.timeout
	return l
}

// buckets are the ceilings of one HTTP client, and go when it does.
type buckets struct{ resources, discovery *headway.Ceiling }

func (l *limits) newBuckets() buckets {
	if l.ceiling == nil || l.ceiling.Wait != nil {
		return buckets{l.ceiling, l.ceiling} // A RateLimiter is one for all clients.
	}
	resources, discovery := *l.ceiling, *l.ceiling
	if !l.ownBurst {
		discovery.Burst = discoveryBurst
	}
	return buckets{&resources, &discovery}
}

func (b buckets) of(d *headway.Request) *headway.Ceiling {
	switch {
	case kubeapi.Watches(d):
		return nil
	case d.Resource == kubeapi.Discovery:
		return b.discovery
	default:
		return b.resources
	}
}

// applyTimeout gives a request's timeout its stock meaning, and returns the request to send.
func (l *limits) applyTimeout(req *http.Request, d *headway.Request) *http.Request {
	text, stated := kubepath.Param(req.URL.RawQuery, "timeout")
	switch {
	case stated && strings.HasPrefix(text, "-"):
		timeout, _ := time.ParseDuration(text)
		d.Timeout = max(-timeout, 0)
		req = withPositiveTimeout(req, text)
	case stated:
		d.Turn = headway.BeforeTimeout
	case req.Cancel != nil: //nolint:staticcheck // An http.Client sets it for a Timeout of its own.
		d.Turn = headway.BeforeTimeout
	case d.Verb == "list" || d.Verb == "watch" || d.Verb == "deletecollection":
		d.Timeout = l.timeout // A typed client leaves the parameter out for these.
	}
	if d.Subresource == "log" && kubepath.Enabled(req.URL.RawQuery, "follow") {
		d.Timeout = 0
	}
	return req
}

func withPositiveTimeout(req *http.Request, negative string) *http.Request {
	out, u := *req, *req.URL
	u.RawQuery = strings.Replace("&"+u.RawQuery, "&timeout="+url.QueryEscape(negative), "&timeout="+url.QueryEscape(negative[1:]), 1)[1:]
	out.URL = &u
	return &out
}
