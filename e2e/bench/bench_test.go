package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/e2e/storm"
)

func timed(name string, template run, seconds ...float64) peerResult {
	p := peerResult{Name: name, Calls: 3000}
	for _, s := range seconds {
		template.Seconds = s
		p.Runs = append(p.Runs, template)
	}
	return p
}

func sampleBurst(headwaySeconds float64) *burstFigures {
	stock := timed(qps20Peer, run{LeaseP99: 0.01}, 1)
	stock.Calls, stock.QPS = 50, 20
	return &burstFigures{Calls: 3000, Clients: 1, Peers: []peerResult{
		timed(headwayPeer, run{Requests: 1000, Rejected: 7, LeaseP99: 1.2}, headwaySeconds-0.1, headwaySeconds, 9),
		timed("fixed-8", run{LeaseP99: 0.01}, 4, 4, 4),
		timed("fixed-256", run{Failed: 1, LeaseP99: 1}, 1, 1, 1),
		timed(failsafePeer, run{LeaseP99: 0.1}, 4, 4.2, 9),
		timed(vegasPeer, run{LeaseP99: 0.1}, 4.1),
		timed(floodPeer, run{LeaseP99: 3}, 20),
		stock,
	}}
}

func sampleRow(name, law string, headwaySeconds float64) rowResult {
	return rowResult{Name: name, Law: law, Burst: sampleBurst(headwaySeconds)}
}

func scaleUp(launched, initialized float64, requests, conflicts int) scenario.ScaleUp {
	return scenario.ScaleUp{
		Launched: launched, Initialized: initialized,
		Traffic: scenario.Traffic{Requests: requests, Conflicts: conflicts, LeaseLost: initialized == 0},
	}
}

func karpenterOf(clients ...karpenterClient) *karpenterFigures {
	return &karpenterFigures{programFigures: programFigures[scenario.ScaleUp]{Cutoff: 100, Clients: clients}}
}

func kueueOf(clients ...kueueClient) *kueueFigures {
	return &kueueFigures{programFigures: programFigures[scenario.Admissions]{Cutoff: 100, Clients: clients}}
}

// admitted is one run, which lost its lease if it has no time.
func admitted(client string, seconds float64) kueueClient {
	return kueueClient{client, []scenario.Admissions{{Seconds: seconds, Traffic: scenario.Traffic{LeaseLost: seconds == 0}}}}
}

func TestBurstsAreJudgedByTheirGeometricMean(t *testing.T) {
	rows := []rowResult{sampleRow("default", "a", 2), sampleRow("small", "a", 8.4), {Name: "get", Get: &getFigures{}}}
	rows[1].Burst.Peers[0].Runs[0].Rejected = 52
	want := targetList{
		{"time against the best fixed concurrency, geometric mean of 2 rows", "1.025×", "at most 1×", false},
		{"time against the faster adaptive peer, geometric mean of 2 rows", "0.976×", "at most 1×", true},
		{"429s in the row with the most, small", "2.20%", "under 2%", false},
	}
	if diff := cmp.Diff(want, burstTargets(rows), cmp.AllowUnexported(target{})); diff != "" {
		t.Error(diff)
	}
}

