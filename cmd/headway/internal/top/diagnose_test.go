package top

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestFloodNamesLevelUserAndLease(t *testing.T) {
	r := sample(t, floodedServer)
	if l := r.Levels[0]; l.Name != "tenants" || !l.Full || l.Seats != 4 || l.Limit != 4 || l.Waiting != 41 ||
		l.LongestWaitSeconds != 3 || math.Abs(l.RejectedPerSecond-30) > 1 {
		t.Errorf("the first level is %+v", l)
	}
	if l := r.Levels[1]; l.Full || l.Rejected != 0 {
		t.Errorf("rejections from before the sample count: %+v", l)
	}
	if len(r.Levels) != 2 {
		t.Errorf("a deleted level is listed: %+v", r.Levels)
	}
	wantClients := []Client{
		{User: flooder, Level: "tenants", Schema: "tenants", Seats: 4, Waiting: 40, Share: 44.0 / 45, Operations: []string{"list pods"}},
		{User: leader, Level: "tenants", Schema: "tenants", Waiting: 1, Share: 1.0 / 45, Operations: []string{"update leases"}},
	}
	if diff := cmp.Diff(wantClients, r.Clients); diff != "" {
		t.Errorf("clients (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]Lease{{Namespace: "shop", Name: "one", User: leader, Level: "tenants", WaitSeconds: 2}}, r.Leases); diff != "" {
		t.Errorf("leases (-want +got):\n%s", diff)
	}
	wantText(t, r, "Verdict: level-full (requests are rejected)\n", "is a sample",
		"headway top --context 'prod eu' --print fence --client "+flooder+" > fence.yaml",
		"headway top --context 'prod eu' --print lease --client "+leader+" > lease.yaml")
}

func TestCausesAreToldApart(t *testing.T) {
	const ms = time.Millisecond
	writers := func(each int, users ...string) (list []fakeRequests) {
		for _, user := range users {
			list = append(list, fakeRequests{user, "update", "pods", 4 / len(users), each, 2 * time.Second})
		}
		return list
	}
	for name, tc := range map[string]struct {
		server  fakeServer
		want    []Cause
		culprit string
	}{
		"idle":                        {fakeServer{execution: 5 * ms}, []Cause{None}, ""},
		"busy, without a queue":       {fakeServer{execution: 5 * ms, requests: writers(0, "a")}, []Cause{None}, ""},
		"a stray rejection":           {fakeServer{execution: 5 * ms, rejected: 0.25}, []Cause{None}, ""},
		"one client floods":           {fakeServer{execution: 5 * ms, requests: writers(50, "a")}, []Cause{LevelFull}, "a"},
		"two clients alike":           {fakeServer{execution: 5 * ms, requests: writers(50, "a", "b")}, []Cause{LevelFull}, ""},
		"rejections, and no queue":    {fakeServer{execution: 5 * ms, rejected: 9, requests: writers(0, "a")}, []Cause{LevelFull}, "a"},
		"a slow webhook":              {fakeServer{execution: 300 * ms, webhook: 290 * ms, requests: writers(0, "a")}, []Cause{SlowWebhook}, ""},
		"a slow etcd":                 {fakeServer{execution: 300 * ms, etcd: 290 * ms, requests: writers(0, "a")}, []Cause{SlowEtcd}, ""},
		"a webhook fills the level":   {fakeServer{execution: 2000 * ms, webhook: 1990 * ms, requests: writers(20, "a")}, []Cause{SlowWebhook, LevelFull}, ""},
		"etcd fills the level":        {fakeServer{execution: 300 * ms, etcd: 290 * ms, requests: writers(5, "a", "b")}, []Cause{SlowEtcd, LevelFull}, ""},
		"a flood through a webhook":   {fakeServer{execution: 300 * ms, webhook: 290 * ms, requests: writers(50, "a")}, []Cause{LevelFull, SlowWebhook}, "a"},
		"writes hang, with no metric": {fakeServer{execution: 20000 * ms, requests: writers(20, "a")}, []Cause{SlowWrites, LevelFull}, ""},
		"lists flood beside a webhook": {
			fakeServer{execution: 2000 * ms, webhook: 1990 * ms, requests: []fakeRequests{{"a", "list", "pods", 4, 50, time.Second}}},
			[]Cause{LevelFull, SlowWebhook}, "a",
		},
		"fairness off, idle":      {fakeServer{execution: 5 * ms, fairnessOff: true}, []Cause{None}, ""},
		"fairness off, rejecting": {fakeServer{execution: 5 * ms, fairnessOff: true, rejected: 40}, []Cause{ServerFull}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := sample(t, func() *fakeServer {
				tc.server.started = time.Now().Add(-time.Hour)
				return &tc.server
			})
			var got []Cause
			var culprit string
			for _, f := range append([]Finding{r.Verdict}, r.Lesser...) {
				got, culprit = append(got, f.Cause), culprit+f.Culprit
			}
			if !cmp.Equal(tc.want, got) || culprit != tc.culprit || r.Cause != got[0] {
				t.Errorf("want %v, blaming %q:\n%s", tc.want, tc.culprit, text(t, r))
			}
			if _, err := r.Fence("", false); (err == nil) != (tc.culprit != "") {
				t.Errorf("asking for a fence gave the error %v", err)
			}
		})
	}
}

