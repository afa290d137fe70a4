package explain_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/headway/headway/cmd/headway/internal/explain"
	"github.com/headway/headway/cmd/headway/internal/explain/logs"
)

// incident is an hour of audit events, in which a steady client sends the most.
// For 20 s in the middle, others send 1,000 lists, and a victim gets this status.
func incident(flooder func(i int) string, status int) []string {
	var events []string
	add := func(second float64, user, verb, uri string, code int) {
		events = append(events, strings.TrimSpace(audited(second, "ResponseComplete", user, verb, uri, fmt.Sprintf(`"code":%d`, code))))
	}
	for second := range 3600 {
		add(float64(second), "steady", "patch", "/api/v1/nodes/a", 200)
		if second >= 1800 && second < 1820 {
			for i := range 50 {
				add(float64(second), flooder((second-1800)*50+i), "list", "/api/v1/pods", 200)
			}
			add(float64(second), "victim", "create", "/api/v1/namespaces/a/pods", status)
		}
	}
	return events
}

func alone(int) string { return "flooder" }

func TestSendersAreRankedInTheTimeOfTheTrouble(t *testing.T) {
	events := incident(alone, 429)
	// One 429 at another time doesn't move the ranking.
	events = append(events, strings.TrimSpace(audited(60, "ResponseComplete", "other", "get", "/api/v1/nodes/a", `"code":429`)))
	inOrder := strings.Join(events, "\n")
	rand.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	for name, log := range map[string]string{"in order": inOrder, "shuffled": strings.Join(events, "\n")} {
		r := diagnose(t, log)
		a, first := r.Audit, r.Audit.Senders[0]
		if first.User != "flooder" || first.Requests != 1000 || first.UsualPerSecond != 0 || a.Trouble.Seconds > 60 || a.RejectedClients[0].User != "victim" {
			t.Errorf("%s: got %+v", name, a)
		}
		if !strings.Contains(r.Verdict.Explanation, "most load came from flooder") {
			t.Errorf("%s: %s", name, r.Verdict.Explanation)
		}
		drawn, busiest := 0, 0
		for _, step := range r.Timeline.Load {
			drawn, busiest = drawn+step.Requests, busiest+step.Busiest
		}
		if drawn != a.Requests || busiest != 1000 || len(r.Timeline.Load) > 121 {
			t.Errorf("%s: the timeline has %d requests of %d in %d steps, and %d of the flooder's 1000", name, drawn, a.Requests, len(r.Timeline.Load), busiest)
		}
	}
}

func TestFleetIsRankedAsOne(t *testing.T) {
	letters := func(i int) string { return string([]byte{'a' + byte(i%10), 'a' + byte(i/10%5)}) }
	for _, tc := range []struct {
		flooder           func(i int) string
		want              string
		members, requests int
	}{
		{func(i int) string { return "system:serviceaccount:ci:" + letters(i) }, "system:serviceaccount:ci:*", 50, 1000},
		{func(i int) string { return "system:serviceaccount:" + letters(i) + ":agent" }, "system:serviceaccount:*:agent", 50, 1000},
		{func(i int) string { return fmt.Sprint("runner-", i) }, "runner-*", 1000, 1000},
		{func(i int) string { return fmt.Sprint("system:node:n", i%100) }, "system:node:*", 100, 1000},
		// One member that sends most of it is named.
		{func(i int) string { return fmt.Sprint("runner-", max(i-900, 0)) }, "runner-0", 0, 901},
	} {
		first := diagnose(t, strings.Join(incident(tc.flooder, 429), "\n")).Audit.Senders[0]
		if first.User != tc.want || first.Members != tc.members || first.Requests != tc.requests || first.Mostly != "LIST pods" {
			t.Errorf("got %+v, want %s with %d members and %d requests", first, tc.want, tc.members, tc.requests)
		}
	}
}

func TestFleetOutgrowsTheRankingOfClients(t *testing.T) {
	var log strings.Builder
	for i := range 4000 {
		log.WriteString(audited(0, "ResponseComplete", fmt.Sprint("system:node:n", i), "list", "/api/v1/pods", `"code":429`))
	}
	if first := diagnose(t, log.String()).Audit.Senders[0]; first.Members != 4000 || first.Rejected != 4000 {
		t.Errorf("got %+v, want 4,000 nodes with a rejection each", first)
	}
}