func TestTargetsAreJudged(t *testing.T) {
	ours, lost := scaleUp(30, 42, 6000, 200), scaleUp(20, 0, 3000, 100)
	for name, tc := range map[string]struct {
		figures figures
		want    targetList
	}{
		"burst": {sampleBurst(4.5), targetList{{"leases lost", "0", "none", true}, {"calls failed", "0", "none", true}}},
		"one failure in three runs": {&harmFigures{
			Stock:   []harmRun{{Seconds: 10}, {Seconds: 10}, {Seconds: 1}},
			Wrapped: []harmRun{{Seconds: 10.5}, {Seconds: 10.5}, {Seconds: 30, Failed: 1}},
		}, targetList{{"time", "1.050×", "at most 1.1×", true}, {"calls failed", "1", "none", false}}},
		"karpenter": {karpenterOf(
			karpenterClient{headwayPeer, []scenario.ScaleUp{ours, ours, ours}},
			karpenterClient{defaultClient, []scenario.ScaleUp{lost, scaleUp(20, 45, 10000, 500), lost}},
			karpenterClient{"flowschema", []scenario.ScaleUp{scaleUp(20, 50, 9000, 900)}},
		), targetList{{"headway's time, against flowschema", "0.840×", "at most 0.8×", false}, {"leases lost", "0", "none", true}}},
		"karpenter never finishes": {karpenterOf(
			karpenterClient{headwayPeer, []scenario.ScaleUp{scaleUp(0, 0, 1, 0)}},
			karpenterClient{defaultClient, []scenario.ScaleUp{scaleUp(0, 0, 3000, 100)}},
		), targetList{{"headway's time, against stock", "unfinished", "at most 0.8×", false}, {"leases lost", "1", "none", false}}},
		"kueue": {kueueOf(admitted(headwayPeer, 31), admitted(ignoreClient, 21), admitted(patientClient, 30), admitted(defaultClient, 0)), targetList{
			{"headway's time, against patient", "1.033×", "at most 1.05×", true},
			{"headway's leases lost", "0 of 1, and stock 1 of 1", "none, where stock loses its own", true},
			{"ignore's time, against patient", "0.700×", "at most 0.6×", false},
			{"ignore's leases lost", "0 of 1, and stock 1 of 1", "none, where stock loses its own", true},
		}},
		"too few Workloads to cost stock its lease": {kueueOf(admitted(headwayPeer, 30), admitted(defaultClient, 30)), targetList{
			{"headway's leases lost", "0 of 1, and stock 0 of 1", "none, where stock loses its own", false},
		}},
		"get": {&getFigures{Runs: []getRun{{0.001, 0.00104, 150, 156}}}, targetList{
			{"time", "1.040×", "at most 1.03×", false}, {"extra allocations", "6", "at most 6", true},
		}},
		"kinds": {&kindsFigures{Bare: []float64{1, 2, 3}, Wrapped: []float64{3, 5, 9}}, targetList{{"CPU", "2.500×", "at most 2×", false}}},
		"agents": {&agentFigures{Runs: []storm.Comparison{
			{RetryAfter: 1, Stock: storm.Figures{Rejected: 900, Expired: 0.3}, Wrapped: storm.Figures{Rejected: 450, Expired: 0.31}},
			{RetryAfter: 8, Stock: storm.Figures{Rejected: 100, Expired: 0.3}, Wrapped: storm.Figures{Rejected: 80, Expired: 0.2}},
		}}, targetList{
			{"rejections at 1 s", "0.500×", "at most 0.7×", true}, {"expired leases at 1 s", "31.0%", "at most stock's 30.0%", false},
			{"rejections at 8 s", "0.800×", "at most 0.7×", false}, {"expired leases at 8 s", "20.0%", "at most stock's 30.0%", true},
		}},
	} {
		if diff := cmp.Diff(tc.want, tc.figures.targets(), cmp.AllowUnexported(target{})); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if !strings.Contains(tc.figures.tables(), "| runs |") {
			t.Errorf("%s: the table doesn't say how many runs there were:\n%s", name, tc.figures.tables())
		}
	}
}

