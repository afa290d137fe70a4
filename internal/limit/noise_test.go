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
