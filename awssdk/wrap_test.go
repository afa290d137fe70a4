package awssdk_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"github.com/headway/headway"
	"github.com/headway/headway/awssdk"
	"github.com/headway/headway/awssdk/internal/ec2sim"
)

// inVirtualTime runs a subtest in a bubble.
func inVirtualTime(t *testing.T, name string, f func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

func mustThrottle(t *testing.T, err error, code string) time.Time {
	t.Helper()
	until, ok := headway.Throttled(err)
	var api smithy.APIError
	if !ok || !errors.As(err, &api) || code != "" && api.ErrorCode() != code {
		t.Fatalf("got %v, want a throttle that holds the APIError %q", err, code)
	}
	return until
}

func TestWorksOverASocket(t *testing.T) {
	sim := ec2sim.New(1, 0)
	server := httptest.NewServer(sim)
	defer server.Close()
	cfg := configFor(server.Client())
	cfg.BaseEndpoint = &server.URL
	c := ec2.NewFromConfig(awssdk.Wrap(cfg))
	for sim.Spend(accessKey, region, "CreateVolume") {
		continue
	}
	if err := createVolume(t.Context(), c); err != nil || sim.Counts().Served != 1 {
		t.Errorf("got %v after %+v", err, sim.Counts())
	}
}

func TestThrottlesAreKnownByCodeAndRetriedByOneLayer(t *testing.T) {
	for code := range retry.DefaultThrottleErrorCodes {
		for _, status := range []int{400, 403, 503} {
			inVirtualTime(t, code, func(t *testing.T) {
				s := play(failure(status, code))
				mustThrottle(t, describe(t.Context(), ec2.NewFromConfig(wrap(t, configFor(s)))), code)
				want := 11
				if code == "LimitExceededException" || code == "TransactionInProgressException" {
					want = 3
				}
				if len(s.bodies) != want {
					t.Errorf("status %d: %d attempts, want %d", status, len(s.bodies), want)
				}
			})
		}
	}
}

func TestAnyBodyWithStatus429IsAThrottle(t *testing.T) {
	for name, body := range map[string]string{
		"empty": "", "truncated": "<Response><Errors><Err", "HTML": "<html><h1>Slow down</h1></html>", "huge": strings.Repeat("x", 128<<10),
	} {
		inVirtualTime(t, name, func(t *testing.T) {
			s := play(reply{status: http.StatusTooManyRequests, body: body}, reply{status: http.StatusTooManyRequests, body: body}, okReply)
			c := ec2.NewFromConfig(wrap(t, configFor(s)))
			if _, ok := headway.Throttled(describe(headway.FailFast(t.Context()), c)); !ok {
				t.Error("not taken for a throttle")
			}
			if err := describe(t.Context(), c); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestOtherFailuresGoAsInTheStockSDK(t *testing.T) {
	for name, r := range map[string]reply{
		"500": failure(500, "InternalError"), "503": failure(503, "Unavailable"), "reset": {}, "403": failure(403, "UnauthorizedOperation"),
	} {
		inVirtualTime(t, name, func(t *testing.T) {
			stock, paced := play(r), play(r)
			want := describe(t.Context(), ec2.NewFromConfig(configFor(stock)))
			got := describe(t.Context(), ec2.NewFromConfig(wrap(t, configFor(paced))))
			if got == nil || got.Error() != want.Error() || len(paced.bodies) != len(stock.bodies) {
				t.Errorf("got %v after %d attempts, want %v after %d", got, len(paced.bodies), want, len(stock.bodies))
			}
			if _, ok := headway.Throttled(got); ok {
				t.Error("taken for a throttle")
			}
		})
	}
}

func TestOneAttemptMeansNoRetry(t *testing.T) {
	for name, edit := range map[string]func(*aws.Config){
		"RetryMaxAttempts": func(cfg *aws.Config) { cfg.RetryMaxAttempts = 1 },
		"NopRetryer":       func(cfg *aws.Config) { cfg.Retryer = func() aws.Retryer { return aws.NopRetryer{} } },
	} {
		inVirtualTime(t, name, func(t *testing.T) {
			s := play(failure(503, "RequestLimitExceeded"))
			cfg := configFor(s)
			edit(&cfg)
			mustThrottle(t, describe(t.Context(), ec2.NewFromConfig(wrap(t, cfg))), "RequestLimitExceeded")
			if len(s.bodies) != 1 {
				t.Errorf("%d attempts", len(s.bodies))
			}
		})
	}
}

func TestRetriesSendTheSameBodyAndToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := play(failure(503, "RequestLimitExceeded"), failure(500, "InternalError"), failure(400, "Throttling"), okReply)
		if err := createVolume(t.Context(), ec2.NewFromConfig(wrap(t, configFor(s)))); err != nil {
			t.Fatal(err)
		}
		for _, body := range s.bodies {
			if body != s.bodies[0] || !strings.Contains(body, "ClientToken=") {
				t.Errorf("sent %q", s.bodies)
			}
		}
	})
}

// together makes n calls at once, and returns how many failed.
func together(n int, call func() error) (failed int) {
	var group sync.WaitGroup
	errs := make(chan error, n)
	for range n {
		group.Go(func() {
			if err := call(); err != nil {
				errs <- err
			}
		})
	}
	group.Wait()
	return len(errs)
}

func TestRetryQuotaDoesNotFailBulkWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := configFor(clientFunc(func(req *http.Request) (*http.Response, error) {
			time.Sleep(latency)
			if strings.HasPrefix(req.Header.Get("Amz-Sdk-Request"), "attempt=1;") {
				return failure(500, "InternalError").response()
			}
			return okReply.response()
		}))
		stock, paced := ec2.NewFromConfig(cfg), ec2.NewFromConfig(wrap(t, cfg))
		if together(150, func() error { return describe(t.Context(), stock) }) == 0 {
			t.Error("the stock client's retry quota failed no call")
		}
		if n := together(150, func() error { return describe(t.Context(), paced) }); n > 0 {
			t.Errorf("%d calls failed", n)
		}
	})
}

func TestRequestIsSignedAfterItsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := newPacer(t)
		if err := pacer.SetPolicy(headway.Policy{Rules: []headway.Rule{{Match: headway.Match{Groups: []string{"ec2"}}, Rate: 1.0 / 1200}}}); err != nil {
			t.Fatal(err)
		}
		c, start := ec2.NewFromConfig(awssdk.Wrap(configFor(ec2sim.New(1, latency)), awssdk.WithPacer(pacer))), time.Now()
		if n := together(2, func() error { return describe(t.Context(), c) }); n > 0 || time.Since(start) < 20*time.Minute {
			t.Errorf("%d calls failed in %v", n, time.Since(start))
		}
	})
}

func TestBacklogHoldsOnlyItsAccountRegionOperationAndClass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim, pacer := ec2sim.New(0.1, latency), newPacer(t)
		client := func(key, region string) *ec2.Client {
			cfg := configFor(sim)
			cfg.Credentials, cfg.Region = credentials(key), region
			return ec2.NewFromConfig(awssdk.Wrap(cfg, awssdk.WithPacer(pacer)))
		}
		c := client(accessKey, region)
		var bulk sync.WaitGroup
		bulk.Go(func() { together(200, func() error { return describe(t.Context(), c) }) })
		time.Sleep(20 * time.Second)
		for name, test := range map[string]struct {
			call   func() error
			within time.Duration
		}{
			"account":   {func() error { return describe(t.Context(), client("OTHER", region)) }, latency},
			"region":    {func() error { return describe(t.Context(), client(accessKey, "us-east-1")) }, latency},
			"operation": {func() error { return createVolume(t.Context(), c) }, latency},
			"class":     {func() error { return describe(headway.WithClass(t.Context(), headway.Critical), c) }, 25 * time.Second},
		} {
			start := time.Now()
			if err := test.call(); err != nil || time.Since(start) > test.within {
				t.Errorf("another %s: %v after %v", name, err, time.Since(start))
			}
		}
		if done := pacer.Stats().Total.Served; done > 150 {
			t.Errorf("the backlog was nearly over, with %d calls served", done)
		}
		bulk.Wait()
		for _, lane := range pacer.Stats().Lanes {
			if strings.Contains(lane.Host, accessKey) {
				t.Errorf("the host %q shows the access key", lane.Host)
			}
		}
	})
}

