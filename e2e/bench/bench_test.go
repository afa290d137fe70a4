package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func timed(name string, template run, seconds ...float64) peerResult {
	p := peerResult{Name: name, Calls: 3000}
	for _, s := range seconds {
		template.Seconds = s
		p.Runs = append(p.Runs, template)
	}
	return p
}

func sampleRow(name string, headwaySeconds float64) rowResult {
	stock := timed(qps20Peer, run{LeaseP99: 0.01}, 1)
	stock.Calls, stock.QPS = 50, 20
	return rowResult{Name: name, Calls: 3000, Clients: 1, Peers: []peerResult{
		timed(headwayPeer, run{Requests: 1000, Rejected: 7, LeaseP99: 0.1}, headwaySeconds-0.1, headwaySeconds, 9),
		timed("fixed-8", run{LeaseP99: 0.01}, 4, 4, 4),
		timed("fixed-256", run{Failed: 1, LeaseP99: 1}, 1, 1, 1),
		timed(failsafePeer, run{LeaseP99: 0.1}, 4, 4.2, 4.45),
		timed(vegasPeer, run{LeaseP99: 0.1}, 4, 4.2, 4.3),
		timed(floodPeer, run{LeaseP99: 3}, 20, 20, 20),
		stock,
	}}
}

func TestTargetsAreJudged(t *testing.T) {
	want := targetList{
		{"time against the best fixed concurrency, fixed-8", "1.125×", "at most 1.1×", missed},
		{"time against the best fixed concurrency, fixed-8", "1.125×", "at most 1.15×", met},
		{"time against failsafe", "1.071×", "no slower, beyond the spread", met},
		{"time against gcl", "1.071×", "no slower, beyond the spread", missed},
		{"speed against qps-20, projected", "33.0×", "at least 20×", met},
		{"429s", "0.70%", "under 0.5%", missed},
		{"429s", "0.70%", "under 1%", met},
		{"leases lost, requests failed", "0, 0", "none", met},
		{"lease p99 against no limiter", "1/30.0", "at most 1/50", missed},
		{"lease p99 against no limiter", "1/30.0", "at most 1/20", met},
	}
	if diff := cmp.Diff(want, sampleRow(defaultRow, 4.5).targets(), cmp.AllowUnexported(target{})); diff != "" {
		t.Error(diff)
	}
}

func TestFinalIsBetweenHeadwayAndTheFastestFixedPeersThatFailedNothing(t *testing.T) {
	row := sampleRow(defaultRow, 5)
	row.Peers = append(row.Peers, timed("fixed-16", run{}, 6, 6, 6), timed("fixed-32", run{}, 3, 3, 9))
	if diff := cmp.Diff([]string{headwayPeer, "fixed-32", "fixed-8"}, row.finalists()); diff != "" {
		t.Error(diff)
	}
}

func TestRunsOfTheFinalDoNotCountAgainstAdaptivePeers(t *testing.T) {
	row := rowResult{Peers: []peerResult{timed(headwayPeer, run{}, 5, 5, 5, 1, 1, 1, 1), timed(vegasPeer, run{}, 4, 4, 4)}}
	want := target{"time against gcl", "1.250×", "no slower, beyond the spread", missed}
	if got := row.targets()[0]; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestJain(t *testing.T) {
	for want, shares := range map[float64][]int{1: {5, 5, 5, 5}, 0.25: {9, 0, 0, 0}, 0.8: {1, 3}, 0: {0, 0}} {
		if got := jain(shares); got != want {
			t.Errorf("jain(%v) = %v, want %v", shares, got, want)
		}
	}
}

func TestRerunReplacesOnlyItsRow(t *testing.T) {
	dir := t.TempDir()
	prose := page{before: "# Title\n\nBefore.\n\n", after: "\n\nAfter.\n"}
	if err := os.WriteFile(filepath.Join(dir, pageFile), []byte(prose.before+beginMarker+"stale"+endMarker+prose.after), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, r := range []rowResult{sampleRow(defaultRow, 5), sampleRow(smallRow, 6), sampleRow(defaultRow, 7)} {
		if err := publish(dir, r); err != nil {
			t.Fatal(err)
		}
	}
	results, kept, err := loadDocs(dir)
	if err != nil || kept != prose {
		t.Fatalf("the prose became %q (error: %v)", kept, err)
	}
	if diff := cmp.Diff([]rowResult{sampleRow(defaultRow, 7), sampleRow(smallRow, 6)}, results, cmp.AllowUnexported(run{})); diff != "" {
		t.Error(diff)
	}
	text, err := os.ReadFile(filepath.Join(dir, pageFile))
	if err != nil || strings.Contains(string(text), "stale") || !strings.Contains(string(text), "| headway | 3 | 7.00 s (6.90 s to 9.00 s) |") {
		t.Errorf("the page lacks the new run (error: %v):\n%s", err, text)
	}
	for _, p := range plotsOf(results) {
		var svg struct {
			Dots []struct{} `xml:"circle"`
		}
		// A legend and two rows.
		if err := xml.Unmarshal([]byte(p.svg()), &svg); err != nil || len(svg.Dots) != 3*len(allSeries()) {
			t.Errorf("%s has %d dots (error: %v)", p.file, len(svg.Dots), err)
		}
	}
}

func TestPageWithoutMarkersIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), pageFile)
	const prose = "# Title\n" + beginMarker + "\nProse that no marker ends.\n"
	if err := os.WriteFile(path, []byte(prose), 0o600); err != nil {
		t.Fatal(err)
	}
	err := publish(filepath.Dir(path), sampleRow(defaultRow, 5))
	if text, _ := os.ReadFile(path); err == nil || string(text) != prose {
		t.Errorf("got error %v and page %q, want a refusal", err, text)
	}
}

func TestGetRowIsTabulated(t *testing.T) {
	page := markdown([]rowResult{{Name: overheadRow, Gets: []getRun{
		{BareSeconds: 0.001, WrappedSeconds: 0.00104, BareAllocations: 150, WrappedAllocations: 156},
	}}}, nil)
	for _, want := range []string{
		"| wrapped | 1040 µs (1040 µs to 1040 µs) | 156 (156 to 156) |",
		"| 1.040× | at most 1.03× | **missed** |",
		"| more allocations | 6 | at most 6 | met |",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q:\n%s", want, page)
		}
	}
}
