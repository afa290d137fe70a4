package harm

import (
	"context"
	"flag"
	"log/slog"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so the number of cores is no guide.
	_ = flag.Set("test.parallel", "8")
	klog.SetLogger(logr.Discard())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func clientFor(cfg *rest.Config) kubernetes.Interface { return kubernetes.NewForConfigOrDie(cfg) }

func unlimited(cfg *rest.Config) *rest.Config {
	cfg.QPS = -1
	return cfg
}

// hooked creates a namespace whose ConfigMaps pass a webhook.
func hooked(t *testing.T, c *cluster.Cluster, namespace string, handler scenario.Handler) {
	t.Helper()
	admin := clientFor(c.Admin())
	must(t, scenario.Seed(t.Context(), admin, namespace, 0))
	webhook, err := scenario.StartWebhook(t.Context(), admin, namespace, "configmaps", handler)
	must(t, err)
	t.Cleanup(func() { must(t, webhook.Close()) })
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// counting counts the answers with that status that reach cfg's clients from the network.
func counting(cfg *rest.Config, status int, count *atomic.Int64) *rest.Config {
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			if err == nil && resp.StatusCode == status {
				count.Add(1)
			}
			return resp, err
		})
	})
	return cfg
}
