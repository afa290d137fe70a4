package nodeguard

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v6"
	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway"
	"github.com/headway/headway/azure"
	"github.com/headway/headway/azure/vmcheck"
	"github.com/headway/headway/examples/azureprovider"
	"github.com/headway/headway/internal/testing/azuresim"
	"github.com/headway/headway/nodeguard"
)

// stockProvider has the incident's fault: it refreshes its cache on a miss, and
// takes what a failed refresh leaves out for deleted.
func stockProvider(t *testing.T, options *arm.ClientOptions) provider {
	client, err := armcompute.NewVirtualMachinesClient("sub", &fake.TokenCredential{}, options)
	if err != nil {
		t.Fatal(err)
	}
	known := map[string]bool{}
	return provider{exists: func(ctx context.Context, node *v1.Node) (bool, error) {
		if known[node.Name] {
			return true, nil
		}
		for pager := client.NewListPager("nodes", nil); pager.More(); {
			page, err := pager.NextPage(ctx)
			if err != nil {
				break
			}
			for _, vm := range page.Value {
				known[*vm.Name] = true
			}
		}
		return known[node.Name], nil
	}}
}

// A subscription is the simulator on loopback. Its neighbour spends the list
// quota just before the second list, however long the test takes to get there.
type subscription struct {
	*azuresim.Cloud
	options *arm.ClientOptions

	mu         sync.Mutex
	lists      []time.Time
	windowEnds time.Time
}

func newSubscription(t *testing.T, window time.Duration) *subscription {
	limits := azuresim.HighCostGet3Min()
	limits.List.Period = window
	s := &subscription{Cloud: azuresim.New(azuresim.Options{Limits: limits, DoubleEncoded: true})}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if strings.HasSuffix(r.URL.Path, "/virtualMachines") {
			if s.lists = append(s.lists, time.Now()); len(s.lists) == 2 {
				_, s.windowEnds = s.Spend("sub", azuresim.List, limits.List.Size+1)
			}
		}
		s.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.options = &arm.ClientOptions{DisableRPRegistration: true, ClientOptions: policy.ClientOptions{
		Transport: server.Client(),
		Cloud: cloud.Configuration{Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
			cloud.ResourceManager: {Endpoint: server.URL, Audience: server.URL},
		}},
	}}
	return s
}

// begin fills a provider's cache, and then has a new VM join as a Node.
func (s *subscription) begin(p pool, exists func(context.Context, *v1.Node) (bool, error), name string) {
	s.AddVM("nodes", "old")
	if found, err := exists(p.Context(), &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "old"}}); !found {
		p.Fatalf("before the incident: %v", err)
	}
	s.AddVM("nodes", name)
	p.join(name)
}

func TestTheWholeIncident(t *testing.T) {
	t.Parallel()

	t.Run("the stock provider deletes the Node", func(t *testing.T) {
		p, s := newPool(t, "stock"), newSubscription(t, 3*time.Minute)
		stock := stockProvider(t, s.options)
		s.begin(p, stock.exists, "lost")
		p.control(stock)
		p.await("the live Node's deletion", func() bool { return len(p.missing("lost")) == 1 })
		if s.Counts(azuresim.List).Throttled == 0 {
			t.Error("no list was throttled")
		}
	})

	t.Run("the example keeps it", func(t *testing.T) {
		// The example's own tests wait out the three minutes, in virtual time.
		p, s := newPool(t, "example"), newSubscription(t, 12*time.Second)
		example, err := azureprovider.New(azureprovider.Config{
			Subscription: "sub", ResourceGroup: "nodes", Credential: &fake.TokenCredential{}, ClientOptions: s.options,
		})
		if err != nil {
			t.Fatal(err)
		}
		instances, _ := example.InstancesV2()
		s.begin(p, instances.InstanceExists, "kept")
		var found atomic.Bool
		p.control(provider{exists: func(ctx context.Context, node *v1.Node) (bool, error) {
			exists, err := instances.InstanceExists(ctx, node)
			found.CompareAndSwap(false, exists)
			return exists, err
		}})
		p.await("the VM to be found", func() bool { return found.Load() || len(p.missing("kept")) == 1 })
		if len(p.missing("kept")) == 1 {
			t.Fatal("the Node was deleted")
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if got, want := s.Counts(azuresim.List), (azuresim.Counts{Served: 2, Throttled: 1}); got != want {
			t.Fatalf("lists: %+v, want %+v", got, want)
		}
		if early := s.windowEnds.Sub(s.lists[2]); early > 0 {
			t.Errorf("a list was sent %v before the window ended", early)
		}
	})
}

// The stock provider needs no change beyond the two wrappers.
func TestThrottledAzureListingsDeleteOnlyWhatIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := azuresim.New(azuresim.Options{Limits: azuresim.HighCostGet3Min(), PageSize: 1})
		sim.AddVM("nodes", "a")
		sim.AddVM("nodes", "live")
		pacer, _ := headway.New(headway.Policy{}, headway.WithLogger(logr.Discard()))
		options := azure.Wrap(&arm.ClientOptions{ClientOptions: policy.ClientOptions{Transport: sim}}, azure.WithPacer(pacer))
		guard, err := nodeguard.Wrap(stockProvider(t, options), nodeguard.Options{CheckID: vmcheck.New(&fake.TokenCredential{}, options)})
		if err != nil {
			t.Fatal(err)
		}
		instances, _ := guard.InstancesV2()
		start := time.Now()
		letGo := func(name string) bool {
			node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(start.Add(-time.Hour))}}
			node.Spec.ProviderID = "azure:///subscriptions/sub/resourceGroups/nodes/providers/Microsoft.Compute/virtualMachines/" + name
			exists, err := instances.InstanceExists(t.Context(), node)
			return !exists && err == nil
		}
		var removed bool
		for ; time.Since(start) < 30*time.Minute; time.Sleep(5 * time.Second) {
			sim.Spend("sub", azuresim.List, 140)
			if letGo("live") {
				t.Fatalf("the live Node was let go after %v of throttling", time.Since(start))
			}
		}
		for ; !removed; time.Sleep(5 * time.Second) {
			removed = letGo("gone")
			if letGo("live") || time.Since(start) > 40*time.Minute {
				t.Fatalf("after %v the live Node was let go, or the gone one still kept", time.Since(start))
			}
		}
	})
}
