package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// topAgainst runs top with a kubeconfig whose server is at url.
func topAgainst(t *testing.T, url string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	config := fmt.Sprintf("{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", url)
	if err := os.WriteFile(kubeconfig, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, errs strings.Builder
	root := newRootCommand()
	root.SetArgs(append([]string{"top", "--kubeconfig", kubeconfig}, args...))
	root.SetOut(&out)
	root.SetErr(&errs)
	status = execute(t.Context(), root)
	return out.String(), errs.String(), status
}

func TestTopJSONHasItsPromisedFields(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/gateway/metrics" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintln(w, "process_start_time_seconds 1")
	}))
	defer server.Close()
	stdout, stderr, status := topAgainst(t, server.URL+"/gateway/", "--for", "1s", "-o", "json")
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(stdout), &fields); err != nil || status != 0 || stderr != "" {
		t.Fatalf("status %d, stderr %q, JSON error %v", status, stderr, err)
	}
	for key, want := range map[string]string{"cause": `"none"`, "levels": "[]", "clients": "[]", "operations": "[]", "objects": "[]"} {
		if got := string(fields[key]); got != want {
			t.Errorf("%s is %s, want %s", key, got, want)
		}
	}
}

func TestTopRefusesBadInputInOneLine(t *testing.T) {
	// This server hangs up on everyone.
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	for args, want := range map[string]string{
		"":                          "can't read /metrics from the server at " + server.URL,
		"--for 0s":                  "want 1s to 1h",
		"--for 10":                  `"10" for "--for"`,
		"--output yaml":             "want text, json or html",
		"--print all":               "want fence, lease or role",
		"--print fence -o json":     "takes no --output",
		"--client ann":              "--print fence or --print lease",
		"--print role --client ann": "--print fence or --print lease",
		"--print fence --unseen":    "--unseen needs --client",
		"--context b":               `no context "b"`,
	} {
		stdout, stderr, status := topAgainst(t, strings.Replace(server.URL, "//", "//ann:secret@", 1), strings.Fields(args)...)
		if status != 1 || stdout != "" || !strings.Contains(stderr, want) || strings.Count(stderr, "\n") != 1 || strings.Contains(stderr, "secret") {
			t.Errorf("top %s: status %d, stdout %q, stderr %q; want %q", args, status, stdout, stderr, want)
		}
	}
}

func TestTopPrintsItsRoleWithoutACluster(t *testing.T) {
	if stdout, stderr, status := topAgainst(t, "", "--print", "role"); status != 0 || !strings.Contains(stdout, "kind: ClusterRole") {
		t.Errorf("status %d, stdout %q, stderr %q", status, stdout, stderr)
	}
}
