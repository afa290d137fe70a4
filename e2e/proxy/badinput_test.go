//go:build unix

package proxy

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/headway/headway/e2e/cluster"
)

func TestBadInputGetsOneClearLine(t *testing.T) {
	good := backend(t, nil)
	u := newUser(t, good)
	busy := must(net.Listen("tcp", "127.0.0.1:0"))
	defer busy.Close()
	closed := freeAddr()
	check(cluster.WriteKubeconfig(u.dir+"/down", &rest.Config{Host: "https://me:" + backendToken + "@" + closed}))
	check(cluster.WriteKubeconfig(u.dir+"/untrusted", &rest.Config{Host: good.Host}))
	u.write("garbled", "clusters: [\n")
	u.write("precious", "someone's file")
	u.write("pulumi", "#!/bin/sh\necho ran\n")
	u.write("policy", "maxQueue: many\n")
	check(os.WriteFile(u.dir+"/data", nil, 0o600))

	for _, tc := range []struct {
		env, args, want string
		status          int
	}{
		{"", "run", "give a command", 1},
		{"", "run --kubeconfig missing -- echo", `the kubeconfig "missing" does not exist`, 1},
		{"", "run --kubeconfig garbled --context e2e -- echo", `garbled": `, 1},
		{"", "run --pace terraform -- echo", "won't pace terraform", 1},
		{"", "run --pace ./tool -- echo", "the name of a program on PATH", 1},
		{"", "run --context nope -- echo", `no context "nope"`, 1},
		{"", "run -- no-such-command", `command not found: "no-such-command"`, 127},
		{"", "run -- ./data", "permission denied", 126},
		{"", "run -n team -- ./pulumi up", "won't run pulumi with --namespace", 1},
		{"", "run --policy policy -- echo", "policy:1", 1},
		{"KUBE_CONFIG_PATH=down", "run --context e2e -- echo", "say which cluster you mean", 1},
		{"", "proxy", "--write-kubeconfig", 1},
		{"", "proxy --write-kubeconfig out --kubeconfig missing", "does not exist", 1},
		{"", "proxy --write-kubeconfig out --context nope", `which has ["e2e"]`, 1},
		{"", "proxy --write-kubeconfig out --kubeconfig garbled", `error loading config file "garbled"`, 1},
		{"KUBECONFIG=missing", "proxy --write-kubeconfig out", `found no cluster in "missing"`, 1},
		{"", "proxy --write-kubeconfig out --kubeconfig down", "can't reach the server at https://" + closed, 1},
		{"", "proxy --write-kubeconfig out --kubeconfig down", "connection refused", 1},
		{"", "proxy --write-kubeconfig out --kubeconfig untrusted", "certificate", 1},
		{"", "proxy --write-kubeconfig out --listen " + busy.Addr().String(), "address already in use", 1},
		{"", "proxy --write-kubeconfig out --admin-listen " + busy.Addr().String(), "address already in use", 1},
		{"", "proxy --write-kubeconfig out --listen :0", "only a loopback address", 1},
		{"", "proxy --write-kubeconfig out --identity id", "fixed port", 1},
		{"", "proxy --write-kubeconfig out --identity precious --listen " + freeAddr(), "not an identity", 1},
		{"", "proxy --write-kubeconfig out --all-contexts --identity id --listen " + freeAddr(), "can't be used with --all-contexts", 1},
		{"", "proxy --write-kubeconfig out --all-contexts --context e2e", "all-contexts context", 1},
		{"", "proxy --write-kubeconfig config", "its own cluster", 1},
		{"", "proxy --write-kubeconfig precious", "won't overwrite", 1},
		{"", "proxy --write-kubeconfig home", "not a regular file", 1},
		{"", "proxy --write-kubeconfig nowhere/out", "no such file or directory", 1},
	} {
		cmd := u.command(append([]string{headway}, strings.Fields(tc.args)...)...)
		cmd.Env = append(cmd.Environ(), strings.Fields(tc.env)...)
		r := finish(cmd)
		if r.Status != tc.status || r.Stdout != "" || strings.Count(r.Stderr, "\n") != 1 || strings.Count(r.Stderr, "headway: ") != 1 ||
			!strings.Contains(r.Stderr, tc.want) || strings.Contains(r.Stderr, backendToken) {
			t.Errorf("%s: got %+v, want %q and status %d", tc.args, r, tc.want, tc.status)
		}
	}
	if exists(u.dir+"/out") || string(must(os.ReadFile(u.dir+"/precious"))) != "someone's file" || len(must(os.ReadDir(u.tmp))) > 0 {
		t.Error("a failed start changed files")
	}
}

func TestABrokenKubeconfigGivesTheToolsOwnError(t *testing.T) {
	u := newUser(t, backend(t, nil))
	u.env = append(u.env, "PATH="+filepath.Dir(tool(t, "kubectl"))+":"+os.Getenv("PATH"))
	good := string(must(os.ReadFile(u.kubeconfig)))
	u.write("garbled", "clusters: [\n")
	u.write("no-ca", regexp.MustCompile(`certificate-authority-data: .*`).ReplaceAllString(good, "certificate-authority: missing.crt"))
	u.write("bad-ca", regexp.MustCompile(`certificate-authority-data: .*`).ReplaceAllString(good, "certificate-authority-data: YQ=="))
	u.write("no-user", strings.Replace(good, "user: e2e", "user: gone", 1))
	u.write("no-context", strings.Replace(good, "current-context: e2e", "current-context: gone", 1))
	for _, line := range []string{
		"KUBECONFIG=garbled $RUN kubectl get --raw /api",
		"KUBECONFIG=no-ca $RUN kubectl get --raw /api",
		"KUBECONFIG=bad-ca $RUN sh -c 'kubectl get --raw /api'",
		"KUBECONFIG=no-context $RUN sh -c 'kubectl get --raw /api'",
		"KUBECONFIG=no-user $RUN kubectl get --raw /api",
		"$RUN kubectl get --raw /api --context nope",
		"$RUN kubectl get --raw /api --user nope",
		"$RUN kubectl get --raw /api --cluster nope",
		"$RUN kubectl get --raw /api --kubeconfig missing",
	} {
		direct, paced := u.run("sh", "-c", "RUN=; "+line), u.run("sh", "-c", `RUN="$0 run -q --"; `+line, headway)
		if direct.Status == 0 || paced != direct {
			t.Errorf("%s: got %+v, and directly %+v", line, paced, direct)
		}
	}
}