func TestTimeoutsAreCounted(t *testing.T) {
	log := strings.Join(incident(alone, 504), "\n") + "\n"
	r := diagnose(t, log)
	drawn := 0
	for _, p := range r.Timeline.Points {
		drawn += p.Timeouts
	}
	if r.Verdict.Impact != explain.Failure || !r.Verdict.Thin || r.Audit.TimedOut != 20 || drawn != 20 || r.Rejections != 0 || r.Audit.Senders[0].User != "flooder" {
		t.Errorf("got %+v from %+v, with %d drawn", r.Verdict, r.Audit, drawn)
	}
	r = diagnose(t, log+audited(1810, "ResponseComplete", "victim", "get", "/api/v1/nodes/a", `"code":429`))
	if !strings.Contains(r.Verdict.Explanation, "20 more timed out with 504") || len(r.Lesser) > 0 {
		t.Errorf("with a 429: got %s and %+v", r.Verdict.Explanation, r.Lesser)
	}
	stale := audited(0, "ResponseComplete", "u", "list", "/api/v1/pods", `"message":"Timeout: Too large resource version: 9, current: 7","code":504`)
	if r = diagnose(t, stale); r.Cause != explain.None || r.Audit.TimedOut != 0 {
		t.Errorf("a version that the cache lacks: got %s from %+v", r.Cause, r.Audit)
	}
}

func TestJSONOnOneLongLineIsRead(t *testing.T) {
	events := incident(alone, 429)
	all := strings.Join(events, ",")
	if len(all) <= logs.MaxLine {
		t.Fatalf("%d bytes fit in a line", len(all))
	}
	wrapped := make([]string, len(events))
	for i, e := range events {
		wrapped[i] = `{"logStreamName":"audit","message":` + quoted(e) + "}"
	}
	for name, log := range map[string]string{
		"an array":           "[" + all + "]",
		"Python's spaces":    "[" + strings.NewReplacer(`":`, `": `, `,"`, `, "`, "},{", "}, {").Replace(all) + "]\r\n",
		"an EventList":       `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","metadata":{},"items":[` + all + "]}\n",
		"an export":          `{"events":[` + strings.Join(wrapped, ",") + `],"searchedLogStreams":[]}`,
		"no separators":      strings.Join(events, ""),
		"an event on a line": "[" + strings.Join(events, ",\n") + "]\n",
		"gzip":               gzipped("[" + all + "]"),
	} {
		r := diagnose(t, log)
		if r.Cause != explain.Server429 || r.Audit.Requests != len(events) || r.Audit.Rejected != 20 || r.Audit.Senders[0].User != "flooder" || r.Input.Incomplete {
			t.Errorf("%s: got %s from %+v and %+v", name, r.Cause, r.Input, r.Audit)
		}
	}
}

func TestCutInputNeverGetsACleanVerdict(t *testing.T) {
	events := incident(alone, 200)
	array, few := "["+strings.Join(events, ",")+"]", strings.Join(events[:3], "\n")+"\n"
	harmless := klogLine(waitV22(0, 90*ms, "GET", podURL)) + "\n"
	zipped := gzipped(few)
	for name, log := range map[string]string{
		"a long line":                  harmless + strings.Repeat("x ", logs.MaxLine) + tooMany + "\n",
		"a gzip":                       zipped[:len(zipped)-4],
		"an array":                     array[:len(array)-100],
		"an array, between two events": "[" + events[0] + ",",
		"a short array":                array[:1000] + "\n",
		"a damaged array":              strings.Replace(array, "},{", "},!{", 1),
		"the last event":               few + events[3][:100],
		"events cut at a width":        mapLines(few, func(line string) string { return line[:200] }),
		"a JSON log":                   `{"level":"info","msg":"starting"}` + "\n" + `{"level":"error","msg":"call fai`,
	} {
		if r := diagnose(t, log); r.Cause != explain.Incomplete || !r.Input.Incomplete || len(r.Notes) == 0 {
			t.Errorf("%s: got %s from %+v", name, r.Cause, r.Input)
		}
	}
	if r := diagnose(t, array); r.Cause != explain.None {
		t.Errorf("the whole array: got %s from %+v", r.Cause, r.Input)
	}
}
