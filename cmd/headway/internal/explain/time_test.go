package explain_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain"
)

// startOf returns the start of the timeline as the JSON report has it.
func startOf(t *testing.T, r *explain.Report) string {
	t.Helper()
	_, text, _ := outputs(t, r)
	var report struct{ Timeline struct{ Start string } }
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		t.Fatal(err)
	}
	if _, err := time.Parse(time.RFC3339, report.Timeline.Start); err != nil {
		t.Error(err)
	}
	return report.Timeline.Start
}

func TestTimeIsLabelledWithItsOwnOffset(t *testing.T) {
	for written, want := range map[string]string{
		"2025-03-04T10:11:12Z":        "2025-03-04T10:11:12Z",
		"2025-03-04T10:11:12.5+02:00": "2025-03-04T10:11:12.5+02:00",
		"2025-03-04T10:11:12-0330":    "2025-03-04T10:11:12-03:30",
		"2025-03-04 10:11:12 +0900":   "2025-03-04T10:11:12+09:00",
		"1741083072":                  "2025-03-04T10:11:12Z",
		"2025/03/04 10:11:12":         "2025-03-04T10:11:12-00:00",
	} {
		if got := startOf(t, diagnose(t, written+" "+tooMany)); got != want {
			t.Errorf("%s: got %s, want %s", written, got, want)
		}
	}
}

func TestExportedDatesKeepTheirYear(t *testing.T) {
	const klog = "E0403 10:11:12.250000 1 x.go:1] "
	for _, tc := range []struct {
		cells        []string
		prefix, want string
		guessed      bool
	}{
		{[]string{"03/04/2025 10:11:12"}, "", "2025-03-04T10:11:12", true},
		{[]string{"03/04/2025 10:11:12"}, klog, "2025-04-03T10:11:12.25", false},
		{[]string{"4/3/2025 10:11"}, klog, "2025-04-03T10:11:12.25", false},
		{[]string{"03/04/2025"}, klog, "2025-04-03T10:11:12.25", false},
		{[]string{"12/04/2025 23:59:59", "13/04/2025 00:00:01"}, "", "2025-04-12T23:59:59", false},
		{[]string{"13/04/2025 00:00:01", "12/04/2025 23:59:59"}, "", "2025-04-12T23:59:59", false},
		{[]string{"04/12/2025 23:59:59", "04/13/2025 00:00:01"}, "", "2025-04-12T23:59:59", false},
		{[]string{"3/14/2025, 1:11:12.5 PM"}, "", "2025-03-14T13:11:12.5", false},
		{[]string{"03.04.2025 10:11:12"}, "", "2025-04-03T10:11:12", false},
		{[]string{"Apr 3, 2025 @ 10:11:12.250"}, "", "2025-04-03T10:11:12.25", false},
	} {
		log := "Time,Message\n"
		for _, cell := range tc.cells {
			log += fmt.Sprintf("%q,%q\n", cell, tc.prefix+tooMany)
		}
		r := diagnose(t, log)
		guessed := strings.Contains(strings.Join(r.Notes, " "), "month first")
		if got := startOf(t, r); got != tc.want+"-00:00" || guessed != tc.guessed {
			t.Errorf("%v: got %s, and a note: %t; want %s and %t", tc.cells, got, guessed, tc.want, tc.guessed)
		}
	}
}

func TestWholeSecondsKeepTheOrderOfTheirLines(t *testing.T) {
	coarse := func(e entry) string { return e.time().Format(time.RFC3339) + " " + e.msg + e.pairs(" %s=%s", nil) }
	lines := []string{
		coarse(say(-20, "Successfully acquired lease")), coarse(say(-10, "Successfully acquired lease")),
		klogLine(leaseFails(0.4, refused)), coarse(lost(0.5)[0]), coarse(say(0.6, "received SIGTERM")), klogLine(fail(0.7, canceled)),
	}
	forwards := strings.Join(lines, "\n")
	slices.Reverse(lines)
	for name, log := range map[string]string{"oldest first": forwards, "newest first": strings.Join(lines, "\n")} {
		if r := diagnose(t, log); r.Cause != explain.LeaseStarved || r.LeasesLost != 1 {
			t.Errorf("%s: got %s with %d leases lost, want lease-starved with 1", name, r.Cause, r.LeasesLost)
		}
	}
}
