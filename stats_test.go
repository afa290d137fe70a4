package headway_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headway/headway"
)

func answerAfter(d time.Duration) func(headway.Attempt) headway.Answer {
	return func(headway.Attempt) headway.Answer {
		time.Sleep(d)
		return headway.Answer{}
	}
}

func TestHistoryCoversSilenceAndForgets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := quietPacer(t, headway.Policy{Rules: []headway.Rule{{MaxInFlight: 1}}})
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() { _ = p.Do(t.Context(), aPatch, answerAfter(time.Minute)) })
		}
		time.Sleep(32 * time.Second)
		history := p.Stats().History
		if len(history) != 7 || history[0].Sent != 1 || time.Since(history[0].Start) != 32*time.Second {
			t.Fatalf("after 32 s: %+v", history)
		}
		for _, i := range history {
			if i.Waiting != 2 || i.InFlight != 1 || i.Limit == 0 {
				t.Errorf("while one hangs and two wait: %+v", i)
			}
		}
		wg.Wait()

		time.Sleep(time.Hour)
		s := p.Stats()
		if len(s.History) != 60 || time.Since(s.History[59].Start) >= 5*time.Second {
			t.Fatalf("after an hour: %+v", s.History)
		}
		for _, i := range s.History {
			if i.Sent+i.Waiting+i.InFlight > 0 {
				t.Errorf("while idle: %+v", i)
			}
		}
		if w := s.Waits[headway.Normal]; w.Count != 3 || w.Seconds != 180 || w.AtMost[time.Millisecond] != 1 || w.AtMost[time.Minute] != 2 {
			t.Errorf("waits of 0, 1 and 2 min gave %+v", w)
		}
	})
}

func TestLeaseLatencyCountsOnlyLeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := quietPacer(t, headway.Policy{})
		heartbeat := aLease
		heartbeat.Role = headway.Work
		_ = p.Do(t.Context(), heartbeat, answerAfter(time.Second))
		_ = p.Do(t.Context(), aLease, answerAfter(3*time.Second))
		s := p.Stats()
		if h := s.LeaseLatency; h.Count != 1 || h.AtMost[2*time.Second] != 0 || h.AtMost[5*time.Second] != 1 || s.History[0].SlowestLease != 3*time.Second {
			t.Errorf("a lease of 3 s gave %+v and %+v", h, s.History)
		}
	})
}

func TestCountingAllocatesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := quietPacer(t, headway.Policy{})
		send := answerAfter(6 * time.Second) // turns the history each time
		if n := testing.AllocsPerRun(200, func() { _ = p.Do(t.Context(), aLease, send) }); n > 1 {
			t.Errorf("a request makes %v allocations, want only the call", n)
		}
	})
}
