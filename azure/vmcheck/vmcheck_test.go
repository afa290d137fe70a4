package vmcheck_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/headway/headway/azure"
	"github.com/headway/headway/azure/vmcheck"
)

const (
	compute = "/subscriptions/s/resourceGroups/rg/providers/Microsoft.Compute"
	vmID    = "azure://" + compute + "/virtualMachines/vm"
)

// A server answers in the process.
type server func(*http.Request) (status int, body string)

func (s server) Do(req *http.Request) (*http.Response, error) {
	status, body := s(req)
	w := httptest.NewRecorder()
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
	resp := w.Result()
	resp.Request = req
	return resp, nil
}

func (s server) options() *arm.ClientOptions {
	const endpoint = "https://127.0.0.1"
	return &arm.ClientOptions{ClientOptions: policy.ClientOptions{
		Transport: s, Retry: policy.RetryOptions{MaxRetries: -1},
		Cloud: cloud.Configuration{Services: map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: endpoint, Audience: endpoint}}},
	}}
}

func (s server) check(providerID string) string {
	switch exists, stopped, err := vmcheck.New(&fake.TokenCredential{}, s.options())(context.Background(), providerID); {
	case err != nil:
		return "error: " + err.Error()
	case stopped:
		return "stopped"
	case exists:
		return "exists"
	default:
		return "gone"
	}
}

func vm(provisioning, power string) string {
	return fmt.Sprintf(`{"properties":{"provisioningState":%q,"instanceView":{"statuses":[null,{"code":"PowerState/%s"}]}}}`, provisioning, power)
}

func failure(code string) string { return fmt.Sprintf(`{"error":{"code":%q}}`, code) }

func ExampleNew() {
	credential := &fake.TokenCredential{}
	options := server(func(*http.Request) (int, string) { return http.StatusOK, vm("Succeeded", "deallocated") }).options()

	check := vmcheck.New(credential, azure.Wrap(options)) // for nodeguard.Options.CheckID

	fmt.Println(check(context.Background(), vmID))
	fmt.Println(check(context.Background(), "aws:///eu-west-1a/i-0123456789abcdef0"))
	// Output:
	// true true <nil>
	// false false the provider ID "aws:///eu-west-1a/i-0123456789abcdef0" is another cloud's, not Azure's
}

func TestOnlyADefiniteNotFoundMeansGone(t *testing.T) {
	for _, test := range []struct {
		status     int
		body, want string
	}{
		{200, vm("Succeeded", "running"), "exists"},
		{200, vm("Succeeded", "stopped"), "stopped"},
		{200, vm("Succeeded", "deallocated"), "stopped"},
		{200, vm("Updating", "deallocated"), "exists"},
		{200, vm("Deleting", "running"), "exists"},
		{200, "{}", "exists"},
		{200, "<html>", "error"},
		{404, failure("ResourceNotFound"), "gone"},
		{404, failure("NotFound"), "gone"},
		{404, failure("ParentResourceNotFound"), "gone"},
		{404, failure("ResourceGroupNotFound"), "gone"},
		{404, failure("SubscriptionNotFound"), "error"},
		{404, failure("InvalidResourceType"), "error"},
		{404, "<html>Not Found</html>", "error"},
		{404, "", "error"},
		{204, "", "error"},
		{400, failure("NotFound"), "error"},
		{403, failure("AuthorizationFailed"), "error"},
		{429, failure("OperationNotAllowed"), "error"},
		{500, failure("ResourceNotFound"), "error"},
	} {
		if got := server(func(*http.Request) (int, string) { return test.status, test.body }).check(vmID); !strings.HasPrefix(got, test.want) {
			t.Errorf("%d %s: got %s, want %s", test.status, test.body, got, test.want)
		}
	}
}

