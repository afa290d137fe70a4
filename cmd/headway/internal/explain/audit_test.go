package explain_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headway/headway/cmd/headway/internal/explain"
)

func audited(second float64, stage, user, verb, uri, status string) string {
	return fmt.Sprintf(`{"kind":"Event","apiVersion":"audit.k8s.io/v1","auditID":"%v","stage":%q,"requestURI":%q,"verb":%q,`+
		`"user":{"username":%q},"userAgent":"tool/v1 (linux)","responseStatus":{%s},"requestReceivedTimestamp":%s}`+"\n",
		second, stage, uri, verb, user, status, quoted(entry{second: second}.time()))
}

func TestAuditRanksClientsInAnyShape(t *testing.T) {
	log := samples(t)["apiserver-audit.jsonl"]
	lines := strings.Split(strings.TrimSpace(log), "\n")
	var entries []entry
	for _, line := range lines {
		entries = append(entries, entry{msg: line})
	}
	raw := func(e entry) string { return e.msg }
	shapes := map[string]string{
		"lines": log,
		"batch": `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","items":[` + strings.Join(lines, ",") + "]}",
		"CSV":   newestFirstCSV(',')(entries, raw),
		"CRI":   envelopes()["CRI"](entries, raw),
		"sorted keys": mapLines(log, func(line string) string {
			var fields map[string]json.RawMessage
			_ = json.Unmarshal([]byte(line), &fields)
			return quoted(fields)
		}),
		"jq": mapLines(log, func(line string) string {
			var out bytes.Buffer
			_ = json.Indent(&out, []byte(line), "", "  ")
			return out.String()
		}),
	}
	agent := explain.Client{User: "system:serviceaccount:ops:inventory-agent", Agent: "inventory-agent/v2.3.1", Requests: 11, Rejected: 11, Mostly: "LIST pods"}
	kubelets := explain.Client{User: "system:node:*", Agent: "kubelet/v1.31.2", Members: 5, Requests: 5, Mostly: "PUT leases"}
	for name, text := range shapes {
		a := diagnose(t, text).Audit
		if a == nil || a.Requests != 22 || a.Rejected != 17 || len(a.RejectedClients) != 3 || len(a.Polling) != 1 {
			t.Errorf("%s: got %+v, want 17 of 22 rejected, from 3 clients, and one that polls", name, a)
			continue
		}
		if diff := cmp.Diff([]explain.Client{agent, kubelets, agent}, append(a.Senders[:2:2], a.RejectedClients[0])); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// Plain audit events are read in place, in a buffer that later lines overwrite.
func TestAuditKeepsItsNamesPastTheBuffer(t *testing.T) {
	const lease = "/apis/coordination.k8s.io/v1/namespaces/shop/leases/operator"
	log := audited(3, "ResponseComplete", "first", "update", lease, `"code":429`)
	for i := range 5 {
		log += audited(float64(i), "ResponseComplete", "poller", "get", "/api/v1/nodes/a", `"code":200`)
	}
	log += bare()(lost(10), klogLine)
	want := diagnose(t, log)
	got := diagnose(t, log+strings.Repeat(strings.Repeat("x", 999)+"\n", 3000))
	got.Input = want.Input
	if diff := cmp.Diff(want, got); diff != "" || want.Cause != explain.Server429 || len(want.Audit.Polling) != 1 {
		t.Errorf("%s with %+v (-short log +long log):\n%s", want.Cause, want.Audit, diff)
	}
}

func TestGKEEntriesAreReadInAnyShape(t *testing.T) {
	log := samples(t)["gke-audit-lines.jsonl"]
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte("["+strings.Join(strings.Split(strings.TrimSpace(log), "\n"), ",")+"]"), "", "  "); err != nil {
		t.Fatal(err)
	}
	want := []explain.Client{{User: "system:serviceaccount:ops:scanner", Agent: "scanner/v1", Requests: 4, Rejected: 3, Mostly: "POST pods"}}
	for name, text := range map[string]string{
		"lines":             log,
		"gcloud":            indented.String(),
		"only a code":       strings.ReplaceAll(log, `,"message":"Too Many Requests"`, ""),
		"floats":            strings.ReplaceAll(log, `"code":8`, `"code":8.0`),
		"the message first": strings.ReplaceAll(log, `"code":8,"message":"Too Many Requests"`, `"message":"Too Many Requests","code":8`),
		"an object":         strings.ReplaceAll(log, `"requestMetadata"`, `"request":{"status":{"phase":"Pending"}},"requestMetadata"`),
	} {
		r := diagnose(t, text)
		if r.Audit == nil || r.Timeline == nil || r.Timeline.Seconds != 4 {
			t.Errorf("%s: got %+v over %+v, want requests in 4 whole seconds", name, r.Audit, r.Timeline)
		} else if diff := cmp.Diff(want, r.Audit.Senders); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAuditSpotsPollingAndNothingElse(t *testing.T) {
	var log string
	for i := range 6 {
		at, ok := float64(i)*10, `"code":200`
		for _, stage := range []string{"RequestReceived", "ResponseComplete"} {
			log += audited(at, stage, "scaler", "get", "/apis/apps/v1/namespaces/a/deployments/x/scale", ok) +
				audited(at, stage, "scaler", "get", "/apis/apps/v1/namespaces/a/deployments/y/scale", ok) +
				audited(at, stage, "standby", "get", "/apis/coordination.k8s.io/v1/namespaces/a/leases/x", ok) +
				audited(at, stage, "pager", "list", "/api/v1/pods?continue=abc", ok) +
				audited(at, stage, "prober", "get", "/readyz", ok) +
				audited(at, stage, "informer", "watch", "/api/v1/pods?watch=true", ok) +
				audited(at, stage, "walker", "get", fmt.Sprint("/api/v1/nodes/n-", i), ok) +
				audited(at*360, stage, "hourly", "list", "/api/v1/nodes", ok)
		}
	}
	r := diagnose(t, log)
	want := []explain.Poll{{User: "scaler", Agent: "tool/v1", Operation: "GET deployments/scale", Requests: 12, Paths: 2, EverySeconds: 10, File: "stdin", Line: 9}}
	if diff := cmp.Diff(want, r.Audit.Polling); diff != "" || r.Cause != explain.None || r.Audit.Requests != 48 {
		t.Errorf("got %s from %d requests, want none from 48; polling (-want +got):\n%s", r.Cause, r.Audit.Requests, diff)
	}
}

func TestAuditTellsOne429FromAnother(t *testing.T) {
	const eviction = "/api/v1/namespaces/a/pods/b/eviction"
	for _, tc := range []struct {
		uri, status string
		want        explain.Cause
	}{
		{eviction, `"code":429`, explain.EvictionBlocked},
		{"/api/v1/pods", `"code":429.0`, explain.Server429},
		{eviction, `"message":"` + budget + `","code":429`, explain.EvictionBlocked},
		{eviction, `"message":"Too many requests, please try again later.","code":429`, explain.Server429},
		{"/api/v1/namespaces/a/pods/eviction", `"code":429`, explain.Server429},
		{"/api/v1/namespaces/a/pods", `"message":"admission webhook \"w\" denied the request","code":429`, explain.None},
		{"/api/v1/namespaces/a/pods/web-429", `"code":201`, explain.None},
		{"/api/v1/namespaces/a/events", `"code":201},"requestObject":{"message":"leader election lost: ` + tooMany + `","code":429`, explain.None},
	} {
		if got := diagnose(t, audited(0, "ResponseComplete", "u", "create", tc.uri, tc.status)).Cause; got != tc.want {
			t.Errorf("%s with %s: got %s, want %s", tc.uri, tc.status, got, tc.want)
		}
	}
}
