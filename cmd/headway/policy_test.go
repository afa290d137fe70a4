package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func runPolicyCommand(t *testing.T, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errs strings.Builder
	root := newRootCommand()
	root.SetArgs(append([]string{"policy"}, args...))
	root.SetOut(&out)
	root.SetErr(&errs)
	status = execute(t.Context(), root)
	return out.String(), errs.String(), status
}

func checkPolicyText(t *testing.T, text string) (stdout, stderr string, status int) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "p.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return runPolicyCommand(t, "check", path)
}

func TestPolicyCheckPrintsAPolicyThatLoadsAsTheSame(t *testing.T) {
	first, stderr, status := checkPolicyText(t, "rules:\n- {name: mine, rate: 2}\n")
	for _, want := range []string{"version: 1\n", "maxQueue: 100000\n", "name: mine\n", "name: built-in default\n"} {
		if status != 0 || stderr != "" || !strings.Contains(first, want) {
			t.Fatalf("status %d, stderr %q, and no %q in:\n%s", status, stderr, want, first)
		}
	}
	if second, stderr, _ := checkPolicyText(t, first); second != first || stderr != "" {
		t.Errorf("first:\n%s\nsecond:\n%s%s", first, second, stderr)
	}
}

func TestPolicyCheckFailsWithEveryError(t *testing.T) {
	stdout, stderr, status := checkPolicyText(t, "maxQeue: 1\nmaxPause: 1\n")
	if status != 1 || stdout != "" || !strings.Contains(stderr, "p.yaml:1: unknown key") || !strings.Contains(stderr, "p.yaml:2: maxPause") {
		t.Errorf("status %d, stdout %q, stderr %q", status, stdout, stderr)
	}
	for _, args := range [][]string{{"chek", "p.yaml"}, {"check"}, {"check", "a", "b"}, {"check", "missing.yaml"}} {
		if _, stderr, status := runPolicyCommand(t, args...); status != 1 || stderr == "" {
			t.Errorf("%q: status %d, stderr %q", args, status, stderr)
		}
	}
}

func TestPolicyCheckNotesMatchesThatKubernetesNeverMeets(t *testing.T) {
	_, stderr, status := checkPolicyText(t, "rules:\n- match: {verbs: [get, put], groups: [apps/v1], resources: [pods/status], namespaces: [team-*]}\n")
	for _, want := range []string{`"put"`, `"apps/v1"`, `"pods/status"`, `"team-*"`} {
		if status != 0 || !strings.Contains(stderr, want+" matches no Kubernetes request") {
			t.Errorf("status %d, and no note on %s in %q", status, want, stderr)
		}
	}
}

func TestPolicyCheckNotesNamesThatWereMistyped(t *testing.T) {
	for _, match := range []string{
		`resources: [pods nodes]`, `resources: ["pods,nodes"]`, "groups: [apps\u200b]", `namespaces: [Prod]`, `namespaces: ["!kube-system"]`,
	} {
		if _, stderr, status := checkPolicyText(t, "rules:\n- match: {"+match+"}\n"); status != 0 || strings.Count(stderr, "matches no Kubernetes request") != 1 {
			t.Errorf("%s: status %d, stderr %q", match, status, stderr)
		}
	}
}
