package main

import (
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	kwok "sigs.k8s.io/karpenter/kwok/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator"

	"github.com/headway/headway/e2e/program"
)

// operate runs Karpenter with the kwok provider. It sets the QPS of all but the lease.
func operate() error {
	measured, err := program.New()
	if err != nil {
		return err
	}
	// Replacing these two variables of controller-runtime needs no fork.
	ctrl.GetConfigOrDie = func() *rest.Config { return measured.Config }
	ctrl.NewManager = measured.NewManager
	ctx, op := operator.NewOperator()
	instanceTypes, err := kwok.ConstructInstanceTypes(ctx)
	if err != nil {
		return err
	}
	client := op.GetClient()
	plain := kwok.NewCloudProvider(ctx, client, instanceTypes)
	provider := overlay.Decorate(plain, client, op.InstanceTypeStore)
	nodes := state.NewCluster(op.Clock, client, provider)
	for _, controller := range controllers.NewControllers(ctx, op.Manager, op.Clock, client, op.EventRecorder, provider, plain, nodes, op.InstanceTypeStore) {
		if err := controller.Register(ctx, op.Manager); err != nil {
			return err
		}
	}
	return measured.Run(ctx, op.Manager)
}
