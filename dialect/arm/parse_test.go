package arm

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/internal/reply"
)

func quoted(s string) string {
	text, _ := json.Marshal(s)
	return string(text)
}

const window = `{"operationGroup":"HighCostGet3Min","endTime":"2030-01-02T03:04:05.1234567+00:00","allowedRequestCount":140,"measuredRequestCount":300}`

func failureWith(message string) string {
	return `{"code":"OperationNotAllowed","details":[{"code":"TooManyRequests","target":"Target","message":` + message + `}]}`
}

func TestParseBody(t *testing.T) {
	full := errorBody{"OperationNotAllowed", "HighCostGet3Min", time.Date(2030, 1, 2, 3, 4, 5, 123456700, time.UTC), 140}
	bare := failureWith(quoted(window))
	for name, test := range map[string]struct {
		text string
		want errorBody
	}{
		"no envelope":       {bare, full},
		"envelope":          {`{"error":` + bare + `}`, full},
		"double-encoded":    {quoted("{\r\n\"error\":" + bare + "}"), full},
		"message as object": {failureWith(window), full},
		"message as prose":  {failureWith(`"slow down"`), errorBody{code: full.code, group: "Target"}},
		"wrong types":       {failureWith(`{"operationGroup":"G","endTime":5,"allowedRequestCount":"x"}`), errorBody{code: full.code, group: "G"}},
		"control codes":     {failureWith(`{"operationGroup":"a\u001b[2J"}`), errorBody{code: full.code}},
		"truncated":         {bare[:50], errorBody{}},
	} {
		if diff := cmp.Diff(test.want, parseBody([]byte(test.text)), cmp.AllowUnexported(errorBody{})); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func FuzzParseBody(f *testing.F) {
	bare := failureWith(quoted(window))
	for _, seed := range []string{bare, quoted(`{"error":` + bare + `}`), failureWith(window), "", "<html>", `"\"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		body := parseBody(text)
		if wait := body.wait(time.Now()); wait < 0 || wait > reply.MaxWait || body.allowed < 0 {
			t.Errorf("%+v waits %v", body, wait)
		}
		for _, name := range []string{body.code, body.group} {
			if name != "" && !validName(name) {
				t.Errorf("took the name %q", name)
			}
		}
		if body.group != "" && text[0] == '{' && parseBody([]byte(quoted(string(text)))).group != body.group {
			t.Error("encoding the body again changed its meaning")
		}
	})
}

func TestQuotasOf(t *testing.T) {
	now := time.Now()
	got := quotasOf(http.Header{
		"X-Ms-Ratelimit-Remaining-Resource": {
			"Microsoft.Compute/Scale3Min;9, Microsoft.Compute/Scale30Min;70", "Microsoft.Compute/Scale3Min;4", "junk,;,a;-1,b;x",
			"Microsoft.Compute/VMScaleSetBatchedVMRequests5Min;3704",
		},
		"X-Ms-Ratelimit-Remaining-Subscription-Writes":            {"199"},
		"X-Ms-Request-Charge":                                     {"3"},
		"X-Ms-Ratelimit-Remaining-Subscription-Resource-Requests": {"499"},
		"X-Ms-Ratelimit-Remaining-Tenant-Reads":                   {"99999999999999999999"},
		"X-Ms-User-Quota-Remaining":                               {"10"},
		"X-Ms-User-Quota-Resets-After":                            {"00:00:03"},
	}, &headway.Request{Verb: "get", Group: "microsoft.dns", Resource: "zones"}, now)
	slices.SortFunc(got, func(a, b headway.Quota) int { return strings.Compare(a.Name, b.Name) })
	want := []headway.Quota{
		{Name: "Scale30Min", Metered: true, Remaining: 70, Charge: 1, Window: 30 * time.Minute},
		{Name: "Scale3Min", Metered: true, Remaining: 4, Charge: 1, Window: 3 * time.Minute},
		{Name: "VMScaleSetBatchedVMRequests5Min", Metered: true, Remaining: 3704, Charge: 3, Window: 5 * time.Minute},
		{Name: "subscription-resource-requests:get:microsoft.dns/zones", Metered: true, Remaining: 499},
		{Name: "subscription-writes", Metered: true, Remaining: 199},
		{Name: "user-quota", Metered: true, Remaining: 10, Resets: now.Add(3 * time.Second)},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestDescribe(t *testing.T) {
	const compute = "/subscriptions/S/resourceGroups/RG/providers/Microsoft.Compute"
	for request, want := range map[string]string{
		"GET " + compute + "/virtualMachines":                           "list microsoft.compute virtualmachines",
		"GET " + compute + "/virtualMachines/providers":                 "get microsoft.compute virtualmachines  providers",
		"GET " + compute + "/virtualMachines/a/instanceView":            "get microsoft.compute virtualmachines instanceview a",
		"GET " + compute + "/virtualMachineScaleSets/a/virtualMachines": "list microsoft.compute virtualmachinescalesets virtualmachines",
		"PUT " + compute + "/disks/d":                                   "update microsoft.compute disks  d",
		"POST " + compute + "/virtualMachines/a/restart":                "post microsoft.compute virtualmachines restart a",
		"GET " + compute + "/locations/x/operations/1":                  "poll microsoft.compute locations operations 1",
		"GET /subscriptions/S/resourceGroups/RG":                        "get  resourcegroups  rg",
		"GET /subscriptions":                                            "list  subscriptions",
		"POST /tenant/oauth2/v2.0/token":                                "",
	} {
		method, path, _ := strings.Cut(request, " ")
		d, _ := Describe(httptest.NewRequest(method, path, nil))
		got := strings.Join([]string{d.Verb, d.Group, d.Resource, d.Subresource, d.Name}, " ")
		if strings.TrimSpace(got) != want {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
}
