package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/go-logr/logr"

	"github.com/headway/headway"
	"github.com/headway/headway/metrics"
)

var (
	patch = headway.Request{Host: "10.96.0.1:443", Verb: "patch", Group: "karpenter.sh", Resource: "nodeclaims", Name: "private-name"}
	get   = headway.Request{Host: patch.Host, Verb: "get", Resource: "secrets"}
	lease = headway.Request{Host: patch.Host, Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Class: headway.Critical, Role: headway.Leader}
	vms   = headway.Request{Host: "cloud.example", Verb: "list", Resource: "virtualMachines", Limit: headway.PerSecond}
)

type age time.Duration

func (a age) Age() (time.Duration, bool) { return time.Duration(a), a > 0 }

type refusals map[string]uint64

func (r refusals) Refusals() map[string]uint64 { return r }

func extras() []metrics.Option {
	return []metrics.Option{
		metrics.WithCache("vms", age(42*time.Second)), metrics.WithCache("disks", age(0)),
		metrics.WithGuard(refusals{"grace": 3, "brake": 0}), nil,
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPacer(t *testing.T, rules ...headway.Rule) *headway.Pacer {
	t.Helper()
	p, err := headway.New(headway.Policy{Rules: rules}, headway.WithLogger(logr.Discard()))
	must(t, err)
	return p
}

func after(d time.Duration, answer headway.Answer) func(headway.Attempt) headway.Answer {
	return func(headway.Attempt) headway.Answer {
		time.Sleep(d)
		return answer
	}
}

func serve(headway.Attempt) headway.Answer { return headway.Answer{} }

func spent(d time.Duration) headway.Answer {
	return headway.Answer{Outcome: headway.Rejected, Retry: true, Quotas: []headway.Quota{{Name: "HighCostGet", Until: time.Now().Add(d)}}}
}

func fetch(h http.Handler, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	return w
}