func TestLongRetryAfterFailsAtOnceAndSaysUntilWhen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for value, want := range map[string]time.Duration{"90000": 90 * time.Second, "99999999999999999999": time.Hour} {
			r := failure(400, "Throttling")
			r.header = http.Header{"X-Amz-Retry-After": {value}}
			start := time.Now()
			until := mustThrottle(t, describe(t.Context(), ec2.NewFromConfig(wrap(t, configFor(play(r))))), "Throttling")
			if time.Since(start) != 0 || until.Sub(start) != want {
				t.Errorf("%s: until %v, after %v", value, until.Sub(start), time.Since(start))
			}
		}
	})
}

func TestRequestThatIsNotSentStillHasAnAPIError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer, s := newPacer(t), play(okReply)
		if err := pacer.SetPolicy(headway.Policy{Rules: []headway.Rule{{Rate: 0.01, MaxWait: time.Second}}}); err != nil {
			t.Fatal(err)
		}
		c := ec2.NewFromConfig(awssdk.Wrap(configFor(s), awssdk.WithPacer(pacer)))
		if err := describe(t.Context(), c); err != nil {
			t.Fatal(err)
		}
		mustThrottle(t, describe(t.Context(), c), "Throttling")
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if err := describe(ctx, c); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the deadline", err)
		}
		if n := pacer.Stats().Total.Requests; n != 3 {
			t.Errorf("%d requests: the SDK retried a refusal", n)
		}
	})
}

func TestCredentialsReplacedAfterWrapNameTheirOwnAccount(t *testing.T) {
	pacer := newPacer(t)
	cfg := awssdk.Wrap(configFor(play(okReply)), awssdk.WithPacer(pacer))
	for _, key := range []string{"AKIDONE", "AKIDTWO", "AKIDONE"} {
		cfg.Credentials = credentials(key)
		if err := describe(t.Context(), ec2.NewFromConfig(cfg)); err != nil {
			t.Fatal(err)
		}
	}
	hosts := map[string]bool{}
	for _, lane := range pacer.Stats().Lanes {
		hosts[lane.Host] = true
	}
	if len(hosts) != 2 {
		t.Errorf("two accounts were counted as %v", hosts)
	}
}

func TestWrappingTwicePacesOnce(t *testing.T) {
	pacer := newPacer(t)
	cfg := awssdk.Wrap(awssdk.Wrap(configFor(play(okReply)), awssdk.WithPacer(pacer)), nil)
	if err := describe(t.Context(), ec2.NewFromConfig(cfg)); err != nil || pacer.Stats().Total.Requests != 1 {
		t.Errorf("got %v after %d requests", err, pacer.Stats().Total.Requests)
	}
}

// Presigning removes the SDK's retries from the stack, before or after we join it.
func TestStackWithoutRetriesIsNotPaced(t *testing.T) {
	pacer := newPacer(t)
	c := ec2.NewFromConfig(awssdk.Wrap(configFor(play(okReply)), awssdk.WithPacer(pacer)), ec2.WithAPIOptions(func(stack *middleware.Stack) error {
		_, err := stack.Finalize.Remove("Retry")
		return err
	}))
	if err := describe(t.Context(), c); err != nil || pacer.Stats().Total.Requests != 0 {
		t.Errorf("got %v after %d requests", err, pacer.Stats().Total.Requests)
	}
}