func TestTopLeavesItselfOut(t *testing.T) {
	r := sample(t, idleServer)
	if len(r.Clients) != 0 || len(busyLevels(r.Levels)) != 0 || r.Verdict.Thin || len(r.Notes) != 0 {
		t.Errorf("an idle server shows:\n%s", text(t, r))
	}
	r = sample(t, func() *fakeServer {
		s := floodedServer()
		s.requests[0].user = "me"
		return s
	})
	if c := r.Clients[0]; c.User != "me" || c.Seats != 4 {
		t.Errorf("a flood under top's own identity shows as %+v", c)
	}
}

func TestControlPlaneIsFencedOnlyByName(t *testing.T) {
	for _, user := range []string{
		"system:kube-controller-manager",
		"system:node:worker-1",
		"system:serviceaccount:kube-system:replicaset-controller",
		"system:serviceaccount:kube-system:generic-garbage-collector",
	} {
		r := sample(t, func() *fakeServer {
			s := floodedServer()
			s.requests[0].user = user
			return s
		})
		_, err := r.Fence("", false)
		if err == nil || !strings.Contains(err.Error(), "part of Kubernetes") || r.Verdict.Culprit != user || strings.Contains(text(t, r), "--print fence") {
			t.Errorf("the error is %v, and the report:\n%s", err, text(t, r))
		}
		if _, err := r.Fence(user, false); err != nil {
			t.Error(err)
		}
	}
}

func TestUnknownUsersDontShiftTheBlameToAWebhook(t *testing.T) {
	r := sample(t, func() http.Handler {
		s := floodedServer()
		s.execution, s.webhook = 300*time.Millisecond, 290*time.Millisecond
		return refusing(s, http.StatusForbidden, requestsDump)
	})
	wantText(t, r, "Verdict: level-full", "Who fills it is unknown", "Also: slow-webhook")
}

func TestExemptListDoesntOutrankAFlood(t *testing.T) {
	rec := newRecording("https://cluster.test", nil, time.Time{})
	dump := "PriorityLevelName, UserName, InitialSeats, RequestIndexInQueue\nexempt, system:apiserver, 100, -1\n" + strings.Repeat("tenants, ann, 1, 0\n", 5)
	if err := rec.add(requestsDump, answer{body: []byte(dump)}, nil, time.Time{}); err != nil {
		t.Fatal(err)
	}
	if clients := rec.report(time.Time{}).Clients; clients[0].User != "ann" {
		t.Errorf("the clients are %+v", clients)
	}
}

func TestLeaseThatNeverQueuesIsStillReported(t *testing.T) {
	r := sample(t, func() http.HandlerFunc {
		s := floodedServer()
		s.requests = s.requests[:1]
		return func(w http.ResponseWriter, r *http.Request) {
			if s.ServeHTTP(w, r); r.URL.Path == metrics.path() {
				fmt.Fprintf(w, `apiserver_request_terminations_total{code="429",verb="PUT",resource="leases"} %d`, int(s.uptime()))
			}
		}
	})
	wantText(t, r, "Leases at risk", "calls rejected", "--print lease --client USER")
}
