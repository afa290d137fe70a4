package scale_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/rest"

	"github.com/headway/headway/kube/scale"
)

const deleteMark = "cluster.x-k8s.io/delete-machine"

func removeMachine(ctx context.Context, machines dynamic.ResourceInterface, name string,
	groups *scale.Client, group types.NamespacedName, bounds scale.Bounds) error {
	machine, err := machines.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if _, marked := machine.GetAnnotations()[deleteMark]; marked || machine.GetDeletionTimestamp() != nil {
		return fmt.Errorf("machine %s is already being removed", name) // Don't count it twice.
	}
	patch := func(ctx context.Context, metadata string) error {
		_, err := machines.Patch(ctx, name, types.MergePatchType, []byte(`{"metadata":{`+metadata+`}}`), metav1.PatchOptions{})
		return err
	}
	// The resourceVersion lets only one of two callers set the mark.
	mark := fmt.Sprintf(`"resourceVersion":%q,"annotations":{%q:"yes"}`, machine.GetResourceVersion(), deleteMark)
	if err := patch(ctx, mark); err != nil {
		return err
	}

	_, err = groups.Resize(ctx, group, bounds, func(current int32) (int32, error) { return current - 1, nil })
	if errors.Is(err, scale.ErrNotApplied) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		return errors.Join(err, patch(ctx, fmt.Sprintf(`"annotations":{%q:null}`, deleteMark)))
	}
	return err // After ErrOutcomeUnknown, the mark stays.
}

var (
	machineDeployments = schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: "v1beta1", Resource: "machinedeployments"}
	group              = types.NamespacedName{Namespace: "default", Name: "web"}
)

// standInMachines holds the Machine web-1.
func standInMachines() dynamic.ResourceInterface {
	machine := &unstructured.Unstructured{}
	machine.SetGroupVersionKind(machineDeployments.GroupVersion().WithKind("Machine"))
	machine.SetName("web-1")
	return dynamicfake.NewSimpleDynamicClient(runtime.NewScheme(), machine).Resource(machineDeployments.GroupVersion().WithResource("machines"))
}

// Cluster API removes the marked Machine when its group shrinks. The function
// removeMachine is in docs/scale.md.
func Example_removeMachine() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	groups, err := scale.New(ctx, scale.StandInCluster(), machineDeployments, scale.Options{})
	if err != nil {
		log.Fatal(err)
	}
	machines := standInMachines()

	fmt.Println(removeMachine(ctx, machines, "web-1", groups, group, scale.Bounds{Min: 1, Max: 10}))
	fmt.Println(removeMachine(ctx, machines, "web-1", groups, group, scale.Bounds{Min: 1, Max: 10}))
	fmt.Println(groups.Replicas(ctx, group))
	// Output:
	// <nil>
	// machine web-1 is already being removed
	// 4 <nil>
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// failingWrites answers each write with status, after applying it or without.
func failingWrites(status int, applied bool) *rest.Config {
	cfg := scale.StandInCluster()
	server := cfg.Transport
	cfg.Transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		if req.Method == http.MethodGet {
			return server.RoundTrip(req)
		}
		if applied {
			_, _ = server.RoundTrip(req)
		}
		return &http.Response{StatusCode: status, Body: http.NoBody}, nil
	})
	return cfg
}

func TestTheMarkGoesOnlyIfTheCountCannotHaveChanged(t *testing.T) {
	for name, tc := range map[string]struct {
		cfg      *rest.Config
		floor    int32
		want     error
		marked   bool
		replicas int32
	}{
		"applied":                 {scale.StandInCluster(), 1, nil, true, 4},
		"at the minimum":          {scale.StandInCluster(), 5, scale.ErrOutOfBounds, false, 5},
		"forbidden":               {failingWrites(http.StatusForbidden, false), 1, scale.ErrNotApplied, false, 5},
		"applied, and then a 504": {failingWrites(http.StatusGatewayTimeout, true), 1, scale.ErrOutcomeUnknown, true, 4},
		"lost, with a 504":        {failingWrites(http.StatusGatewayTimeout, false), 1, scale.ErrOutcomeUnknown, true, 5},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, machines, bounds := t.Context(), standInMachines(), scale.Bounds{Min: tc.floor, Max: 10}
			groups, err := scale.New(ctx, tc.cfg, machineDeployments, scale.Options{})
			if err != nil {
				t.Fatal(err)
			}
			if err := removeMachine(ctx, machines, "web-1", groups, group, bounds); !errors.Is(err, tc.want) {
				t.Errorf("got %v, want %v", err, tc.want)
			}
			if err := removeMachine(ctx, machines, "web-1", groups, group, bounds); err == nil {
				t.Error("a second call succeeded")
			}
			machine, err := machines.Get(ctx, "web-1", metav1.GetOptions{})
			if err != nil {
				t.Fatal(err)
			}
			_, marked := machine.GetAnnotations()[deleteMark]
			if replicas, err := groups.LiveReplicas(ctx, group); marked != tc.marked || replicas != tc.replicas || err != nil {
				t.Errorf("marked is %v with %d replicas (%v), want %v with %d", marked, replicas, err, tc.marked, tc.replicas)
			}
		})
	}
}
