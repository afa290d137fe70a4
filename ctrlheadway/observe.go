package ctrlheadway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/headway/headway"
	"github.com/headway/headway/metrics"
)

const debugPath = "/debug/headway"

// addDebugPage adds the page and the profile. It copies the handlers, which other managers may share. A handler of
// the caller's at the same path stays.
func addDebugPage(options *manager.Options, pacer *headway.Pacer) {
	page := metrics.DebugHandler(pacer)
	handlers := map[string]http.Handler{debugPath: page, debugPath + "/profile": page}
	maps.Copy(handlers, options.Metrics.ExtraHandlers)
	options.Metrics.ExtraHandlers = handlers
}

// addMetrics registers the Pacer under the first free name: all managers of a
// process share one registry.
func addMetrics(mgr manager.Manager, name string, pacer *headway.Pacer) error {
	name = cmp.Or(name, "default")
	collector := metrics.NewCollector(pacer)
	for label, n := name, 2; ; label, n = fmt.Sprintf("%s-%d", name, n), n+1 {
		registry := prometheus.WrapRegistererWith(prometheus.Labels{"manager": label}, ctrlmetrics.Registry)
		switch err := registry.Register(collector); {
		case err == nil:
			return mgr.Add(atStop(func() { registry.Unregister(collector) }))
		case !errors.As(err, &prometheus.AlreadyRegisteredError{}):
			return err
		}
	}
}

// atStop runs when its manager stops, leader or not.
type atStop func()

func (f atStop) Start(ctx context.Context) error {
	<-ctx.Done()
	f()
	return nil
}

func (atStop) NeedLeaderElection() bool { return false }
