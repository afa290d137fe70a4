package headway_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"

	"github.com/headway/headway"
)

// slowQuota gives a token a second, and learns of pauses only while it waits.
type slowQuota struct {
	stored map[headway.PauseKey]time.Time
	mu     sync.Mutex
	read   bool
	spent  int
}

func (q *slowQuota) Wait(context.Context) error {
	time.Sleep(time.Second)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.read = true
	return nil
}

func (q *slowQuota) Spend()                                      { q.spent++ }
func (q *slowQuota) Pause(key headway.PauseKey, until time.Time) { q.stored[key] = until }

func (q *slowQuota) PausedUntil(key headway.PauseKey) time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.read {
		return time.Time{}
	}
	return q.stored[key]
}

func TestSharedPauseHoldsOnlyItsOperationAndNoCriticalCall(t *testing.T) {
	for _, tc := range []struct {
		name  string
		req   headway.Request
		took  time.Duration
		spent int
	}{
		{"same operation", headway.Request{Host: "a", Verb: "list"}, 30 * time.Second, 0},
		{"other operation", headway.Request{Host: "a", Verb: "get"}, time.Second, 0},
		{"other host", headway.Request{Host: "b", Verb: "list"}, time.Second, 0},
		{"critical", headway.Request{Host: "a", Verb: "list", Class: headway.Critical}, 0, 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stored := map[headway.PauseKey]time.Time{}
				process := func(req headway.Request, pause time.Duration) *slowQuota {
					q := &slowQuota{stored: stored}
					pacer, err := headway.New(headway.Policy{}, headway.WithSharedQuota(q), headway.WithLogger(logr.Discard()))
					if err == nil {
						err = pacer.Do(t.Context(), req, func(headway.Attempt) headway.Answer {
							return headway.Answer{Quotas: []headway.Quota{{Name: "q", Until: time.Now().Add(pause)}}}
						})
					}
					if err != nil {
						t.Fatal(err)
					}
					return q
				}
				process(headway.Request{Host: "a", Verb: "list"}, 30*time.Second)
				start := time.Now()
				if q := process(tc.req, 0); time.Since(start) != tc.took || q.spent != tc.spent {
					t.Errorf("took %v and spent %d, want %v and %d", time.Since(start), q.spent, tc.took, tc.spent)
				}
			})
		})
	}
}
