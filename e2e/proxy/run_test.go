//go:build unix

package proxy

import (
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestRunPassesStreamsAndStatus(t *testing.T) {
	u := newUser(t, backend(t, nil))
	cmd := u.command(headway, "run", "-q", "sh", "-c", `cat; cat <&3; echo "$1" >&2; exit 42`, "sh", "--context")
	cmd.Stdin = strings.NewReader("in\n")
	extra := must(os.Open(u.write("extra", "from <(...)\n")))
	defer extra.Close()
	cmd.ExtraFiles = []*os.File{extra}
	if diff := cmp.Diff(result{"in\nfrom <(...)\n", "--context\n", 42}, finish(cmd)); diff != "" {
		t.Error(diff)
	}
	if r := u.run(headway, "run", "--", "sh", "-c", "kill -KILL $$"); r.Status != 137 || !strings.Contains(r.Stderr, "nothing was paced") || !strings.Contains(r.Stderr, "--pace NAME") {
		t.Errorf("got %+v", r)
	}
}

func TestRunSetsTheEnvironmentOfAPacedProgram(t *testing.T) {
	u := newUser(t, backend(t, nil))
	u.env = append(u.env, "KUBE_CONFIG_PATHS="+u.kubeconfig, "HELM_BURST_LIMIT=7")
	const script = `[ "$KUBE_CONFIG_PATHS" = "$0" ] && echo "[$KUBE_CONFIG_PATH$ARGOCD_K8S_CLIENT_QPS$PULUMI_K8S_CLIENT_QPS] [$HELM_QPS] [$HELM_BURST_LIMIT]" $(ls -ld "$KUBECONFIG" "${KUBECONFIG%/*}" | cut -c1-10)`
	for flag, want := range map[string]string{
		"--quiet":              "[] [] [7] drwx------ -r--------\n",
		"--lift-client-limits": "[] [10000] [7] drwx------ -r--------\n",
	} {
		if r := u.run(headway, "run", flag, "--pace", "sh", "--", "sh", "-c", script, u.kubeconfig); r.Stdout != want {
			t.Errorf("%s: got %+v, want %q", flag, r, want)
		}
	}
	u.env = append(u.env, "PATH="+filepath.Dir(tool(t, "helm"))+":"+os.Getenv("PATH"))
	if r := u.run(headway, "run", "--lift-client-limits", "--", "helm", "env", "HELM_QPS"); r.Stdout != "10000.00\n" {
		t.Errorf("helm: got %+v", r)
	}
	r := u.run(headway, "run", "--lift-client-limits", "--", "sh", "-c",
		`echo "[$HELM_QPS]"; helm env HELM_QPS; helm env HELM_QPS --kube-apiserver https://127.0.0.1:1; HEADWAY=off helm env HELM_QPS; KUBECONFIG=missing helm env HELM_QPS`)
	if r.Stdout != "[]\n10000.00\n0.00\n0.00\n0.00\n" {
		t.Errorf("only the Helm that is paced should lose its limiter, got %+v", r)
	}
}

func TestRunFollowsKubectlsConventions(t *testing.T) {
	u := newUser(t, backend(t, nil))
	u.editConfig(func(c *clientcmdapi.Config) {
		c.Contexts["second"] = &clientcmdapi.Context{Cluster: "e2e", AuthInfo: "e2e", Namespace: "two"}
	})
	overlay := u.write("overlay", "apiVersion: v1\nkind: Config\ncurrent-context: second\n")
	u.write("home/.kube/config", strings.Replace(string(must(os.ReadFile(u.kubeconfig))), "current-context: e2e", "current-context: second", 1))
	for _, tc := range []struct{ env, flags, want string }{
		{u.kubeconfig, "", "e2e/"},
		{u.kubeconfig, "--context second", "second/two"},
		{u.kubeconfig, "--context second -n three", "second/three"},
		{overlay + ":" + u.kubeconfig, "", "second/two"},
		{"", "", "second/two"},
		{overlay, "--kubeconfig config", "e2e/"},
	} {
		u.env = append(u.env, "KUBECONFIG="+tc.env)
		r := u.run(append(append([]string{headway, "run"}, strings.Fields(tc.flags)...), "--pace", "sh", "sh", "-c", `cat "$KUBECONFIG"`)...)
		config := must(clientcmd.Load([]byte(r.Stdout)))
		if r.Status != 0 || config.CurrentContext+"/"+config.Contexts[config.CurrentContext].Namespace != tc.want {
			t.Errorf("%+v: got %+v", tc, r)
		}
	}
}

// witness identifies the cat by which headway notices a signal for its group, and
// which it replaces after each. It returns "" if there is none, or no /proc.
func witness(headway int) string {
	ours := regexp.MustCompile(fmt.Sprintf(`^\d+ \(cat\) . %d `, headway))
	for _, path := range must(filepath.Glob("/proc/[0-9]*/stat")) {
		if stat, err := os.ReadFile(path); err == nil && ours.Match(stat) {
			return path
		}
	}
	return ""
}

// Whether a signal is sent to headway or to the whole group, as by Ctrl-C, the
// command gets it once.
func TestRunDeliversEachSignalOnce(t *testing.T) {
	// Under nohup, or in a background job, children would inherit these as ignored.
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGHUP)
	u := newUser(t, backend(t, nil))
	cmd := u.command(headway, "run", "--", "sh", "-c",
		`for s in INT TERM USR2; do trap "echo $s" $s; done; trap 'exit 5' HUP; echo ready; while :; do sleep 0.02; done`)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p := u.start(cmd)
	signal.Stop(caught)
	process, group := p.Process.Pid, -p.Process.Pid
	t.Cleanup(func() {
		if t.Failed() {
			_ = syscall.Kill(group, syscall.SIGKILL)
		}
	})
	expect := func(want string) {
		t.Helper()
		if got := p.line(); got != want {
			t.Fatalf("the command printed %q, want %q", got, want)
		}
	}
	expect("ready")
	for _, target := range []int{process, group, group, process} {
		for name, sig := range map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM} {
			before := witness(process)
			check(syscall.Kill(target, sig))
			expect(name)
			if target == group && before != "" {
				eventually(t, "headway to handle the signal", func() bool { return witness(process) != before })
			}
			// A second delivery would come before this one.
			time.Sleep(50 * time.Millisecond)
			check(syscall.Kill(process, syscall.SIGUSR2))
			expect("USR2")
		}
	}
	check(syscall.Kill(process, syscall.SIGHUP))
	if state := p.wait(); state.ExitCode() != 5 {
		t.Errorf("ended with %v", state)
	}
}

