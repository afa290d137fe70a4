package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func explainSample(name string) string {
	return filepath.Join("internal", "explain", "testdata", "samples", name)
}

func runExplain(t *testing.T, stdin string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errs strings.Builder
	root := newRootCommand()
	root.SetArgs(append([]string{"explain"}, args...))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&errs)
	status = execute(t.Context(), root)
	return out.String(), errs.String(), status
}

func TestExplainJSONHasItsPromisedFields(t *testing.T) {
	for log, want := range map[string]map[string]string{
		"Throttling request took 2.5s, request: GET:https://h/api/v1/pods": {"cause": `"client-throttle"`, "waits": "1", "maxWaitSeconds": "2.5"},
		"all is well": {"cause": `"none"`, "waits": "0", "maxWaitSeconds": "0"},
	} {
		stdout, stderr, status := runExplain(t, log, "--output", "json")
		var fields map[string]json.RawMessage
		if err := json.Unmarshal([]byte(stdout), &fields); err != nil || status != 0 || stderr != "" {
			t.Fatalf("status %d, stderr %q, JSON error %v", status, stderr, err)
		}
		got := map[string]string{}
		for key := range want {
			got[key] = string(fields[key])
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", log, diff)
		}
	}
}

func TestExplainFailsOnAFindingOnlyIfAsked(t *testing.T) {
	starved, harmless := explainSample("karpenter-zap-json.log"), explainSample("velero-crlf-bom.log")
	for _, tc := range []struct {
		args   []string
		status int
		starts string
	}{
		{[]string{starved}, 0, "Verdict: lease-starved"},
		{[]string{"-o", "html", starved}, 0, "<!doctype html>"},
		{[]string{"--fail-on", "any", starved}, 2, "Verdict"},
		{[]string{"--fail-on", "any", harmless}, 0, "Verdict"},
		{[]string{"--fail-on", "server-429", starved}, 0, "Verdict"},
		{[]string{"--fail-on", "server-429,discovery-storm", starved, harmless}, 2, "Verdict: lease-starved"},
	} {
		if stdout, stderr, status := runExplain(t, "", tc.args...); status != tc.status || stderr != "" || !strings.HasPrefix(stdout, tc.starts) {
			t.Errorf("%v: status %d, stderr %q, stdout %.30q; want %d and %q", tc.args, status, stderr, stdout, tc.status, tc.starts)
		}
	}
}

func TestExplainNeverPassesInputThatWasCut(t *testing.T) {
	const cut = `[{"kind":"Event","auditID":"a","requestURI":"/api/v1/pods","responseStatus":{"code":200}},{"kind":"Ev`
	for args, want := range map[string]int{"-": 0, "--fail-on any": 2, "--fail-on server-429": 2} {
		if stdout, _, status := runExplain(t, cut, strings.Fields(args)...); status != want || !strings.HasPrefix(stdout, "Verdict: incomplete") {
			t.Errorf("%s: status %d, stdout %.30q; want %d and an incomplete verdict", args, status, stdout, want)
		}
	}
}

func TestExplainSaysWhatIsWrongInOneLine(t *testing.T) {
	for _, tc := range []struct {
		stdin string
		args  []string
		want  string
	}{
		{"", nil, "read no log lines: stdin is empty"},
		{"\x00\x01\x02", []string{"-"}, "stdin: binary data"},
		{"", []string{"no-such.log"}, "no-such.log: "},
		{"x", []string{"-o", "yaml"}, "want text, json or html"},
		{"x", []string{"--fail-on", "lease"}, "want one of any, client-throttle"},
		{"x", []string{"--colour"}, "headway explain --help"},
	} {
		stdout, stderr, status := runExplain(t, tc.stdin, tc.args...)
		if status != 1 || stdout != "" || !strings.Contains(stderr, tc.want) || strings.Count(stderr, "\n") != 1 {
			t.Errorf("%v: status %d, stdout %q, stderr %q; want 1 and a line with %q", tc.args, status, stdout, stderr, tc.want)
		}
	}
}
