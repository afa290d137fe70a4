package top

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"text/tabwriter"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// A fakeServer answers as an apiserver in a steady state does. The tests in
// e2e/top use a real one.
type fakeServer struct {
	started  time.Time
	requests []fakeRequests
	// rejected is how many requests a second the level "tenants" rejects.
	rejected float64
	// execution is the time in a seat, and webhook and etcd are parts of it.
	execution, webhook, etcd time.Duration
	fairnessOff              bool
	// answers is how many requests a second have each set of labels.
	answers map[string]float64
	// exempt is the requests of system:masters, and exemptRate their number a second.
	exempt     []fakeRequests
	exemptRate float64
	// extraRows are in the dump, but not in the metrics.
	extraRows []fakeRequests
}

// fakeRequests are alike, and in the level "tenants", which has 4 seats. A resource
// that starts with a slash is a path outside the API.
type fakeRequests struct {
	user, verb, resource string
	executing, waiting   int
	// waited is how long the waiting ones have waited.
	waited time.Duration
}

const flooder, leader = "system:serviceaccount:shop:importer", "system:serviceaccount:shop:checkout"

func idleServer() *fakeServer {
	return &fakeServer{started: time.Now().Add(-time.Hour), execution: 5 * time.Millisecond, etcd: 2 * time.Millisecond}
}

func floodedServer() *fakeServer {
	s := idleServer()
	s.rejected, s.execution = 30, 50*time.Millisecond
	s.requests = []fakeRequests{
		{flooder, "list", "pods", 4, 40, 3 * time.Second},
		{leader, "update", "leases", 0, 1, 2 * time.Second},
	}
	return s
}

func (s *fakeServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.fairnessOff {
		w.Header().Set(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID, "uid-tenants")
	}
	switch path := r.URL.Path; {
	case path == metrics.path():
		s.metrics(w)
	case path == flowSchemas.path():
		_ = json.NewEncoder(w).Encode(flowcontrolv1.FlowSchemaList{Items: []flowcontrolv1.FlowSchema{
			schema("exempt", "exempt", 1, "system:masters"),
			schema("probes", "exempt", 2, "system:authenticated"),
			schema("staff", "tenants", 700, "staff"),
			schema("tenants", "tenants", 1000, "system:serviceaccounts:shop"),
			schema("global-default", "global-default", 9900, "system:authenticated"),
		}})
	case path == priorityLevels.path():
		fmt.Fprint(w, `{"items":[{"metadata":{"name":"earlier"}},{"metadata":{"name":"tenants","uid":"uid-tenants"},"spec":{"limited":{"nominalConcurrencyShares":2}}}]}`)
	case s.fairnessOff, strings.HasSuffix(path, "/serviceaccounts/gone"):
		http.NotFound(w, r)
	case path == requestsDump.path():
		s.dump(w)
	case path == levelsDump.path():
		executing, waiting := s.occupancy()
		fmt.Fprintf(w, "PriorityLevelName, WaitingRequests, ExecutingRequests, RejectedRequests\ntenants, %d, %d, %d\n", waiting, executing, int(s.rejected*s.uptime()))
	}
}

func schema(name, level string, precedence int32, group string) flowcontrolv1.FlowSchema {
	return flowcontrolv1.FlowSchema{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: flowcontrolv1.FlowSchemaSpec{
		PriorityLevelConfiguration: flowcontrolv1.PriorityLevelConfigurationReference{Name: level},
		MatchingPrecedence:         precedence,
		DistinguisherMethod:        &flowcontrolv1.FlowDistinguisherMethod{Type: flowcontrolv1.FlowDistinguisherMethodByUserType},
		Rules:                      []flowcontrolv1.PolicyRulesWithSubjects{{Subjects: []flowcontrolv1.Subject{{Group: &flowcontrolv1.GroupSubject{Name: group}}}}},
	}}
}

func (s *fakeServer) uptime() float64 { return time.Since(s.started).Seconds() }

func (s *fakeServer) occupancy() (executing, waiting int) {
	for _, r := range s.requests {
		executing, waiting = executing+r.executing, waiting+r.waiting
	}
	return executing, waiting
}

