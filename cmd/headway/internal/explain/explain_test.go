package explain_test

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"pgregory.net/rapid"

	"github.com/headway/headway/cmd/headway/internal/explain"
)

const samplesDir = "testdata/samples"

func diagnose(t testing.TB, log string) *explain.Report {
	t.Helper()
	report, err := explain.Run(t.Context(), explain.Options{Stdin: strings.NewReader(log)})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func answerOf(r *explain.Report) answer {
	return answer{r.Cause, r.Verdict.Impact, r.Verdict.Thin, r.Waits, time.Duration(r.MaxWaitSeconds * float64(time.Second)).Round(ms)}
}

func check(t *testing.T, name, log string, want answer) {
	t.Helper()
	if diff := cmp.Diff(want, answerOf(diagnose(t, log))); diff != "" {
		t.Errorf("%s (-want +got):\n%s\n%.1500s", name, diff, log)
	}
}

// samples returns the text of each sample, in UTF-8.
func samples(t testing.TB) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(samplesDir)
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(samplesDir, entry.Name()))
		if err != nil {
			t.Fatal(err)
		}
		if texts[entry.Name()], _, err = transform.String(unicode.BOMOverride(transform.Nop), string(data)); err != nil {
			t.Fatal(err)
		}
	}
	delete(texts, "expected.tsv")
	return texts
}

func gzipped(s string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(s))
	_ = w.Close()
	return out.String()
}

// The answers in expected.tsv are model-labelled. A "+" joins files that are read together.
func TestSamplesGetTheirExpectedAnswers(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(samplesDir, "expected.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	reader := csv.NewReader(bytes.NewReader(data))
	reader.Comma = '\t'
	rows, err := reader.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	unlisted := samples(t)
	for _, row := range rows[1:] {
		name, cause, waits, maxWait, says, neverSays := row[0], row[1], row[2], row[3], row[4], row[5]
		var paths []string
		for file := range strings.SplitSeq(name, "+") {
			paths = append(paths, filepath.Join(samplesDir, file))
			delete(unlisted, file)
		}
		r, err := explain.Run(t.Context(), explain.Options{Paths: paths})
		if err != nil {
			t.Fatal(err)
		}
		longest, _ := strconv.ParseFloat(maxWait, 64)
		if string(r.Cause) != cause || strconv.Itoa(r.Waits) != waits || math.Abs(r.MaxWaitSeconds-longest) > 0.0005 {
			t.Errorf("%s: got %s, %d waits, %.3f s; want %v", name, r.Cause, r.Waits, r.MaxWaitSeconds, row[1:])
		}
		if r.Cause != explain.None && len(r.Verdict.Evidence) == 0 {
			t.Errorf("%s: no evidence", name)
		}
		if text := wording(t, r); !strings.Contains(text, says) || neverSays != "" && strings.Contains(text, neverSays) {
			t.Errorf("%s: want %q and not %q in:\n%s", name, says, neverSays, text)
		}
	}
	if len(unlisted) > 0 {
		t.Errorf("expected.tsv lacks %v", slices.Sorted(maps.Keys(unlisted)))
	}
}

// wording returns the text of r on one line, without the lines that it quotes.
func wording(t *testing.T, r *explain.Report) string {
	t.Helper()
	text, _, _ := outputs(t, r)
	for _, f := range r.Findings() {
		for _, e := range f.Evidence {
			text = strings.ReplaceAll(text, e.Text, "")
		}
	}
	return strings.Join(strings.Fields(text), " ")
}

func TestEveryStoryInEveryFormat(t *testing.T) {
	names := slices.Sorted(maps.Keys(loggers()))
	for _, s := range stories() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			for name, logger := range loggers() {
				check(t, name, bare()(s.entries, logger), s.want)
			}
			// Over all the stories, each envelope meets each logger.
			for name, wrap := range envelopes() {
				logger := names[(len(s.name)+len(name))%len(names)]
				check(t, logger+" in "+name, wrap(s.entries, loggers()[logger]), s.want)
			}
		})
	}
}

func mapLines(s string, f func(string) string) string {
	var out strings.Builder
	for line := range strings.Lines(s) {
		out.WriteString(f(strings.TrimRight(line, "\r\n")) + "\n")
	}
	return out.String()
}

