package awsclients

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/time/rate"
)

func throttle(w http.ResponseWriter) {
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprint(w, "<ErrorResponse><Error><Code>Throttling</Code><Message>Rate exceeded</Message></Error></ErrorResponse>")
}

func listRecords(t *testing.T, c *route53.Client) error {
	_, err := c.ListResourceRecordSets(t.Context(), &route53.ListResourceRecordSetsInput{HostedZoneId: aws.String("Z1")})
	return err
}

type outcome struct {
	Failed int64
	Took   time.Duration
}

// The client has the retries of Terraform's AWS provider.
func TestANeighbourThatNeverBacksOffDoesNotStarveUs(t *testing.T) {
	const runs = 11
	for _, neighbour := range []float64{0.5, 1, 2} {
		var stockTimes, wrappedTimes []time.Duration
		var moreFailed int64
		for seed := range uint64(runs) {
			stock, wrapped := both(t, func(t *testing.T, config func(server) aws.Config) outcome {
				account, chance := rate.NewLimiter(5, 5), rand.New(rand.NewPCG(seed, 0))
				go func() {
					for t.Context().Err() == nil {
						account.Allow()
						select {
						case <-time.After(time.Duration(chance.ExpFloat64() / (5 * neighbour) * float64(time.Second))):
						case <-t.Context().Done():
						}
					}
				}()
				cfg := config(func(w http.ResponseWriter, _ *http.Request) {
					if time.Sleep(rand.N(200 * time.Millisecond)); !account.Allow() {
						throttle(w)
					}
				})
				cfg.Retryer = func() aws.Retryer {
					return retry.NewStandard(func(o *retry.StandardOptions) { o.MaxAttempts, o.RateLimiter = 25, ratelimit.None })
				}
				c, start := route53.NewFromConfig(cfg), time.Now()
				return outcome{share(10, 200, func(int) error { return listRecords(t, c) }), time.Since(start)}
			})
			stockTimes, wrappedTimes = append(stockTimes, stock.Took), append(wrappedTimes, wrapped.Took)
			moreFailed += wrapped.Failed - stock.Failed
		}
		slices.Sort(stockTimes)
		slices.Sort(wrappedTimes)
		stock, wrapped := stockTimes[runs/2], wrappedTimes[runs/2]
		if t.Logf("beside %v of the quota, the medians are %v stock and %v wrapped", neighbour, stock, wrapped); wrapped > stock*11/10 || moreFailed > 0 {
			t.Errorf("want at most 1.1 times the stock time, and no more failures (%d more)", moreFailed)
		}
	}
}

// The buckets are those of "Throttling for Amazon Route 53 API requests" in its developer guide.
func TestOneActionsBucketSlowsNoOther(t *testing.T) {
	for name, tc := range map[string]struct {
		workers int
		rest    time.Duration
	}{
		"the account has room": {1, 150 * time.Millisecond},
		"the account runs dry": {10, 0},
	} {
		stock, wrapped := both(t, func(t *testing.T, config func(server) aws.Config) outcome {
			account, creates := rate.NewLimiter(10, 50), rate.NewLimiter(0.5, 50)
			c := route53.NewFromConfig(config(func(w http.ResponseWriter, r *http.Request) {
				if strings.HasSuffix(r.URL.Path, "/healthcheck") && !creates.Allow() || !account.Allow() {
					throttle(w)
				}
			}))
			var done atomic.Bool
			var creators sync.WaitGroup
			for range 4 {
				creators.Go(func() {
					for ; !done.Load(); time.Sleep(time.Second) {
						_, _ = c.CreateHealthCheck(t.Context(), &route53.CreateHealthCheckInput{
							CallerReference: aws.String("r"), HealthCheckConfig: &types.HealthCheckConfig{Type: types.HealthCheckTypeHttp},
						})
					}
				})
			}
			defer creators.Wait()
			defer done.Store(true)
			time.Sleep(time.Minute)
			start := time.Now()
			return outcome{share(tc.workers, 300*min(tc.workers, 2), func(int) error {
				defer time.Sleep(tc.rest)
				return listRecords(t, c)
			}), time.Since(start)}
		})
		if stock.Failed > 0 {
			stock.Took = 58 * time.Second // What the account's bucket needs for the listings and creations.
		}
		if wrapped.Failed > 0 || wrapped.Took > stock.Took*11/10 {
			t.Errorf("%s: the listing gave %+v, against %v", name, wrapped, stock.Took)
		}
	}
}

// Once the SDK's retry quota is spent its calls fail at once, so callers that loop send at full speed.
func TestCallersBackOffWhenS3OnlySaysSlowDown(t *testing.T) {
	stock, wrapped := both(t, func(t *testing.T, config func(server) aws.Config) int64 {
		var sent atomic.Int64
		c := s3.NewFromConfig(config(func(w http.ResponseWriter, _ *http.Request) {
			sent.Add(1)
			time.Sleep(30 * time.Millisecond)
			w.WriteHeader(http.StatusServiceUnavailable)
			fmt.Fprint(w, "<Error><Code>SlowDown</Code></Error>")
		}))
		end := time.Now().Add(10 * time.Second)
		share(32, 32, func(int) (err error) {
			for time.Now().Before(end) {
				_, err = c.PutObject(t.Context(), &s3.PutObjectInput{Bucket: aws.String("bucket"), Key: aws.String("key"), Body: strings.NewReader("x")})
			}
			return err
		})
		return sent.Load()
	})
	if wrapped > stock/4 {
		t.Error("want at most a quarter of the stock client's requests")
	}
}
