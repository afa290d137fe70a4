package stock

import (
	"context"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/headway/headway"
	"github.com/headway/headway/ctrlheadway"
	"github.com/headway/headway/internal/testing/harm"
)

// underManager leaves leader election to the manager.
func underManager(cfg *rest.Config, pacer *headway.Pacer) (harm.Program, error) {
	options := quietOptions()
	options.LeaderElection, options.LeaderElectionNamespace, options.LeaderElectionID = true, harm.LeaseNamespace, harm.LeaseName
	newManager := manager.New
	if pacer != nil {
		newManager = func(cfg *rest.Config, options manager.Options) (manager.Manager, error) {
			return ctrlheadway.NewManagerWithPacer(cfg, options, pacer)
		}
	}
	mgr, err := newManager(cfg, options)
	if err != nil {
		return harm.Program{}, err
	}
	return harm.Program{Config: mgr.GetConfig(), Lead: func(ctx context.Context, _ kubernetes.Interface, elected func()) {
		go func() {
			<-mgr.Elected()
			elected()
		}()
		_ = mgr.Start(ctx) // It ends early only if the lease is lost.
	}}, nil
}

func TestGeneratedUnderAManager(t *testing.T) {
	harm.Generate(t, 12, underManager)
}
