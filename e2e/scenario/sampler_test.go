package scenario

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestStallHidesNoSamples(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recovers := time.Now().Add(10 * time.Second)
		sampler := sample(t.Context(), func(context.Context, int) error {
			time.Sleep(time.Until(recovers))
			return nil
		})
		time.Sleep(5*time.Second - time.Millisecond)
		samples := sampler.Stop()
		if got := len(samples.Latencies); got != 100 {
			t.Errorf("got %d samples in 5 s, want 100", got)
		}
		if got, want := samples.Quantile(0.99), 10*time.Second-samplePeriod; got != want {
			t.Errorf("p99 = %v, want %v", got, want)
		}
	})
}
