package limit

import (
	"testing"
	"time"
)

func TestARateOfNoiseEndsWithItsRejections(t *testing.T) {
	n := noise{rate: 0.1}
	for served := range 500 {
		if served == 50 && n.rate != 0.1 {
			t.Errorf("50 requests, which chance can serve in a row, left a rate of %v", n.rate)
		}
		n.excuse(false, episode{})
	}
	if n.rate != 0 {
		t.Errorf("500 requests in a row were served, and the rate is %v", n.rate)
	}
}

func TestABatchOfRejectionsIsARunUnlessItOvertakesTheAnswers(t *testing.T) {
	for latency, want := range map[time.Duration]float64{time.Millisecond: 0, 20 * time.Millisecond: 3} {
		c, sent := capacity{quickest: 20 * time.Millisecond}, time.Unix(1e9, 0)
		for range 4 {
			c.rejected(answer{sent: sent, at: sent.Add(latency), inFlight: 100})
		}
		if got := c.episode.repeats; got != want {
			t.Errorf("four rejections that took %v had %v repeats, want %v", latency, got, want)
		}
	}
}

// Under a flaky gateway the cuts follow each other closely, so most rejections are of
// requests from before the last one.
func TestRejectionsFromBeforeACutDoNotMakeChanceARun(t *testing.T) {
	sent := time.Unix(1e9, 0)
	c := capacity{state: Holding, seats: 90, accepted: 100, cutAt: sent.Add(time.Millisecond), rejectedAt: sent}
	late := answer{sent: sent, at: sent.Add(50 * time.Millisecond), inFlight: 90}
	for i := range 20 {
		c.served(late)
		c.rejected(late)
		if i%5 == 0 {
			c.rejected(late)
		}
	}
	if c.episode.inRuns() {
		t.Errorf("%v repeats in 24 rejections are taken for runs", c.episode.repeats)
	}
}