func TestEachKindOfVMIsReadWhereItLives(t *testing.T) {
	const set = compute + "/virtualMachineScaleSets/pool/virtualMachines/"
	for id, lives := range map[string]string{
		compute + "/virtualMachines/vm":                         compute + "/virtualMachines/vm",
		compute + "/virtualMachines/pool_1a2b3c4d":              compute + "/virtualMachines/pool_1a2b3c4d",
		strings.ToLower(compute) + "/virtualmachines/VM":        compute + "/virtualMachines/VM",
		strings.Replace(set, "/rg/", "/grüppe_(1).x/", 1) + "7": strings.Replace(set, "/rg/", "/grüppe_(1).x/", 1) + "7",
		set + "7":             set + "7",
		set + "pool_7":        set + "7",
		set + "pool_1a2b3c4d": compute + "/virtualMachines/pool_1a2b3c4d",
		set + "pool_12345678": compute + "/virtualMachines/pool_12345678",
	} {
		for want, there := range map[string]bool{"exists": true, "gone": false} {
			got := server(func(req *http.Request) (int, string) {
				if there && req.URL.Path == lives && req.Method == http.MethodGet && req.URL.Query().Get("$expand") == "instanceView" {
					return http.StatusOK, vm("Succeeded", "running")
				}
				return http.StatusNotFound, failure("ResourceNotFound")
			}).check("azure://" + id)
			if got != want {
				t.Errorf("%s: got %s, want %s", id, got, want)
			}
		}
	}
}

func TestSlashesAfterTheSchemeDoNotMatter(t *testing.T) {
	for _, scheme := range []string{"azure:/", "azure://", "azure:///", "Azure://"} {
		for want, there := range map[string]bool{"exists": true, "gone": false} {
			got := server(func(req *http.Request) (int, string) {
				if there && req.URL.Path == compute+"/virtualMachines/vm" {
					return http.StatusOK, vm("Succeeded", "running")
				}
				return http.StatusNotFound, failure("ResourceNotFound")
			}).check(scheme + compute + "/virtualMachines/vm")
			if got != want {
				t.Errorf("%s: got %s, want %s", scheme, got, want)
			}
		}
	}
}

func TestBadProviderIDIsAnErrorThatSaysSo(t *testing.T) {
	unasked := server(func(req *http.Request) (int, string) {
		t.Errorf("asked for %s", req.URL)
		return http.StatusNotFound, failure("ResourceNotFound")
	})
	for want, ids := range map[string][]string{
		"is empty":        {"", " "},
		"another cloud's": {"aws:///eu-west-1a/i-0123456789abcdef0", "gce://p/z/vm", "kind://docker/kind/node"},
		"is malformed": {
			"vm", "azure://", compute + "/virtualMachines/vm", vmID + "\n", vmID + " ", vmID + "/", vmID + "?x=1", vmID + "%2F", vmID + "/extensions/x",
			"azure://" + compute + "/virtualMachines/", "azure://" + compute + "/virtualMachines/..", "azure://" + compute + "/disks/vm",
			"azure://" + compute + "/virtualMachineScaleSets/pool", "azure://" + compute + "/virtualMachineScaleSets/pool/virtualMachines/other",
			strings.Replace(vmID, "/rg/", "//", 1),
		},
	} {
		for _, id := range ids {
			if got := unasked.check(id); !strings.Contains(got, want) {
				t.Errorf("%q: got %s, want an error that says %q", id, got, want)
			}
		}
	}
	if _, _, err := vmcheck.New(nil, unasked.options())(t.Context(), vmID); !strings.Contains(fmt.Sprint(err), "credential is nil") {
		t.Errorf("with no credential: %v", err)
	}
}

// Whatever the ID, only a VM is asked for, and only of Resource Manager.
func FuzzProviderID(f *testing.F) {
	f.Add(vmID)
	f.Add("azure://" + compute + "/virtualMachineScaleSets/Pool/virtualMachines/pool_7")
	f.Add("azure:///subscriptions/../resourceGroups/@x/providers/Microsoft.Compute/virtualMachines/#")
	f.Fuzz(func(t *testing.T, id string) {
		server(func(req *http.Request) (int, string) {
			if u := req.URL; u.Host != "127.0.0.1" || path.Clean(u.Path) != u.Path || path.Base(path.Dir(u.Path)) != "virtualMachines" {
				t.Errorf("asked for %s", u)
			}
			return http.StatusNotFound, failure("ResourceNotFound")
		}).check(id)
	})
}
