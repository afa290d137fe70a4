package render_test

import (
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain"
	"github.com/headway/headway/cmd/headway/internal/explain/render"
)

const samplesDir = "../testdata/samples"

func report(t *testing.T, opts explain.Options) *explain.Report {
	t.Helper()
	r, err := explain.Run(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func sample(t *testing.T, name string) *explain.Report {
	t.Helper()
	return report(t, explain.Options{Paths: []string{filepath.Join(samplesDir, name)}})
}

func TestTextGivesVerdictEvidenceAndFixesInOrder(t *testing.T) {
	for name, parts := range map[string][]string{
		"karpenter-zap-json.log":          {"Verdict: lease-starved", "Evidence", ".log:6: the limiter refuses", "What to change", "With Headway", "PATCH nodeclaims", "only a sample"},
		"controller-manager-journald.log": {"Verdict: lease-lost-other", "etcd", "What to change", "Also: client-throttle (harmless)"},
		"apiserver-audit.jsonl":           {"Verdict: server-429", "Who sent the load", "system:node:*", "Who was rejected", "release-bot", "Polling", "LIST pods"},
	} {
		var out strings.Builder
		if err := render.Text(&out, sample(t, name), render.Style{Width: 100}); err != nil {
			t.Fatal(err)
		}
		rest := out.String()
		if !strings.HasPrefix(rest, parts[0]) || strings.Contains(rest, "\x1b") {
			t.Errorf("%s: want plain text that starts with the verdict, got:\n%s", name, rest)
		}
		for _, part := range parts {
			var found bool
			if _, rest, found = strings.Cut(rest, part); !found {
				t.Fatalf("%s: %q is missing or out of order in:\n%s", name, part, out.String())
			}
		}
	}
}

func TestProgressShowsOnlyForLongInputs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		p := render.NewProgress(&out)
		p.Update(1e6, 4e6)
		p.Done()
		if out.Len() > 0 {
			t.Errorf("a quick run printed %q", out.String())
		}
		time.Sleep(time.Second)
		p.Update(2e6, 4e6)
		p.Update(3e6, 4e6) // too soon after the last
		time.Sleep(time.Second)
		p.Update(5e6, 0)
		p.Done()
		want := "Reading: 2.0 MB of 4.0 MB (50%) Reading: 5.0 MB"
		if got := strings.Join(strings.Fields(out.String()), " "); got != want || !strings.HasSuffix(out.String(), "\r"+strings.Repeat(" ", 40)+"\r") {
			t.Errorf("got %q, want %q and an erased line", out.String(), want)
		}
	})
}
