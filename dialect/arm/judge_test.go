package arm_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/arm"
)

const vms = "https://management.azure.com/subscriptions/s/providers/Microsoft.Compute/virtualMachines"

func TestEachPrincipalHasItsOwnScope(t *testing.T) {
	scope := func(claims string) string {
		req := httptest.NewRequest(http.MethodGet, vms, nil)
		req.Header.Set("Authorization", "Bearer e30."+base64.RawURLEncoding.EncodeToString([]byte(claims))+".")
		d, _ := arm.Describe(req)
		return d.Scope
	}
	if a, renewed, b := scope(`{"oid":"a","exp":1}`), scope(`{"oid":"a","exp":2}`), scope(`{"oid":"b"}`); a != renewed || a == b || scope("junk") != "" {
		t.Errorf("one principal is %q and then %q, and another is %q", a, renewed, b)
	}
}

func TestOnlyAThrottleAsksForARetry(t *testing.T) {
	d, _ := arm.Describe(httptest.NewRequest(http.MethodGet, vms, nil))
	for _, c := range []struct {
		status  int
		body    string
		outcome headway.Outcome
		wait    time.Duration
	}{
		{202, "", headway.Served, 0},
		{503, "", headway.Failed, 5 * time.Second},
		{429, `{"error":{"code":"RetryableErrorDueToAnotherOperation"}}`, headway.Deferred, 5 * time.Second},
		{429, "", headway.Rejected, 5 * time.Second},
	} {
		a := arm.Judge(&d, &http.Response{StatusCode: c.status, Header: http.Header{"Retry-After": {"5"}}}, []byte(c.body))
		if a.Outcome != c.outcome || a.Retry != (c.outcome == headway.Rejected) || a.RetryAfter != c.wait {
			t.Errorf("%d %s: %+v", c.status, c.body, a)
		}
	}
}

func Example() {
	req := httptest.NewRequest(http.MethodGet, vms, nil)
	d, _ := arm.Describe(req)

	resp := arm.Throttle(req, time.Minute, "slow down")
	head, _ := io.ReadAll(resp.Body)
	fmt.Println(d.Verb, d.Resource, arm.ErrorCode(head), arm.Judge(&d, resp, head).RetryAfter)
	// Output: list virtualmachines TooManyRequests 1m0s
}
