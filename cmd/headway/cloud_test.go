package main

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestProxyRefusesCloudFlagsThatMakeNoSense(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("KUBECONFIG", "missing")
	for args, want := range map[string]string{
		"":                                     "--write-kubeconfig FILE",
		"--cloud":                              "--write-env FILE",
		"--cloud-host a.example":               "--write-env FILE",
		"--write-env e":                        "needs --cloud",
		"--cloud --write-env e --context prod": "--context is for a cluster",
		"--cloud --write-env e --listen :8080": "loopback",
		"--cloud-host a,*.b --write-env e":     "no wildcard",
		"--cloud --write-env e --write-kubeconfig ./e": "a file of its own",
	} {
		var stderr strings.Builder
		root := newRootCommand()
		root.SetArgs(strings.Fields("proxy " + args))
		root.SetErr(&stderr)
		if status := execute(t.Context(), root); status != 1 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%q ended with %d and %q, want an error with %q", args, status, stderr.String(), want)
		}
		if left, _ := os.ReadDir("."); len(left) > 0 {
			t.Errorf("%q left %v behind", args, left)
		}
	}
}

func TestProxyServesTheCloudWithNoCluster(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("KUBECONFIG", filepath.Join(dir, "missing"))
	env, logPath := filepath.Join(dir, "cloud.env"), filepath.Join(t.TempDir(), "log")
	log, err := os.Create(logPath)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	root := newRootCommand()
	root.SetArgs([]string{"proxy", "--cloud", "--write-env", env, "--admin-listen", "127.0.0.1:0"})
	root.SetErr(log)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	status := make(chan int, 1)
	go func() { status <- execute(ctx, root) }()

	var logged, admin []byte
	for ; admin == nil; time.Sleep(5 * time.Millisecond) {
		if logged, _ = os.ReadFile(logPath); len(status) > 0 {
			t.Fatalf("the proxy stopped: %s", logged)
		}
		admin = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).Find(logged)
	}
	variables, _ := os.ReadFile(env)
	token := regexp.MustCompile(`export HTTPS_PROXY='http://headway:(\w+)@127\.0\.0\.1:`).FindSubmatch(variables)
	if token == nil || strings.Contains(string(logged), string(token[1])) {
		t.Errorf("want the token in the file and not in the log; got:\n%s\n%s", variables, logged)
	}
	for _, page := range []string{"/readyz", "/metrics", "/debug/headway"} {
		resp, err := http.Get(string(admin) + page)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, resp.Body)
		if _ = resp.Body.Close(); resp.StatusCode != http.StatusOK {
			t.Errorf("%s: %s", page, resp.Status)
		}
	}
	stop()
	if got := <-status; got != 0 {
		t.Errorf("the proxy ended with %d", got)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
}
