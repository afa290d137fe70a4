package callsite

import (
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSiteIsTheCallersLine(t *testing.T) {
	var table Table
	stack := table.Capture()
	_, file, line, _ := runtime.Caller(0)
	if got := stack.Site(); got.File != file || got.Line != line-1 || len(stack.Frames()) != 1 {
		t.Errorf("got %v, want %s:%d alone", stack.Frames(), file, line-1)
	}
	if n := testing.AllocsPerRun(100, func() { table.Capture() }); n > 0 {
		t.Errorf("a known stack takes %v allocations", n)
	}
}

func TestOnlyTheProgramsFramesAreKept(t *testing.T) {
	below := []string{
		headway + ".(*Pacer).Do", headway + "/kube.(*transport).RoundTrip", "example.com/op.(*logging).RoundTrip",
		"net/http.(*Client).do", "k8s.io/client-go/rest.(*Request).Do", "k8s.io/client-go/gentype.(*Client[go.shape.*example.com/op.T]).Update",
	}
	for name, tc := range map[string]struct{ stack, want []string }{
		"a reconciler": {
			append(below, controllerRuntime+"/pkg/client.(*client).Update", "example.com/op.save.func1", "k8s.io/client-go/util/retry.OnError",
				"example.com/op.(*R).Reconcile", controllerRuntime+"/pkg/internal/controller.(*Controller[...]).Start", "runtime.goexit"),
			[]string{"example.com/op.save.func1", "example.com/op.(*R).Reconcile"},
		},
		"a generated client, in a module with no dot": {
			append(below, "example.com/api/clientset/versioned/typed/x/v1.(*xs).Update", "networker/sync.Run", "main.main", "runtime.main"),
			[]string{"networker/sync.Run", "main.main"},
		},
		"an event recorder": {
			append(below, "k8s.io/client-go/kubernetes/typed/core/v1.(*events).Patch", "k8s.io/client-go/tools/record.recordEvent", "runtime.goexit"),
			[]string{"k8s.io/client-go/tools/record.recordEvent"},
		},
		"the proxy": {
			[]string{headway + "/kube.(*transport).RoundTrip", "net/http/httputil.(*ReverseProxy).ServeHTTP", headway + "/cmd/headway/internal/proxy.(*Server).ServeHTTP", "net/http.(*conn).serve"},
			nil,
		},
	} {
		var all []Frame
		for _, function := range tc.stack {
			all = append(all, Frame{Function: function, File: "a.go"})
		}
		var got []string
		for _, f := range programFrames(all) {
			got = append(got, f.Function)
		}
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestTableIsBounded(t *testing.T) {
	var table Table
	var last *Stack
	var branch func(depth int)
	branch = func(depth int) {
		if depth == 0 {
			last = table.Capture()
			return
		}
		branch(depth - 1)
		branch(depth - 1)
	}
	branch(13)
	if len(table.stacks) != maxStacks || last != nil || last.Site().String() != "" {
		t.Errorf("the table has %d of 8,192 stacks, and the last is %v", len(table.stacks), last)
	}
}
