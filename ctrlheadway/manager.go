// Package ctrlheadway puts Headway under a controller-runtime manager, in one call.
//
//	mgr, err := ctrlheadway.NewManager(cfg, options) // in place of ctrl.NewManager
package ctrlheadway

import (
	"net/http"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/headway/headway"
	"github.com/headway/headway/headwayenv"
	"github.com/headway/headway/kube"
)

// NewManager is ctrl.NewManager with Headway beneath it. It fails only where that
// does, and doesn't change its arguments. It:
//
//   - paces cfg, the LeaderElectionConfig and any HTTPClient in the options with one
//     Pacer. Make further clients from the manager's GetConfig;
//   - leaves a positive QPS, a RateLimiter and the Timeout with client-go, as
//     [kube.KeepLimiter] says, and keeps leader election out of a shared RateLimiter;
//   - logs through the manager's logger;
//   - adds Headway's metrics to controller-runtime's registry until the manager stops.
//     Their "manager" label is the LeaderElectionID or "default", with "-2" and so on
//     for further managers of that name;
//   - serves the debug page at /debug/headway on the metrics server, behind its filter;
//   - logs once if a limiter that the policy lifts is back, or the lease doesn't pass through Headway.
//
// HEADWAY and HEADWAY_POLICY apply, as package [headwayenv] says. With HEADWAY=off it
// only calls ctrl.NewManager.
func NewManager(cfg *rest.Config, options manager.Options) (manager.Manager, error) {
	return NewManagerWithPacer(cfg, options, nil)
}

// NewManagerWithPacer is [NewManager] with a Pacer of the caller's, to tune it or
// read its statistics. That Pacer keeps its own policy and logger: for one that follows
// HEADWAY_POLICY, use [headwayenv.NewPacer]. For nil it makes one. Either takes the
// place of the Pacer of an earlier [kube.Wrap].
func NewManagerWithPacer(cfg *rest.Config, options manager.Options, pacer *headway.Pacer) (manager.Manager, error) {
	logger := loggerOf(&options)
	mode := headwayenv.ReadMode(logger)
	if cfg == nil || mode == headwayenv.Off {
		return manager.New(cfg, options)
	}
	if pacer == nil {
		pacer = headwayenv.NewPacer(logger)
	}
	wrapped := kube.Wrap(cfg, kube.WithPacer(pacer), kube.KeepLimiter())
	paceHTTPClients(cfg, wrapped, pacer, &options.Client.HTTPClient, &options.Cache.HTTPClient)
	addDebugPage(&options, pacer)
	checkLock(&options, pacer, logger)
	finishLock := paceLeaderElection(wrapped, &options, pacer, mode.Shadows(false))
	checkConfigs := noteConfigs(wrapped, &options)

	mgr, err := manager.New(wrapped, options)
	if err != nil {
		return nil, err
	}
	if err := finishLock(mgr); err != nil {
		return nil, err
	}
	if err := checkConfigs(); err != nil {
		logger.Error(err, "The manager's clients are not paced by Headway alone")
	}
	if err := addMetrics(mgr, options.LeaderElectionID, pacer); err != nil {
		logger.Error(err, "Headway can't register its metrics, and paces without them")
	}
	return mgr, nil
}

func loggerOf(options *manager.Options) logr.Logger {
	if options.Logger.GetSink() == nil {
		return log.Log.WithName("headway")
	}
	return options.Logger.WithName("headway")
}

// paceHTTPClients replaces each client that is set by a paced copy. Such a client
// gets its transport from no config of ours, but if the wrapped config lifts
// client-go's limiter, it does so for that client too.
func paceHTTPClients(cfg, wrapped *rest.Config, pacer *headway.Pacer, clients ...**http.Client) {
	limits := &rest.Config{Host: cfg.Host, QPS: cfg.QPS, Burst: cfg.Burst, RateLimiter: cfg.RateLimiter}
	if limits.QPS == 0 && wrapped.QPS == 0 {
		limits.QPS = rest.DefaultQPS // The manager's clients keep their default limiter.
	}
	pace := kube.Wrap(limits, kube.WithPacer(pacer), kube.KeepLimiter()).WrapTransport
	for _, client := range clients {
		if *client == nil {
			continue
		}
		paced := **client
		if paced.Transport == nil {
			paced.Transport = http.DefaultTransport
		}
		paced.Transport = pace(paced.Transport)
		*client = &paced
	}
}
