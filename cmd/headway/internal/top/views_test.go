package top

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"reflect"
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

func views(t *testing.T, r *Report) map[string]string {
	write := func(view func(io.Writer, *Report) error) string {
		var b strings.Builder
		if err := view(&b, r); err != nil {
			t.Fatal(err)
		}
		return b.String()
	}
	return map[string]string{"text": text(t, r), "json": write(JSON), "html": write(HTML), "live": strings.Join(frame(r, Style{Width: 200}, 24), "\n")}
}

func TestNamesStayTextInEveryView(t *testing.T) {
	r := sample(t, awkwardServer)
	views := views(t, r)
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

func TestEveryJSONFieldIsDocumented(t *testing.T) {
	doc, err := os.ReadFile("../../../../docs/top.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(doc), "\n## JSON\n")
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		if typ.Kind() == reflect.Slice {
			typ = typ.Elem()
		}
		if typ.Kind() != reflect.Struct {
			return
		}
		for _, field := range reflect.VisibleFields(typ) {
			if !field.IsExported() {
				continue
			}
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !strings.Contains(section, "`"+name+"`") {
				t.Errorf("docs/top.md lacks %q, of %s", name, typ.Name())
			}
			check(field.Type)
		}
	}
	check(reflect.TypeFor[Report]())
}
