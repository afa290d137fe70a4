//go:build browser

package pages

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// explainPages builds the command, and returns a function that opens its report
// on samples or, with none, on log.
func explainPages(t *testing.T) func(t *testing.T, log string, samples ...string) *Page {
	t.Helper()
	dir := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "go", "-C", "../..", "build", "-o", dir+string(os.PathSeparator), "./cmd/headway").CombinedOutput(); err != nil {
		t.Fatalf("building the command: %v\n%s", err, out)
	}
	return func(t *testing.T, log string, samples ...string) *Page {
		t.Helper()
		var stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "headway"), append([]string{"explain", "--output", "html"}, samples...)...)
		cmd.Dir, cmd.Stdin, cmd.Stderr = "../../cmd/headway/internal/explain/testdata/samples", strings.NewReader(log), &stderr
		html, err := cmd.Output()
		if err != nil {
			t.Fatalf("headway explain: %v: %s", err, &stderr)
		}
		return Open(t, html)
	}
}

func TestExplainPageRendersCleanly(t *testing.T) {
	open := explainPages(t)
	for name, want := range map[string]map[string]string{
		"kueue-prefix-timestamps.log":     {".stem": "3", "circle.failure": "3", "circle.lost": "1", "#evidence li": "5", "#operations td:first-child": "2"},
		"apiserver-audit.jsonl":           {"circle.rejection": "17", "rect.others": "4", "#senders td:first-child": "4", "#polling td:first-child": "1"},
		"controller-manager-journald.log": {"#lesser article": "1"},
		"rightsizer-klog.log":             {"h1": "1", "#timeline": "0"},
	} {
		t.Run(name, func(t *testing.T) {
			page := open(t, "", name)
			for selector, n := range want {
				if got := page.Eval(`document.querySelectorAll("` + selector + `").length`); got != n {
					t.Errorf("%s of %s, want %s", got, selector, n)
				}
			}
			page.Screenshot(name)
			page.Resize(400)
			page.Dark()
			page.Screenshot(name + ".phone")
			if got := page.Eval(`document.documentElement.scrollWidth`); got != "400" {
				t.Errorf("a window of 400 pixels scrolls to %s", got)
			}
			page.AssertClean()
		})
	}
}

func TestLogTextStaysText(t *testing.T) {
	const markup = `</pre><script>alert(1)</script><img src="/picture" onerror="alert(2)">`
	page := explainPages(t)(t, markup+" client rate limiter Wait returned an error: context canceled")
	if !strings.Contains(page.Text(), markup) || page.Eval(`document.querySelectorAll("script, img").length`) != "0" {
		t.Errorf("the markup didn't stay text:\n%s", page.Text())
	}
	page.AssertClean()
}
