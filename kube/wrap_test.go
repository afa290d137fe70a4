package kube_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

func TestWrapLeavesItsArgumentUnchanged(t *testing.T) {
	extension, limiter := &runtime.Unknown{Raw: []byte("{}")}, flowcontrol.NewFakeAlwaysRateLimiter()
	build := func() *rest.Config {
		return &rest.Config{
			Host: "https://apiserver.test", QPS: 20, Burst: 30, Timeout: time.Minute, RateLimiter: limiter,
			ExecProvider: &clientcmdapi.ExecConfig{Command: "plugin", Config: extension},
		}
	}
	cfg := build()
	wrapped := kube.Wrap(cfg, nil, kube.WithPacer(nil))
	if diff := cmp.Diff(build(), cfg); diff != "" || cfg.ExecProvider.Config != runtime.Object(extension) {
		t.Errorf("Wrap changed its argument:\n%s", diff)
	}
	if wrapped.QPS >= 0 || wrapped.RateLimiter != nil || wrapped.Timeout > 0 {
		t.Errorf("the result keeps a stock limit: %v", wrapped)
	}
	if kube.Wrap(nil) != nil {
		t.Error("Wrap(nil) is not nil")
	}
}

func TestExistingWrapTransportSeesEachAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, attempts := newBackend(t, reject("1"), reject("1"), serve).config(), 0
		cfg.WrapTransport = func(next http.RoundTripper) http.RoundTripper {
			if _, ok := next.(*http.Transport); !ok {
				t.Errorf("the wrapper was given a %T, not the transport that it gets from a stock config", next)
			}
			return opaque(func(req *http.Request) (*http.Response, error) {
				attempts++
				return next.RoundTrip(req)
			})
		}
		must(t, get(t.Context(), core(kube.Wrap(cfg))))
		if attempts != 3 {
			t.Errorf("the wrapper saw %d attempts, want 3", attempts)
		}
	})
}

func TestClientGoFindsTheTLSConfig(t *testing.T) {
	rt, err := rest.TransportFor(kube.Wrap(&rest.Config{Host: "https://apiserver.test", TLSClientConfig: rest.TLSClientConfig{ServerName: "name"}}))
	must(t, err)
	if tls, err := utilnet.TLSClientConfig(rt); err != nil || tls.ServerName != "name" {
		t.Errorf("got %v, %v", tls, err)
	}
}

func TestCeilings(t *testing.T) {
	// Two clients, one from a copy of the config, each read two resources five times.
	// Each has buckets of its own, but a RateLimiter is one for both.
	for name, tc := range map[string]struct {
		set  func(*rest.Config)
		mode headway.QPSMode
		want time.Duration
	}{
		"no QPS":               {set: func(*rest.Config) {}},
		"negative QPS":         {set: func(c *rest.Config) { c.QPS = -1 }},
		"QPS for a resource":   {set: func(c *rest.Config) { c.QPS, c.Burst = 1, 2 }, want: 3 * time.Second},
		"QPS with no Burst":    {set: func(c *rest.Config) { c.QPS = 1 }, mode: headway.QPSTotal},
		"QPS in total":         {set: func(c *rest.Config) { c.QPS, c.Burst = 1, 2 }, mode: headway.QPSTotal, want: 8 * time.Second},
		"QPS lifted":           {set: func(c *rest.Config) { c.QPS, c.Burst = 1, 2 }, mode: headway.QPSIgnore},
		"RateLimiter over QPS": {set: func(c *rest.Config) { c.QPS, c.RateLimiter = 100, flowcontrol.NewTokenBucketRateLimiter(1, 2) }, want: 18 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cfg := newBackend(t, serve).config()
				tc.set(cfg)
				cfg = kube.Wrap(cfg, kube.WithPacer(newPacer(t, headway.Policy{ConfigQPS: tc.mode})))
				clients := []rest.Interface{core(cfg).RESTClient(), core(rest.CopyConfig(cfg)).RESTClient()}
				took := together(t, 5, func() (err error) {
					for _, client := range clients {
						for _, resource := range []string{"configmaps", "secrets"} {
							err = errors.Join(err, client.Get().Resource(resource).Name("a").Do(t.Context()).Error())
						}
					}
					return err
				})
				// Each goroutine goes from one resource to the other, so the buckets may not both be busy.
				if took < tc.want || took > tc.want*3/2 {
					t.Errorf("took %v, want %v", took, tc.want)
				}
			})
		})
	}
}

func TestWatchesSkipTheCeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := newBackend(t, serve).config()
		cfg.RateLimiter = flowcontrol.NewFakeNeverRateLimiter()
		w, err := core(kube.Wrap(cfg)).ConfigMaps("ns").Watch(t.Context(), metav1.ListOptions{})
		must(t, err)
		w.Stop()
	})
}