func TestPastedLogsGetTheSameAnswer(t *testing.T) {
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) func(string) string {
		return func(s string) string {
			s, _ = unicode.UTF16(order, bom).NewEncoder().String(s)
			return s
		}
	}
	urls := regexp.MustCompile(`https://[^\s"\\\])]+[^\s"\\\]):]`)
	pastes := map[string]func(string) string{
		"CRLF":              func(s string) string { return mapLines(s, func(l string) string { return l + "\r" }) },
		"CR":                strings.NewReplacer("\r\n", "\r", "\n", "\r").Replace,
		"BOM":               func(s string) string { return "\ufeff" + s },
		"UTF-16":            utf16(unicode.LittleEndian, unicode.UseBOM),
		"big-endian UTF-16": utf16(unicode.BigEndian, unicode.UseBOM),
		"gzip":              gzipped,
		"gzipped UTF-16":    func(s string) string { return gzipped(utf16(unicode.LittleEndian, unicode.UseBOM)(s)) },
		"no last newline":   strings.TrimSpace,
		"blank lines":       strings.NewReplacer("\n", "\n \n").Replace,
		"no-break spaces":   strings.NewReplacer(" ", "\u00a0").Replace,
		"a stray NUL":       func(s string) string { return s + "\x00\n" },
		"a hole":            func(s string) string { return strings.Repeat("\x00", 5000) + s },
		"grep's highlight":  strings.NewReplacer("e", "\x1b[01;31m\x1b[Ke\x1b[m\x1b[K").Replace,
		"visible colours":   func(s string) string { return mapLines(s, func(l string) string { return "^[[32m" + l + "^[[0m" }) },
		"links":             func(s string) string { return urls.ReplaceAllString(s, "[$0]($0)") },
		"a quote":           func(s string) string { return mapLines(s, func(l string) string { return "> " + l }) },
		"indented":          func(s string) string { return mapLines(s, func(l string) string { return "    " + l }) },
		"padding":           func(s string) string { return mapLines(s, func(l string) string { return l + "  " }) },
		"a fence":           func(s string) string { return "Logs:\n\n```text\n" + s + "\n```\nThanks!\n" },
	}
	for file, text := range samples(t) {
		want := answerOf(diagnose(t, text))
		for name, paste := range pastes {
			check(t, file+" with "+name, paste(text), want)
		}
	}
}

func TestCutLinesGetTheSameCause(t *testing.T) {
	all := samples(t)
	for file, widths := range map[string][]int{
		"argo-logrus-klog.log":              {70, 80, 100, 132, 160, 180},
		"csi-provisioner-klog-old.log":      {90, 120, 140},
		"helm-github-paste.md":              {200, 220},
		"velero-crlf-bom.log":               {198, 205},
		"karpenter-zap-json.log":            {230, 250},
		"kueue-prefix-timestamps.log":       {340, 380},
		"scheduler-klog-json.log":           {170, 200},
		"controller-manager-journald.log":   {160, 200},
		"kyverno-docker-json.log":           {160, 200},
		"gateway-zap-console-ansi.log":      {240, 280},
		"rollout-operator-slog-json.log":    {190, 250},
		"apiserver-audit.jsonl":             {560},
		"kubectl-drain-utf16.txt":           {120},
		"kustomize-controller-zap-json.log": {180},
	} {
		want := diagnose(t, all[file])
		for _, width := range widths {
			got := diagnose(t, mapLines(all[file], func(l string) string { return l[:min(len(l), width)] }))
			if got.Cause != want.Cause || got.Waits != want.Waits {
				t.Errorf("%s cut at %d: %s with %d waits, want %s with %d", file, width, got.Cause, got.Waits, want.Cause, want.Waits)
			}
		}
	}
}

func TestWrappedLinesAreJoined(t *testing.T) {
	all := samples(t)
	for _, file := range []string{"argo-logrus-klog.log", "velero-crlf-bom.log", "csi-provisioner-klog-old.log", "helm-own-timeout.txt"} {
		for _, width := range []int{80, 100, 120} {
			wrapped := regexp.MustCompile(fmt.Sprintf(`.{%d}`, width)).ReplaceAllString(all[file], "$0\n")
			check(t, fmt.Sprint(file, " wrapped at ", width), wrapped, answerOf(diagnose(t, all[file])))
		}
	}
}

func TestCutLineDoesNotSwallowTheNext(t *testing.T) {
	cut := klogLine(waitV22(0, 9*time.Second, "GET", host+"/apis/apps"))
	check(t, "transcript", cut+"\nRelease is slow\nError: "+refused+"\n", answer{explain.DeadlineInLimiter, explain.Failure, false, 1, 9 * time.Second})
}

func TestProseAroundAFenceIsNotEvidence(t *testing.T) {
	log := bare()(queue(0), klogLine)
	check(t, "issue", "Could this end in `leader election lost`?\n```\n"+log+"```\nOr is it that "+tooMany+"?\n", answerOf(diagnose(t, log)))
}

func TestOnePodsWaitsDoNotConvictAnother(t *testing.T) {
	for name, prefix := range map[string]string{
		"kubectl":  "[pod/%s/manager] ",
		"stern":    "shop %s manager ",
		"journald": "Mar  9 23:59:50 cp-1 %s[7]: ",
	} {
		as := func(pod string, entries []entry) string {
			return eachLine(func(_ time.Time, line string) string { return fmt.Sprintf(prefix, pod) + line })(entries, klogLine)
		}
		for pod, want := range map[string]explain.Cause{"web-0": explain.LeaseStarved, "web-1": explain.LeaseLostOther} {
			if got := diagnose(t, as("web-0", queue(0))+as(pod, lost(25))).Cause; got != want {
				t.Errorf("%s: web-0 waits and %s loses its lease: got %s, want %s", name, pod, got, want)
			}
		}
	}
}

