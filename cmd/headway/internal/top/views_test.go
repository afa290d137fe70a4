package top

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"
)

const awkwardName = "<script>alert(1)</script>\x1b[2J\u009b\u202e'$(id), 名"

func isPrintable(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) })
}

func awkwardServer() *fakeServer {
	s := floodedServer()
	s.requests[0].user, s.requests[0].resource, s.requests[1].user = awkwardName, awkwardName, "x"+awkwardName
	return s
}

func crowdedServer() *fakeServer {
	s := floodedServer()
	for i := range 30 {
		s.requests = append(s.requests, fakeRequests{fmt.Sprint(strings.Repeat("名前", i), leader, i), "update", "leases", 0, 1, time.Second})
	}
	return s
}

func TestNamesStayTextInEveryView(t *testing.T) {
	r := sample(t, awkwardServer)
	write := func(view func(io.Writer, *Report) error) string {
		var b strings.Builder
		if err := view(&b, r); err != nil {
			t.Fatal(err)
		}
		return b.String()
	}
	views := map[string]string{"text": text(t, r), "json": write(JSON), "html": write(HTML), "live": strings.Join(frame(r, Style{Width: 200}, 24), "\n")}
	for name, view := range views {
		if !isPrintable(view) || !strings.Contains(view, "alert(1)") {
			t.Errorf("the %s view is:\n%q", name, view)
		}
	}
	if strings.Contains(views["html"], "<script") {
		t.Error("the page has a script")
	}
	wantText(t, r, `--client '<script>`, `'\''$(id), 名' > fence.yaml`)
	var back Report
	if err := json.Unmarshal([]byte(views["json"]), &back); err != nil || back.Clients[0].User != awkwardName {
		t.Errorf("the JSON lost the name: %v\n%s", err, views["json"])
	}
}

func TestFrameFitsAnyScreen(t *testing.T) {
	reports := []*Report{sample(t, idleServer), sample(t, awkwardServer), sample(t, crowdedServer)}
	rapid.Check(t, func(t *rapid.T) {
		r := reports[rapid.IntRange(0, len(reports)-1).Draw(t, "report")]
		width, height := rapid.IntRange(1, 200).Draw(t, "width"), rapid.IntRange(1, 70).Draw(t, "height")
		lines := frame(r, Style{Width: width}, height)
		if len(lines) != height {
			t.Errorf("%d lines", len(lines))
		}
		for _, line := range lines {
			if cells(line) > width {
				t.Errorf("%q is too wide", line)
			}
		}
	})
}

func TestCrowdedFrameKeepsEveryPart(t *testing.T) {
	screen := strings.Join(frame(sample(t, crowdedServer), Style{Width: 80}, 24), "\n")
	for _, want := range []string{"level-full", "██████████", "4/4", "shop:importer", "list pods", "LEASE AT RISK", "shop/one", "a sample"} {
		if !strings.Contains(screen, want) {
			t.Errorf("the screen lacks %q:\n%s", want, screen)
		}
	}
}