func TestWrappingTwicePacesOnce(t *testing.T) {
	type wrap func(t *testing.T, cfg *rest.Config, pacer kube.Option) *rest.Config
	asTransport := func(t *testing.T, cfg *rest.Config) *rest.Config {
		rt, err := rest.TransportFor(cfg)
		must(t, err)
		return &rest.Config{Host: cfg.Host, Transport: rt, QPS: cfg.QPS, Timeout: cfg.Timeout}
	}
	for name, wrap := range map[string]wrap{
		"Pacer first":  func(_ *testing.T, c *rest.Config, p kube.Option) *rest.Config { return kube.Wrap(kube.Wrap(c, p)) },
		"Pacer second": func(_ *testing.T, c *rest.Config, p kube.Option) *rest.Config { return kube.Wrap(kube.Wrap(c), p) },
		"Pacer twice":  func(_ *testing.T, c *rest.Config, p kube.Option) *rest.Config { return kube.Wrap(kube.Wrap(c, p), p) },
		"three times": func(_ *testing.T, c *rest.Config, p kube.Option) *rest.Config {
			return kube.Wrap(kube.Wrap(kube.Wrap(c, p)))
		},
		"over shadow": func(_ *testing.T, c *rest.Config, p kube.Option) *rest.Config {
			return kube.Wrap(kube.Wrap(c, p, kube.Shadow()))
		},
		"under shadow": func(_ *testing.T, c *rest.Config, p kube.Option) *rest.Config {
			return kube.Wrap(kube.Wrap(c, p), kube.Shadow())
		},
		"hidden, Pacer first": func(_ *testing.T, c *rest.Config, p kube.Option) *rest.Config {
			return kube.Wrap(hidden(kube.Wrap(c, p)))
		},
		"hidden, Pacer twice": func(_ *testing.T, c *rest.Config, p kube.Option) *rest.Config {
			return kube.Wrap(hidden(kube.Wrap(c, p)), p)
		},
		"hidden twice": func(_ *testing.T, c *rest.Config, p kube.Option) *rest.Config {
			return kube.Wrap(hidden(kube.Wrap(hidden(kube.Wrap(c, p)))))
		},
		"hidden under shadow": func(_ *testing.T, c *rest.Config, p kube.Option) *rest.Config {
			return kube.Wrap(hidden(kube.Wrap(c, p)), kube.Shadow())
		},
		"through Transport": func(t *testing.T, c *rest.Config, p kube.Option) *rest.Config {
			return kube.Wrap(asTransport(t, kube.Wrap(c, p)), p)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBackend(t, serve, func(w http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodPost {
						reject("1")(w, r)
					} else {
						serve(w, r)
					}
				})
				cfg := b.config()
				cfg.QPS, cfg.Burst, cfg.Timeout = 1, 1, time.Minute
				// A request that needed the one seat twice would never be sent.
				pacer := newPacer(t, rule(headway.Rule{Attempts: 3, MaxInFlight: 1}))
				cfg = wrap(t, cfg, kube.WithPacer(pacer))
				must(t, kube.Check(cfg))
				client := core(cfg)
				must(t, get(t.Context(), client))
				time.Sleep(time.Second)

				before := pacer.Stats().Total.Requests
				took := together(t, 5, func() error { return get(t.Context(), client) })
				if counted := pacer.Stats().Total.Requests - before; took != 4*time.Second || counted != 5 {
					t.Errorf("5 requests at 1/s took %v, and the Pacer counted %d", took, counted)
				}
				if err := create(t.Context(), client); err == nil || len(b.seen()) != 6+3 {
					t.Errorf("got %v after %d attempts, want the policy's 3", err, len(b.seen())-6)
				}
				for _, a := range b.seen() {
					if strings.Count(a.uri, "timeout=1m0s") != 1 {
						t.Errorf("%s doesn't state the timeout once", a.uri)
					}
				}
			})
		})
	}
}

func TestWrappingATransportLeavesItsOtherClients(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := newPacer(t, headway.Policy{}), newPacer(t, headway.Policy{})
		rt, err := rest.TransportFor(kube.Wrap(newBackend(t, serve).config(), kube.WithPacer(first)))
		must(t, err)
		cfg := hidden(&rest.Config{Host: "http://apiserver.test", Transport: rt})
		must(t, get(t.Context(), core(kube.Wrap(cfg, kube.WithPacer(second)))))
		cfg.WrapTransport = func(rt http.RoundTripper) http.RoundTripper { return rt }
		must(t, get(t.Context(), core(kube.Wrap(cfg, kube.WithPacer(second)))))

		before := first.Stats().Total.Requests
		must(t, get(t.Context(), core(cfg)))
		if a, b := first.Stats().Total.Requests-before, second.Stats().Total.Requests; a != 1 || b != 2 {
			t.Errorf("the Pacers counted %d and %d requests, want 1 and 2", a, b)
		}
	})
}

