package nodeguard

import (
	"reflect"
	"time"

	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/controllers/nodelifecycle"
)

// withOneWorker adapts the controller's constructor, which takes a number of
// workers in newer releases of cloud-provider.
func withOneWorker[F any](constructor F) func(coreinformers.NodeInformer, kubernetes.Interface, cloudprovider.Interface, time.Duration) (*nodelifecycle.CloudNodeLifecycleController, error) {
	return func(nodes coreinformers.NodeInformer, client kubernetes.Interface, cloud cloudprovider.Interface, period time.Duration) (*nodelifecycle.CloudNodeLifecycleController, error) {
		f := reflect.ValueOf(constructor)
		args := []reflect.Value{reflect.ValueOf(nodes), reflect.ValueOf(client), reflect.ValueOf(cloud), reflect.ValueOf(period), reflect.ValueOf(1)}
		results := f.Call(args[:f.Type().NumIn()])
		err, _ := results[1].Interface().(error)
		return results[0].Interface().(*nodelifecycle.CloudNodeLifecycleController), err
	}
}
