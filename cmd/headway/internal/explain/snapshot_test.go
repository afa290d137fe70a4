package explain_test

import (
	"strings"
	"testing"

	"github.com/headway/headway/cmd/headway/internal/explain"
)

func TestSavedFiguresSurviveDamage(t *testing.T) {
	const rejected = `apiserver_flowcontrol_rejected_requests_total{priority_level="low",reason="time-out"} `
	for name, tc := range map[string]struct {
		text       string
		rejections int
		says       string
	}{
		"two readings in one file": {rejected + "5\n" + rejected + "1.2e+03\n", 1200, "1,200 of them in the level low"},
		"a cut line":               {rejected + "5\n" + rejected[:60], 5, "5 of them in the level low"},
		"other columns":            {"RejectedRequests, Colour, PriorityLevelName\n7, red, low\n", 7, "7 of them in the level low"},
		"a broken row":             {"PriorityLevelName, RejectedRequests\nhigh, many\nlow, 7\n", 7, "Not read: 1 row"},
		"markup in a name":         {"PriorityLevelName, RejectedRequests\n<script>\a, 7\n", 7, "level <script>\ufffd"},
		"a log after a dump": {
			"PriorityLevelName, RejectedRequests\nlow, 7\n" + klogLine(fail(0, "one, two: "+tooMany)), 7, "on 1 line",
		},
	} {
		r := diagnose(t, tc.text)
		text, _, _ := outputs(t, r)
		if r.Cause != explain.Server429 || r.Rejections != tc.rejections || !strings.Contains(strings.Join(strings.Fields(text), " "), tc.says) {
			t.Errorf("%s: got %d rejections, want %d and %q in:\n%s", name, r.Rejections, tc.rejections, tc.says, text)
		}
		checkAnyInput(t, tc.text)
	}
}