func TestKlogLinesTakeTheYearOfTheirNeighbours(t *testing.T) {
	log := bare()(queue(0), klogLine) + bare()(lost(25), loggers()["zap JSON"])
	r := diagnose(t, log)
	if r.Cause != explain.LeaseStarved || r.Timeline.Start.Year() != 2025 || math.Round(r.Timeline.Seconds) != 25 {
		t.Errorf("got %s over %+v, want lease-starved over 25 s of 2025", r.Cause, r.Timeline)
	}
}

func TestOrderOfLinesDoesNotMatter(t *testing.T) {
	all := slices.Concat(clientStories(), leaseStories(), serverStories())
	rapid.Check(t, func(rt *rapid.T) {
		s := all[rapid.IntRange(0, len(all)-1).Draw(rt, "story")]
		shuffled := rapid.Permutation(s.entries).Draw(rt, "entries")
		if got := answerOf(diagnose(t, bare()(shuffled, klogLine))); got != s.want {
			rt.Fatalf("%s: got %+v, want %+v", s.name, got, s.want)
		}
	})
}

func TestEvidenceTellsTheStoryInOrder(t *testing.T) {
	r := diagnose(t, samples(t)["kueue-prefix-timestamps.log"])
	var lines []int
	for _, e := range r.Verdict.Evidence {
		lines = append(lines, e.Line)
		if want := "kueue-controller-manager-6c8d7f5b9-hq7tx/manager"; e.Source != want {
			t.Errorf("line %d is from %q, want %q", e.Line, e.Source, want)
		}
	}
	// The first wait, the lease's own, the longest, the refusal and the loss.
	if diff := cmp.Diff([]int{3, 4, 5, 6, 12}, lines); diff != "" || r.LeasesLost != 1 {
		t.Errorf("%d leases lost, want 1; lines (-want +got):\n%s", r.LeasesLost, diff)
	}
	if notes := strings.Join(r.Notes, " "); !strings.Contains(notes, "only a sample") {
		t.Errorf("the notes don't say that waits are sampled: %q", notes)
	}
	if fixes := r.Verdict.Fixes; fixes[0].NeedsHeadway || !fixes[len(fixes)-1].NeedsHeadway {
		t.Errorf("want fixes without Headway first, got %+v", fixes)
	}
}

func TestSymptomsAreListedBelowTheCause(t *testing.T) {
	log := bare()(slices.Concat(queue(0), of(leaseFails(21, refused)), lost(30), of(fail(30.1, canceled))), klogLine)
	var causes []explain.Cause
	for _, f := range diagnose(t, log).Findings() {
		causes = append(causes, f.Cause)
	}
	if diff := cmp.Diff([]explain.Cause{explain.LeaseStarved, explain.CallerCanceled}, causes); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestLinesWithoutTimesStayApart(t *testing.T) {
	v := diagnose(t, samples(t)["terraform-aws-transcript.txt"]).Verdict
	if len(v.Evidence) != 3 || !strings.Contains(v.Explanation, "on 1 line") || !strings.Contains(v.Explanation, "ran out of retries") {
		t.Errorf("want one throttle and then a spent retry quota, got %+v", v)
	}
}

func TestNodeDeletedAfterAThrottleIsCalledOut(t *testing.T) {
	v := diagnose(t, samples(t)["azure-ccm-double-encoded.log"]).Verdict
	if !strings.Contains(v.Title, "Node") || v.Evidence[len(v.Evidence)-1].Line != 5 {
		t.Errorf("got %q with %+v, want the deletion on line 5", v.Title, v.Evidence)
	}
}

func TestLongLogKeepsItsCountsAndItsOneIncident(t *testing.T) {
	const n = 6000
	entries := slices.Concat(
		every(n/2, 0, 10, waitV22(0, 3*time.Second, "GET", podURL)),
		of(leaseFails(30001, `Put "`+leaseURL+`": no route to host`), leaseFails(30009, refused)), lost(30010),
		every(n/2, 30020, 10, waitV22(0, 4*time.Second, "GET", podURL)))
	r := diagnose(t, bare()(entries, klogLine))
	drawn := 0
	for _, p := range r.Timeline.Points {
		drawn += p.Waits
	}
	if want := (answer{explain.LeaseLostOther, explain.Failure, false, n, 4 * time.Second}); answerOf(r) != want || drawn != n {
		t.Errorf("got %+v with %d waits in the timeline, want %+v", answerOf(r), drawn, want)
	}
}

func TestBusiestOperationSurvivesManyRareOnes(t *testing.T) {
	var log strings.Builder
	for i := range 3000 {
		url := fmt.Sprintf("%s/apis/example.com/v1/kind%d/x", host, i)
		if i%3 == 0 {
			url = podURL + "/status"
		}
		fmt.Fprintf(&log, "[pod/web-%d/app] %s\n", i, klogLine(waitV22(float64(i), 3*time.Second, "PUT", url)))
	}
	want := explain.Operation{Name: "PUT pods/status", Waits: 1000, MaxWaitSeconds: 3}
	if r := diagnose(t, log.String()); r.Operations[0] != want || r.Waits != 3000 {
		t.Errorf("got %+v of %d waits, want %+v of 3000", r.Operations[0], r.Waits, want)
	}
}