func TestRunDiesOfItsCommandsSignalAndCleansUp(t *testing.T) {
	u := newUser(t, backend(t, nil))
	p := u.start(u.command(headway, "run", "--pace", "sh", "--", "sh", "-c", `echo "$KUBECONFIG"; exec cat`))
	config := must(clientcmd.BuildConfigFromFlags("", p.line()))
	// A tool that ignores KUBECACHEDIR would put its cache here.
	cache := u.write("home/.kube/cache/discovery/"+strings.ReplaceAll(strings.TrimPrefix(config.Host, "https://"), ":", "_")+"/servergroups.json", "{}")
	kept := u.write("home/.kube/cache/discovery/cluster_443/servergroups.json", "{}")
	check(p.Process.Signal(syscall.SIGTERM))
	if status := p.wait().Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGTERM {
		t.Errorf("ended with %v", p.ProcessState)
	}
	if left := must(os.ReadDir(u.tmp)); len(left) > 0 || exists(filepath.Dir(cache)) || !exists(kept) {
		t.Errorf("temporary files: %v; own cache exists: %v; another cluster's exists: %v", left, exists(cache), exists(kept))
	}
}

func TestRunSaysWhatALongWaitIsFor(t *testing.T) {
	t.Parallel()
	u := newUser(t, backend(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "2")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	get := []string{tool(t, "kubectl"), "get", "--raw", "/api/v1/namespaces"}
	quiet := u.start(u.command(append([]string{headway, "run", "--quiet", "--"}, get...)...))
	loud := u.start(u.command(append([]string{headway, "run", "--"}, get...)...))
	eventually(t, "a report", func() bool { return strings.Contains(loud.stderr.String(), "the cause is") })
	for _, p := range []*process{quiet, loud} {
		check(p.Process.Signal(syscall.SIGTERM))
		p.wait()
	}
	t.Log(&loud.stderr)
	if !strings.Contains(loud.stderr.String(), "headway: still holding back list namespaces") || !strings.Contains(loud.stderr.String(), "reject") || strings.Contains(quiet.stderr.String(), "holding back") {
		t.Errorf("got %q, and with --quiet %q", &loud.stderr, &quiet.stderr)
	}
}

func TestSummaryNamesAClientThatLimitsItself(t *testing.T) {
	t.Parallel()
	u := newUser(t, backend(t, func(http.ResponseWriter, *http.Request) {}))
	p := u.start(u.command(headway, "run", "--pace", "sh", "--", "sh", "-c", `echo "$KUBECONFIG"; read line`))
	config := must(clientcmd.BuildConfigFromFlags("", p.line()))
	config.UserAgent = "slowpoke/v1"
	client := must(kubernetes.NewForConfig(config)).CoreV1().RESTClient()
	for i := range 65 { // eleven seconds at client-go's default
		must(client.Get().Resource("nodes").Name(fmt.Sprint(i)).DoRaw(t.Context()))
	}
	fmt.Fprintln(p.stdin)
	p.wait()
	for _, want := range []string{"65 requests", "get nodes (65)", "slowpoke seems to limit itself to 5 requests a second"} {
		if !strings.Contains(p.stderr.String(), want) {
			t.Errorf("the summary lacks %q:\n%s", want, &p.stderr)
		}
	}
}
