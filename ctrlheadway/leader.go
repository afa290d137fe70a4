package ctrlheadway

import (
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/leaderelection"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

// defaultRenewDeadline is controller-runtime's.
const defaultRenewDeadline = 10 * time.Second

// paceLeaderElection keeps renewals out of a RateLimiter that other requests share. With
// a QPS, leader election has a limiter of its own already. Call finish with the new manager.
func paceLeaderElection(wrapped *rest.Config, options *manager.Options, pacer *headway.Pacer, shadow bool) (finish func(manager.Manager) error) {
	own := func(cfg *rest.Config) *rest.Config {
		if cfg.RateLimiter != nil && !shadow {
			unlimited := *cfg
			unlimited.RateLimiter, unlimited.QPS = nil, -1
			cfg = &unlimited
		}
		return kube.Wrap(cfg, kube.WithPacer(pacer), kube.KeepLimiter())
	}
	nothing := func(manager.Manager) error { return nil }
	if options.LeaderElectionConfig != nil {
		options.LeaderElectionConfig = own(options.LeaderElectionConfig)
		return nothing
	}
	if !options.LeaderElection || options.LeaderElectionResourceLockInterface != nil || wrapped.RateLimiter == nil || shadow {
		return nothing
	}

	// A manager with a LeaderElectionConfig writes to its scheme, which others may share,
	// and never stops its second event recorder. So it gets a lock instead, which
	// controller-runtime makes as it would its own.
	lock := &laterLock{}
	options.LeaderElectionResourceLockInterface = lock
	lockOptions := leaderelection.Options{
		LeaderElection: true, LeaderElectionResourceLock: options.LeaderElectionResourceLock,
		LeaderElectionID: options.LeaderElectionID, LeaderElectionNamespace: options.LeaderElectionNamespace,
		RenewDeadline: defaultRenewDeadline, LeaderLabels: options.LeaderElectionLabels,
	}
	if options.RenewDeadline != nil {
		lockOptions.RenewDeadline = *options.RenewDeadline
	}
	return func(mgr manager.Manager) (err error) {
		lock.Interface, err = leaderelection.NewResourceLock(own(wrapped), mgr, lockOptions)
		return err
	}
}

// A laterLock is set once its manager exists, since it records events through that.
type laterLock struct{ resourcelock.Interface }
