package flowcontrol

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// captured returns an answer of kube-apiserver 1.34.3, in which "user" floods
// the level "tenants" with creates and "other" waits to read a Lease.
func captured(tb testing.TB, name string) string {
	tb.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

// aligned lays rows out as the apiserver does.
func aligned(rows ...[]string) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 8, 0, 1, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(row, ",\t"))
	}
	w.Flush()
	return b.String()
}

func mustParse(t *testing.T, text string) *Dump {
	t.Helper()
	d, err := ParseDump(text)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestRealDumpsAgreeWithEachOther(t *testing.T) {
	requests, levels := mustParse(t, captured(t, "dump_requests.txt")), mustParse(t, captured(t, "dump_priority_levels.txt"))
	if requests.Kind != RequestsDump || levels.Kind != LevelsDump || requests.Skipped+levels.Skipped != 0 {
		t.Fatalf("kinds %v and %v, with %d and %d rows skipped", requests.Kind, levels.Kind, requests.Skipped, levels.Skipped)
	}
	var waiting, executing int
	var leases []string
	for _, r := range requests.Requests {
		switch {
		case r.Level != "tenants":
		case r.Waiting:
			waiting++
		default:
			executing++
		}
		if r.IsLease() {
			leases = append(leases, r.User+" "+r.Namespace+"/"+r.Name)
		}
	}
	if diff := cmp.Diff([]string{"other default/shop"}, leases); diff != "" {
		t.Errorf("leases (-want +got):\n%s", diff)
	}
	for _, l := range levels.Levels {
		if l.Name == "tenants" && l.Waiting == waiting && l.Executing == executing && waiting > 0 && executing > 0 {
			return
		}
	}
	t.Errorf("%d wait and %d execute, but the levels are %+v", waiting, executing, levels.Levels)
}

func TestDumpIsReadByItsHeader(t *testing.T) {
	arrived := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for name, tc := range map[string]struct {
		text    string
		want    []Request
		skipped int
	}{
		"unknown and reordered columns": {
			text: "UserName, Colour, PriorityLevelName, StartTime, FinalSeats\nann, red, low, 2026-01-02T03:04:05Z, 3\n",
			want: []Request{{User: "ann", Level: "low", Started: arrived, Seats: 3}},
		},
		"an old server, with closing commas and no start time": {
			text: "PriorityLevelName, FlowSchemaName, QueueIndex, RequestIndexInQueue, FlowDistingsher, ArriveTime,\n" +
				"exempt, <none>, <none>, <none>, <none>, <none>,\n" +
				"system, system-nodes, 12, 0, system:node:a, 2026-01-02T03:04:05Z,\n",
			want: []Request{{Level: "system", Schema: "system-nodes", Flow: "system:node:a", Waiting: true, Seats: 1, Arrived: arrived}},
		},
		"saved on Windows, with the spelling corrected": {
			text: "\ufeffPriorityLevelName, FlowSchemaName, RequestIndexInQueue, FlowDistinguisher\r\n\r\nlow, all, -1, ann\r\n",
			want: []Request{{Level: "low", Schema: "all", Flow: "ann", Seats: 1}},
		},
		"broken rows": {
			text:    "PriorityLevelName, UserName, InitialSeats\nlow, ann, many\nlow, ann\nlow, a, b, 1\nlow, bob, 2",
			want:    []Request{{Level: "low", User: "bob", Waiting: true, Seats: 2}},
			skipped: 3,
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := mustParse(t, tc.text)
			if diff := cmp.Diff(tc.want, d.Requests); diff != "" || d.Skipped != tc.skipped {
				t.Errorf("skipped %d, want %d; rows (-want +got):\n%s", d.Skipped, tc.skipped, diff)
			}
		})
	}
}

func TestNamesMayHoldCommasAndSpaces(t *testing.T) {
	name := rapid.StringMatching(`([a-zé名,=]([a-zé名,= ]{0,20}[a-zé名,=])?)?`)
	rapid.Check(t, func(t *rapid.T) {
		rows := [][]string{{"PriorityLevelName", "UserName", "Name", "SubResource"}}
		var want []Request
		for range 3 {
			r := Request{Level: "low", User: name.Draw(t, "user"), Name: name.Draw(t, "name"), Waiting: true, Seats: 1}
			rows, want = append(rows, []string{r.Level, r.User, r.Name, ""}), append(want, r)
		}
		d, err := ParseDump(aligned(rows...))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, d.Requests); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestOtherTextIsNoDump(t *testing.T) {
	for _, text := range []string{"", "<html>Sign in</html>", "PriorityLevelName", "level=info msg=PriorityLevelName, UserName"} {
		if _, err := ParseDump(text); err == nil {
			t.Errorf("%q was read as a dump", text)
		}
	}
}

func FuzzParseDump(f *testing.F) {
	f.Add(captured(f, "dump_requests.txt"))
	f.Add(captured(f, "dump_priority_levels.txt"))
	f.Add(aligned([]string{"PriorityLevelName", "UserName", "Verb"}, []string{"low", "CN=é, O=b", "get"}))
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDump(text)
		if err != nil {
			return
		}
		if rows := len(d.Requests) + len(d.Levels) + d.Skipped; rows > strings.Count(text, "\n") {
			t.Errorf("%d rows, from fewer lines", rows)
		}
		for _, r := range d.Requests {
			if r.Seats < 1 || r.Waiting && !r.Started.IsZero() {
				t.Errorf("impossible request: %+v", r)
			}
		}
	})
}
