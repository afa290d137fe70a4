package awssdk_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/headway/headway/awssdk/internal/ec2sim"
)

var figures = flag.Bool("figures", false, "run every setting, and the stock clients to the end")

const (
	calls   = 5000
	workers = 200
)

// A load is bulk work on one action.
type load struct {
	action    string
	call      func(context.Context, *ec2.Client) error
	scale     float64
	neighbour bool
}

type result struct {
	failed, throttled int
	took              time.Duration
	used              float64 // of what the bucket granted, less the neighbour's take
	neighbour         float64 // its part of what the bucket granted
}

func (r result) String() string {
	return fmt.Sprintf("%d failed, %d throttled, %v, %.1f%% used, neighbour got %.0f%%",
		r.failed, r.throttled, r.took.Round(time.Second), 100*r.used, 100*r.neighbour)
}

// run makes the calls. It stops early once the throttled answers exceed enough.
func (l load) run(t *testing.T, edit func(aws.Config) aws.Config, enough int) (r result) {
	synctest.Test(t, func(t *testing.T) {
		sim, bucket := ec2sim.New(l.scale, latency), ec2sim.Published(l.action)
		c, start := ec2.NewFromConfig(edit(configFor(sim))), time.Now()

		var others, group sync.WaitGroup
		ctx, stop := context.WithCancel(t.Context())
		taken := 0
		if l.neighbour {
			others.Go(func() { taken = take(ctx, sim, l.action, bucket.PerSecond*l.scale/2) })
		}
		var next, failed atomic.Int64
		for range workers {
			group.Go(func() {
				for next.Add(1) <= calls && sim.Counts().Throttled <= enough {
					if l.call(t.Context(), c) != nil {
						failed.Add(1)
					}
				}
			})
		}
		group.Wait()
		r = result{failed: int(failed.Load()), throttled: sim.Counts().Throttled, took: time.Since(start)}
		stop()
		others.Wait()
		granted := l.scale * (float64(bucket.Size) + bucket.PerSecond*r.took.Seconds())
		r.used, r.neighbour = float64(sim.Counts().Served)/(granted-float64(taken)), float64(taken)/granted
	})
	return r
}

// take is a neighbour that asks for perSecond, at random times.
func take(ctx context.Context, sim *ec2sim.Cloud, action string, perSecond float64) (taken int) {
	chance := rand.New(rand.NewPCG(1, 2))
	for {
		select {
		case <-ctx.Done():
			return taken
		case <-time.After(time.Duration((0.5 + chance.Float64()) / perSecond * float64(time.Second))):
			if sim.Spend(accessKey, region, action) {
				taken++
			}
		}
	}
}

// adaptive turns on the SDK's adaptive mode.
func adaptive(cfg aws.Config) aws.Config {
	cfg.Retryer = func() aws.Retryer { return tickingRetryer{retry.NewAdaptiveMode()} }
	return cfg
}

// A tickingRetryer adds a moment to each of adaptive mode's sleeps. One that
// rounds to zero would otherwise repeat for ever, since virtual time stands still.
type tickingRetryer struct{ aws.RetryerV2 }

func (r tickingRetryer) GetAttemptToken(ctx context.Context) (func(error) error, error) {
	return r.RetryerV2.GetAttemptToken(tickingContext{ctx})
}

type tickingContext struct{ context.Context }

func (c tickingContext) Done() <-chan struct{} {
	time.Sleep(time.Millisecond)
	return c.Context.Done()
}

func TestBulkWorkUsesTheQuotaAndIsRarelyThrottled(t *testing.T) {
	loads := []load{
		{"DescribeInstances", describe, 1, false}, {"DescribeInstances", describe, 0.3, false},
		{"DescribeInstances", describe, 3, false}, {"DescribeInstances", describe, 1, true},
	}
	if *figures {
		loads = append(loads, load{"CreateVolume", createVolume, 1, false})
	}
	for _, l := range loads {
		t.Run(fmt.Sprintf("%s/%gx/neighbour=%t", l.action, l.scale, l.neighbour), func(t *testing.T) {
			t.Parallel()
			paced := l.run(t, func(cfg aws.Config) aws.Config { return wrap(t, cfg) }, calls)
			t.Logf("Headway:  %v", paced)
			enough := 10 * paced.throttled
			if *figures {
				enough = 100 * calls
			}
			stock := l.run(t, func(cfg aws.Config) aws.Config { return cfg }, enough)
			if *figures {
				t.Logf("default:  %v", stock)
				t.Logf("adaptive: %v", l.run(t, adaptive, enough))
			}
			if paced.failed > 0 || paced.used < 0.9 {
				t.Error("want no failure, and at least 90% of the quota used")
			}
			if stock.failed == 0 || 10*paced.throttled > stock.throttled {
				t.Errorf("want the default to fail, with ten times the throttled answers; it had %v", stock)
			}
		})
	}
}