func (s *fakeServer) metrics(w io.Writer) {
	executing, waiting := s.occupancy()
	calls := float64(int(s.uptime() * float64(max(executing, 1)) / s.execution.Seconds()))
	timing := func(name, label string, each time.Duration) {
		fmt.Fprintf(w, "%s_count{%s} %f\n%[1]s_sum{%[2]s} %[4]f\n", name, label, calls, calls*each.Seconds())
	}
	fmt.Fprintf(w, "process_start_time_seconds %d\n", s.started.Unix())
	fmt.Fprintf(w, `apiserver_request_terminations_total{code="429",verb="LIST",resource="pods"} %d`+"\n", int(s.rejected*s.uptime()))
	timing("etcd_request_duration_seconds", `operation="update"`, s.etcd)
	timing("etcd_request_duration_seconds", `operation="list"`, 5*time.Second)
	timing("apiserver_admission_webhook_admission_duration_seconds", `name="policy.example.com"`, s.webhook)
	for labels, rate := range s.answers {
		fmt.Fprintf(w, "apiserver_request_total{%s} %d\n", labels, int(rate*s.uptime()))
	}
	if s.fairnessOff {
		return
	}
	timing("apiserver_flowcontrol_request_execution_seconds", `priority_level="tenants"`, s.execution)
	if s.exemptRate > 0 {
		fmt.Fprintf(w, `apiserver_flowcontrol_current_limit_seats{priority_level="exempt"} 0
apiserver_flowcontrol_request_execution_seconds_count{priority_level="exempt"} %d
`, int(s.exemptRate*s.uptime()))
	}
	// The level "earlier" had its trouble before the sample.
	fmt.Fprintf(w, `apiserver_flowcontrol_current_limit_seats{priority_level="tenants"} 4
apiserver_flowcontrol_current_limit_seats{priority_level="earlier"} 100
apiserver_flowcontrol_current_limit_seats{priority_level="deleted"} 100
apiserver_flowcontrol_current_executing_seats{priority_level="tenants"} %d
apiserver_flowcontrol_current_inqueue_requests{priority_level="tenants"} %d
apiserver_flowcontrol_rejected_requests_total{priority_level="tenants",flow_schema="tenants"} %d
apiserver_flowcontrol_rejected_requests_total{priority_level="earlier",flow_schema="earlier"} 1000000
`, max(executing, 1), waiting, int(s.rejected*s.uptime()))
}

func (s *fakeServer) dump(w io.Writer) {
	table := tabwriter.NewWriter(w, 8, 0, 1, ' ', 0)
	defer table.Flush()
	row := func(cells ...string) { fmt.Fprintln(table, strings.Join(cells, ",\t")) }
	// The server's clock is a day behind ours.
	ago := func(d time.Duration) string { return time.Now().Add(-24*time.Hour - d).UTC().Format(time.RFC3339Nano) }
	row("PriorityLevelName", "FlowSchemaName", "RequestIndexInQueue", "FlowDistingsher", "ArriveTime", "StartTime", "UserName", "Verb", "APIPath", "Namespace", "Name", "Resource")
	row("tenants", "tenants", "-1", "me", ago(0), ago(0), "me", "get", requestsDump.path(), "", "", "")
	for level, requests := range map[string][]fakeRequests{"tenants": slices.Concat(s.requests, s.extraRows), "exempt": s.exempt} {
		for _, r := range requests {
			path, resource := "/api", r.resource
			if strings.HasPrefix(resource, "/") {
				path, resource = resource, ""
			}
			for range r.executing {
				row(level, level, "-1", r.user, ago(s.execution/2), ago(s.execution/2), r.user, r.verb, path, "shop", "one", resource)
			}
			for i := range r.waiting {
				row(level, level, fmt.Sprint(i), r.user, ago(r.waited), "0001-01-01T00:00:00Z", r.user, r.verb, path, "shop", "one", resource)
			}
		}
	}
}

// refusing answers the given sources with code, and passes the others on.
func refusing(next http.Handler, code int, refused ...source) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, src := range refused {
			if r.URL.Path == src.path() {
				w.Header().Set(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID, "uid-tenants")
				w.Header().Set("Retry-After", "31")
				http.Error(w, `{"message":"no"}`, code)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

// inMemory calls a handler without a socket, so that time can be virtual.
type inMemory struct {
	http.Handler
	mu sync.Mutex
	// delay is how long each request waits in the server's queue.
	delay time.Duration
}

func (m *inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	select {
	case <-time.After(m.delay):
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	w := httptest.NewRecorder()
	m.ServeHTTP(w, r)
	return w.Result(), nil
}

func start(t *testing.T, transport http.RoundTripper) *Sampler {
	t.Helper()
	s, err := Start(&rest.Config{Host: "https://cluster.test", Transport: transport}, Options{Flags: []string{"--context", "prod eu"}, WatchObjects: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

// trySample samples for 5 s of virtual time, from a server made within that time.
func trySample[H http.Handler](t *testing.T, server func() H) (r *Report, err error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r, err = start(t, &inMemory{Handler: server()}).Sample(t.Context(), 5*time.Second)
	})
	return r, err
}

func sample[H http.Handler](t *testing.T, server func() H) *Report {
	t.Helper()
	r, err := trySample(t, server)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func text(t *testing.T, r *Report) string {
	t.Helper()
	var b strings.Builder
	if err := Text(&b, r, Style{Width: 10000}); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func wantText(t *testing.T, r *Report, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if got := text(t, r); !strings.Contains(got, part) {
			t.Errorf("the report lacks %q:\n%s", part, got)
		}
	}
}
