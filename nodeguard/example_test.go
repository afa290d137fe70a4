package nodeguard_test

import (
	"context"
	"fmt"
	"io"
	"net/http"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/fake"

	"github.com/headway/headway/nodeguard"
)

// newProvider stands for a provider whose cache has lost every instance.
func newProvider() cloudprovider.Interface {
	return &fake.Cloud{EnableInstancesV2: true}
}

func ExampleWrap() {
	factory := func(io.Reader) (cloudprovider.Interface, error) {
		// For Azure and EC2, vmcheck.New and ec2check.New return such a function.
		readInstance := func(ctx context.Context, providerID string) (exists, stopped bool, err error) {
			return false, false, nil
		}
		return nodeguard.Wrap(newProvider(), nodeguard.Options{CheckID: readInstance})
	}
	// A program passes factory to cloudprovider.RegisterCloudProvider.
	cloud, _ := factory(nil)

	instances, _ := cloud.InstancesV2()
	node := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "worker-7", CreationTimestamp: metav1.Now()},
		Spec:       v1.NodeSpec{ProviderID: "cloud://vm-7"},
	}
	_, err := instances.InstanceExists(context.Background(), node)
	fmt.Println(err)
	// Output: nodeguard: keeping the Node "worker-7": the provider misses its instance, but it may be too new to be listed for another 5m0s
}

func ExampleWrap_check() {
	provider := newProvider()
	getVM := func(context.Context, string) (status int, err error) { return http.StatusOK, nil }

	guard, _ := nodeguard.Wrap(provider, nodeguard.Options{
		Check: func(ctx context.Context, node *v1.Node) (bool, error) {
			status, err := getVM(ctx, node.Spec.ProviderID)
			if err == nil && status != http.StatusOK && status != http.StatusNotFound {
				err = fmt.Errorf("status %d", status)
			}
			return status == http.StatusOK, err
		},
	})

	instances, _ := guard.InstancesV2()
	fmt.Println(instances.InstanceExists(context.Background(), &v1.Node{Spec: v1.NodeSpec{ProviderID: "cloud://vm-7"}}))
	fmt.Println(guard.Refusals()["contradicted"])
	// Output:
	// true <nil>
	// 1
}
