package flowcontrol

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func mustParseMetrics(t *testing.T, text string) *Metrics {
	t.Helper()
	m, err := ParseMetrics([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestRealMetricsShowTheFullLevel(t *testing.T) {
	m := mustParseMetrics(t, captured(t, "metrics.txt"))
	if o := m.Levels["tenants"]; o.Limit == 0 || o.Seats != o.Limit || o.Waiting == 0 {
		t.Errorf("the level isn't full: %+v", o)
	}
	rejected := m.Rejected[Rejection{"tenants", "tenants", "queue-full"}]
	if got := m.Throttled[Operation{Verb: "POST", Resource: "configmaps"}]; rejected == 0 || got != rejected {
		t.Errorf("%v rejections by level, and %v by operation", rejected, got)
	}
	if m.Started.IsZero() || m.Webhooks["policy.example.com"].Mean() < 0.3 || m.Etcd["create"].Count == 0 ||
		m.Waits["tenants"].Seconds == 0 || m.Executions["tenants"].Seconds == 0 {
		t.Errorf("a timing is missing: %+v", m)
	}
}

func TestSavedMetricsReadAsCleanOnes(t *testing.T) {
	text := captured(t, "metrics.txt")
	want := mustParseMetrics(t, text)
	for name, saved := range map[string]string{
		"CRLF and a byte order mark": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"no last line break":         strings.TrimSpace(text),
		"indented":                   strings.ReplaceAll(text, "\n", "\n  "),
		"after a prompt":             "$ kubectl get --raw /metrics\n" + text,
		"twice":                      text + text,
	} {
		if diff := cmp.Diff(want, mustParseMetrics(t, saved), cmpopts.EquateApprox(1e-9, 0)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestOtherTextIsNoMetrics(t *testing.T) {
	if _, err := ParseMetrics([]byte("<html>Sign in</html>")); !errors.Is(err, ErrNoMetrics) {
		t.Errorf("a page gave %v", err)
	}
	if _, err := ParseMetrics([]byte(`apiserver_flowcontrol_rejected_requests_total{reason="que`)); err == nil {
		t.Error("half a line was accepted")
	}
}

func TestSinceCountsWhatHappenedBetween(t *testing.T) {
	read := func(rejected, calls, seconds string) Counters {
		return mustParseMetrics(t, `apiserver_flowcontrol_rejected_requests_total{priority_level="a"} `+rejected+`
apiserver_flowcontrol_rejected_requests_total{priority_level="b"} 7
etcd_request_duration_seconds_count{operation="get"} `+calls+`
etcd_request_duration_seconds_sum{operation="get"} `+seconds).Counters
	}
	earlier, later := read("10", "4", "1"), read("25", "6", "4")
	want := Counters{Rejected: map[Rejection]float64{{Level: "a"}: 15}, Etcd: map[string]Timing{"get": {2, 3}}}
	got, ok := later.Since(earlier)
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" || !ok {
		t.Errorf("ok is %v (-want +got):\n%s", ok, diff)
	}
	if _, ok := earlier.Since(later); ok {
		t.Error("counts that fell were accepted")
	}
}

func FuzzParseMetrics(f *testing.F) {
	f.Add([]byte(`apiserver_flowcontrol_rejected_requests_total{priority_level="a",reason="time-out"} 3`))
	f.Add([]byte("etcd_request_duration_seconds_sum{operation=\"get\"} NaN\nprocess_start_time_seconds 1.7e+09\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := ParseMetrics(text)
		if err != nil {
			return
		}
		if d, ok := m.Since(m.Counters); !ok || len(d.Rejected)+len(d.Throttled)+len(d.Etcd) > 0 {
			t.Errorf("a reading differs from itself: %+v", d)
		}
	})
}
