package proxy

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headway/headway"
)

func TestALongWaitIsReportedAfterThreeSecondsAndThenNowAndAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		begin := time.Now()
		var got []string
		n := notices{notify: func(line string) { got = append(got, fmt.Sprint(time.Since(begin), ": ", line)) }}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		// One request waits from the first second to the thirtieth.
		n.reportWaits(ctx, func() headway.Stats {
			waited := time.Since(begin) - time.Second
			if waited > 29*time.Second {
				return headway.Stats{}
			}
			op := headway.OperationStats{Name: "list pods", LongestWait: waited, Cause: headway.Cause{What: "a full server"}}
			return headway.Stats{Lanes: []headway.LaneStats{{Host: "prod", Waiting: 2, Operations: []headway.OperationStats{{Name: "get pods"}, op}}}}
		})
		want := []string{
			"4s: still holding back list pods for prod after 3s; the cause is a full server (2 requests waiting in all)",
			"19s: still holding back list pods for prod after 18s; the cause is a full server (2 requests waiting in all)",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}
