//go:build unix

package proxy

import (
	"runtime"
	"strings"
	"testing"
)

func TestAChildThatOutlivesTheCommandKeepsItsCluster(t *testing.T) {
	const later = `(await go; $TOOL get --raw /who > answer; touch done) >/dev/null 2>&1 &`
	for name, tc := range map[string]struct{ flags, tool, script, want string }{
		"shimmed":            {"", "kubectl", later, "prod as alice"},
		"shell knows shim":   {"", "kubectl", `kubectl version --client >/dev/null; ` + later, "prod as alice"},
		"shimmed, by choice": {"--context staging", "kubectl", later, "staging as bob"},
		"unpaced, by choice": {"--context staging", "client", later, "staging as bob"},
		"of a paced program": {"--pace bash", "client", later, "prod as alice"},
		"in mid-request":     {"", "kubectl", `(kubectl get --raw '/hold?until=go' > answer; touch done) >/dev/null 2>&1 & await go.held`, "prod as alice"},
		// As Python's subprocess does by default.
		"with no descriptor of ours": {"--pace bash", "client", `for fd in $(seq 3 40); do eval "exec $fd>&-"; done; ` + later, "prod as alice"},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "with no descriptor of ours" && runtime.GOOS != "linux" {
				t.Skip("needs a subreaper")
			}
			t.Parallel()
			w := newWorkstation(t, "client").install("kubectl")
			w.write("script", await+tc.script+"\nexit 3")
			// The command substitution ends only when nothing holds the pipe, as 1, 2 or 7.
			if r := w.sh("", "out=$(TOOL="+tc.tool+" headway run "+tc.flags+` -- bash -c 'exec 7>&-; . ./script' 2>&1 7>&1); echo $?`); r.Stdout != "3\n" || exists(w.path("done")) {
				t.Fatalf("got %+v", r)
			}
			w.write("go", "")
			eventually(t, "the child", func() bool { return exists(w.path("done")) })
			if got := strings.TrimSpace(w.read("answer")); got != tc.want {
				t.Errorf("it reached %q, want %q", got, tc.want)
			}
			w.awaitCleanUp()
		})
	}
}

func TestAShimWhoseProxyIsGoneRunsTheToolAsItIs(t *testing.T) {
	for flags, want := range map[string]string{"": "prod as alice", "--context staging": "staging as bob"} {
		w := newWorkstation(t, "kubectl")
		w.write("script", `kill -9 $PPID; while kill -0 $PPID 2>/dev/null; do sleep 0.02; done; kubectl > answer; touch done`)
		w.sh("", "headway run "+flags+" -- sh script")
		eventually(t, "the script", func() bool { return exists(w.path("done")) })
		if got := w.read("answer"); got != want+"\n" {
			t.Errorf("with %q, it reached %q", flags, got)
		}
	}
	w := newWorkstation(t, "kubectl")
	if r := w.sh("", `mkdir saved; headway run -q -- sh -c 'cp "$(command -v kubectl)" saved'; PATH=$HOME/saved:$PATH kubectl`); r != (result{Stdout: "prod as alice\n"}) {
		t.Errorf("a copy of a shim gave %+v", r)
	}
}

func TestKillingAShimKillsItsProgram(t *testing.T) {
	w := newWorkstation(t).install("kubectl")
	w.write("script", await+`kubectl get --raw '/hold?until=never' & await never.held; kill -9 $!; wait $!; echo $?; await never.left`)
	if r := w.sh("", "headway run -- sh script"); r.Stdout != "137\n" || !exists(w.path("never.left")) {
		t.Errorf("got %+v", r)
	}
}

func TestFilesAreRemovedAfterHeadwayIsKilled(t *testing.T) {
	w := newWorkstation(t, "kubectl")
	w.write("script", await+`echo ready; await go; kubectl > answer`)
	p := w.start(w.command(headway, "run", "--", "sh", "script"))
	p.line()
	check(p.Process.Kill())
	w.write("go", "")
	if w.awaitCleanUp(); w.read("answer") != "prod as alice\n" {
		t.Errorf("the script reached %q", w.read("answer"))
	}
}

// A script may wait for a daemon that it has stopped, which must not stay a zombie.
func TestOrphansAreReaped(t *testing.T) {
	w := newWorkstation(t)
	if r := w.sh("", `headway run -q -- sh -c 'pid=$(sleep 100 >/dev/null & echo $!); kill $pid; while kill -0 $pid 2>/dev/null; do sleep 0.02; done'`); r.Status != 0 {
		t.Errorf("got %+v", r)
	}
}