func TestSweepKeepsTheClosestTwoThatFailedNothing(t *testing.T) {
	swept := []peerResult{timed("fixed-4", run{}, 4.2), timed("fixed-8", run{}, 2), timed("fixed-16", run{Failed: 1}, 1)}
	if diff := cmp.Diff([]string{"fixed-8"}, bestOfSweep(swept)); diff != "" {
		t.Error(diff)
	}
	swept = append(swept, timed("fixed-32", run{}, 2.2), timed("fixed-64", run{}, 2.1))
	if diff := cmp.Diff([]string{"fixed-8", "fixed-64"}, bestOfSweep(swept)); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyPeersThatCouldChangeAVerdictRunAgain(t *testing.T) {
	for headwaySeconds, want := range map[float64][]string{4: {headwayPeer, "fixed-8", vegasPeer}, 3: {headwayPeer, "fixed-8"}} {
		f := &burstFigures{Peers: []peerResult{
			timed(headwayPeer, run{}, headwaySeconds), timed("fixed-8", run{}, 9), timed(failsafePeer, run{}, 5.5), timed(vegasPeer, run{}, 5),
			timed(floodPeer, run{}, 1), {Name: qps20Peer, QPS: 20},
		}}
		var got []string
		for _, p := range f.Peers {
			if f.goesOn(p) {
				got = append(got, p.Name)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestStockKarpenterStopsOnceItsMedianIsUnfinished(t *testing.T) {
	done, lost := scaleUp(1, 2, 0, 0), scaleUp(1, 0, 0, 0)
	for _, tc := range []struct {
		runs []scenario.ScaleUp
		want bool
	}{{nil, false}, {[]scenario.ScaleUp{lost}, false}, {[]scenario.ScaleUp{lost, done}, false}, {[]scenario.ScaleUp{lost, lost}, true}, {[]scenario.ScaleUp{done, done, done}, true}} {
		if got := (karpenterClient{Runs: tc.runs}).settled(3); got != tc.want {
			t.Errorf("settled after %v: got %v", tc.runs, got)
		}
	}
}

func TestJain(t *testing.T) {
	for want, shares := range map[float64][]int{1: {5, 5, 5, 5}, 0.25: {9, 0, 0, 0}, 0.8: {1, 3}, 0: {0, 0}} {
		if got := jain(shares); got != want {
			t.Errorf("jain(%v) = %v, want %v", shares, got, want)
		}
	}
}

func TestAdmissionBenchmarkIsParsed(t *testing.T) {
	got, err := parseAdmission("goos: linux\nBenchmarkAdmission-2 \t 1\t5000000000 ns/op\t 928.0 B/waiter\t 8000 ns/request-100k\t 4000 ns/request-1k\t 2.000 ratio\nPASS\n")
	if diff := cmp.Diff(&admissionFigures{Runs: []admissionRun{{Few: 4e-6, Many: 8e-6, Bytes: 928}}}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if _, err := parseAdmission("PASS\n"); err == nil {
		t.Error("output with no result was accepted")
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// published stores the rows one at a time, and returns the two pages.
func published(t *testing.T, dir string, rows ...rowResult) (summary, details string) {
	t.Helper()
	for _, r := range rows {
		if err := publish(dir, r); err != nil {
			t.Fatal(err)
		}
	}
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	return read(pageFile), read(rowsFile)
}

func TestRerunReplacesOnlyItsRow(t *testing.T) {
	dir := t.TempDir()
	prose := page{before: "# Title\n\nBefore.\n\n", after: "\n\nAfter.\n"}
	write(t, filepath.Join(dir, pageFile), prose.before+beginMarker+"stale"+endMarker+prose.after)
	summary, details := published(t, dir, sampleRow("default", "a", 5), sampleRow("small", "a", 6), sampleRow("default", "a", 7))
	stored, kept, err := loadDocs(dir)
	if err != nil || kept != prose {
		t.Fatalf("the prose became %q (error: %v)", kept, err)
	}
	if diff := cmp.Diff([]rowResult{sampleRow("default", "a", 7), sampleRow("small", "a", 6)}, stored.Rows, cmp.AllowUnexported(run{})); diff != "" {
		t.Error(diff)
	}
	if strings.Contains(summary, "stale") || !strings.Contains(summary, "#default) | 3 | 7.00 s, 1.75× fixed-8, 1.67× failsafe;") {
		t.Errorf("the summary lacks the new run:\n%s", summary)
	}
	if !strings.Contains(details, "| headway | 3 | 7.00 s (6.90 s to 9.00 s) |") {
		t.Errorf("the rows' page lacks the new run:\n%s", details)
	}
	for _, p := range plotsOf(stored.Rows) {
		var svg struct {
			Dots []struct{} `xml:"circle"`
		}
		// A legend and two rows.
		if err := xml.Unmarshal([]byte(p.svg()), &svg); err != nil || len(svg.Dots) != 3*len(allSeries()) {
			t.Errorf("%s has %d dots (error: %v)", p.file, len(svg.Dots), err)
		}
	}
}

func TestPagesNeverMixTwoLaws(t *testing.T) {
	dir := t.TempDir()
	summary, details := published(t, dir, sampleRow("default", "old", 5), sampleRow("removed", "new", 5), sampleRow("small", "new", 6))
	if stored, _, err := loadDocs(dir); err != nil || len(stored.Rows) != 1 {
		t.Errorf("%d rows are stored (error: %v), want one", len(stored.Rows), err)
	}
	if strings.Contains(summary, "#default") || strings.Contains(details, "## default") || !strings.Contains(details, "## small") {
		t.Errorf("want only the row of the new law:\n%s%s", summary, details)
	}
}

func TestFingerprintSeesCodeButNotCommentsOrTests(t *testing.T) {
	of := func(code, test string) string {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "law.go"), code)
		write(t, filepath.Join(dir, "law_test.go"), test)
		sum, err := fingerprint(dir)
		if err != nil {
			t.Fatal(err)
		}
		return sum
	}
	first := of("package law\nconst gain = 2\n", "")
	if of("package law\n\n// Why.\nconst gain = 2 // and how\n", "package law") != first {
		t.Error("a comment or a test changed the fingerprint")
	}
	if of("package law\nconst gain = 3\n", "") == first {
		t.Error("a new constant left the fingerprint as it was")
	}
}

func TestPageWithoutMarkersIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), pageFile)
	const prose = "# Title\n" + beginMarker + "\nProse that no marker ends.\n"
	write(t, path, prose)
	err := publish(filepath.Dir(path), sampleRow("default", "a", 5))
	if text, _ := os.ReadFile(path); err == nil || string(text) != prose {
		t.Errorf("got error %v and page %q, want a refusal", err, text)
	}
}