func TestCheck(t *testing.T) {
	base := &rest.Config{Host: "https://apiserver.test", QPS: 20, Burst: 30}
	after := func(change func(*rest.Config)) *rest.Config {
		cfg := kube.Wrap(base)
		change(cfg)
		return cfg
	}
	rt, err := rest.TransportFor(kube.Wrap(base))
	must(t, err)
	for name, tc := range map[string]struct {
		cfg  *rest.Config
		want string
	}{
		"wrapped":             {cfg: kube.Wrap(base)},
		"copied":              {cfg: rest.CopyConfig(kube.Wrap(base))},
		"hidden":              {cfg: hidden(kube.Wrap(base))},
		"shadow":              {cfg: kube.Wrap(base, kube.Shadow())},
		"shadow, hidden":      {cfg: hidden(kube.Wrap(base, kube.Shadow()))},
		"as a Transport":      {cfg: &rest.Config{Transport: rt, QPS: -1}},
		"nil":                 {nil, "is nil"},
		"never wrapped":       {base, "call kube.Wrap"},
		"another wrapper":     {hidden(base), "call kube.Wrap"},
		"anonymous":           {rest.AnonymousClientConfig(kube.Wrap(base)), "no limit at all"},
		"wrapper overwritten": {after(func(c *rest.Config) { c.WrapTransport = hidden(base).WrapTransport }), "no limit at all"},
		"QPS set":             {after(func(c *rest.Config) { c.QPS = 50 }), "QPS was set to 50"},
		"QPS zeroed":          {after(func(c *rest.Config) { c.QPS = 0 }), "QPS was set to 0"},
		"RateLimiter set":     {after(func(c *rest.Config) { c.RateLimiter = flowcontrol.NewFakeAlwaysRateLimiter() }), "RateLimiter was set"},
		"broken":              {after(func(c *rest.Config) { c.CAFile = "no-such-file" }), "no-such-file"},
		"a wrapper that needs an http.Transport": {&rest.Config{WrapTransport: func(rt http.RoundTripper) http.RoundTripper {
			return rt.(*http.Transport).Clone()
		}}, "call kube.Wrap"},
	} {
		if err := kube.Check(tc.cfg); (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func TestWrappingACopyAgainGivesItItsOwnSettings(t *testing.T) {
	slow := func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(10 * time.Second)
		serve(w, r)
	}
	for name, tc := range map[string]struct {
		change func(*rest.Config)
		want   time.Duration
	}{
		"its QPS":   {func(c *rest.Config) { c.QPS, c.Timeout = 10, 0 }, 10400 * time.Millisecond},
		"no limit":  {func(c *rest.Config) { c.QPS, c.Timeout = -1, time.Minute }, 10 * time.Second},
		"a Timeout": {func(c *rest.Config) { c.Timeout *= 4 }, 14 * time.Second},
	} {
		for _, between := range []func(*rest.Config) *rest.Config{rest.CopyConfig, hidden} {
			synctest.Test(t, func(t *testing.T) {
				cfg := newBackend(t, serve, slow).config()
				cfg.QPS, cfg.Burst, cfg.Timeout = 1, 1, 5*time.Second
				cfg = between(kube.Wrap(cfg))
				tc.change(cfg)
				client := core(kube.Wrap(cfg))
				must(t, get(t.Context(), client))
				time.Sleep(time.Second)
				if took := together(t, 5, func() error { return get(t.Context(), client) }); took != tc.want {
					t.Errorf("%s: five calls took %v, want %v", name, took, tc.want)
				}
			})
		}
	}
}

func TestTimeoutIsTakenOnlyWithALimiter(t *testing.T) {
	for name, tc := range map[string]struct {
		qps   float32
		opt   kube.Option
		taken bool
	}{
		"no limiter": {qps: -1}, "a QPS": {qps: 20, taken: true}, "the default QPS": {taken: true},
		"a kept QPS": {qps: 20, opt: kube.KeepLimiter()}, "a kept default": {opt: kube.KeepLimiter()},
	} {
		cfg := kube.Wrap(&rest.Config{QPS: tc.qps, Timeout: time.Minute}, tc.opt)
		must(t, kube.Check(cfg))
		if left := cfg.Timeout == time.Minute && cfg.QPS == tc.qps; left == tc.taken {
			t.Errorf("%s: the QPS is %v and the Timeout %v", name, cfg.QPS, cfg.Timeout)
		}
	}
}
