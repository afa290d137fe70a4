//go:build browser

package pages

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// troubledServer shows a flood, a lease at risk, a slow webhook and a hot loop,
// with name in every place where a cluster's users choose the text.
func troubledServer(name string) http.HandlerFunc {
	started := time.Now()
	return func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case path == "/metrics":
			fmt.Fprintf(w, `process_start_time_seconds 1
apiserver_flowcontrol_current_limit_seats{priority_level=%[1]q} 4
apiserver_flowcontrol_current_executing_seats{priority_level=%[1]q} 4
apiserver_flowcontrol_current_inqueue_requests{priority_level=%[1]q} 40
apiserver_flowcontrol_current_limit_seats{priority_level="system"} 100
apiserver_flowcontrol_current_executing_seats{priority_level="system"} 5
apiserver_request_terminations_total{code="429",verb="LIST",resource=%[1]q} %[2]d
apiserver_request_total{code="200",verb="GET",resource=%[1]q} %[2]d
apiserver_request_total{code="200",verb="PUT",version="v1",resource="pods"} %[2]d
apiserver_admission_webhook_admission_duration_seconds_count{name=%[1]q} %[2]d
apiserver_admission_webhook_admission_duration_seconds_sum{name=%[1]q} %[2]d
`, name, time.Since(started).Milliseconds())
		case strings.HasSuffix(path, "/dump_requests"):
			fmt.Fprintln(w, "PriorityLevelName, RequestIndexInQueue, UserName, Verb, Namespace, Name, Resource")
			fmt.Fprintf(w, "%[1]s, 0, x%[1]s, update, shop, %[1]s, leases\n", name)
			fmt.Fprint(w, strings.Repeat(fmt.Sprintf("%[1]s, 0, %[1]s, list, , , %[1]s\n", name), 40))
		case path == "/api/v1/pods":
			for version := range 20 {
				fmt.Fprintf(w, `{"type":"MODIFIED","object":{"metadata":{"name":%[1]q,"resourceVersion":"%[2]d"},"spec":{%[1]q:%[3]t}}}`+"\n", name, version+1, version%2 == 0)
				_ = http.NewResponseController(w).Flush()
				time.Sleep(20 * time.Millisecond)
			}
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}
}

func topPage(t *testing.T, handler http.Handler) []byte {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	config := fmt.Sprintf("{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", server.URL)
	if err := os.WriteFile(kubeconfig, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("go", "-C", "../..", "run", "./cmd/headway", "top", "--kubeconfig", kubeconfig, "--for", "6s", "--output", "html")
	cmd.Stderr = t.Output()
	html, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return html
}

func TestTopPageRendersCleanlyAndNamesStayText(t *testing.T) {
	const name = `</pre><script>alert(1)</script><img src="/picture" onerror="alert(2)">`
	page := Open(t, topPage(t, troubledServer(name)))
	page.Screenshot("top")
	for selector, want := range map[string]string{
		"script, img": "0", "#levels .bar": "2", "#role": "1", "#fixes li": "4", "#timeline .plot": "3",
		":is(#levels, #clients, #leases, #objects) .alarm": "4", "#fixes ~ #timeline ~ #levels": "1",
	} {
		if got := page.Eval(`document.querySelectorAll("` + selector + `").length`); got != want {
			t.Errorf("%s of %s, want %s", got, selector, want)
		}
	}
	if got := page.Eval(`document.querySelector("#timeline i").offsetHeight > 20`); got != "true" {
		t.Error("the timeline's first bar isn't drawn")
	}
	for _, section := range []string{"levels", "clients", "leases", "objects", "operations", "lesser"} {
		if got := page.Eval(`document.getElementById("` + section + `").innerText`); !strings.Contains(got, name) {
			t.Errorf("in %s, the name didn't stay text:\n%s", section, got)
		}
	}
	page.Dark()
	page.Resize(400)
	if got := page.Eval(`document.documentElement.scrollWidth`); got != "400" {
		t.Errorf("a window of 400 pixels scrolls to %s", got)
	}
	page.AssertClean()
}
