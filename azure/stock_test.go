package azure_test

import (
	"context"
	"encoding/base64"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v6"

	"github.com/headway/headway/internal/testing/azuresim"
)

// A throttler answers each request with the Retry-After that it returns, or else serves it.
type throttler func(*http.Request) (retryAfter string)

func (f throttler) Do(req *http.Request) (*http.Response, error) {
	time.Sleep(latency)
	if after := f(req); after != "" {
		return play(reply{status: http.StatusTooManyRequests, header: http.Header{"Retry-After": {after}}, body: "{}"}).Do(req)
	}
	return play(okReply).Do(req)
}

// both runs f in virtual time with stock options, and then with wrapped ones.
func both[T any](t *testing.T, retry policy.RetryOptions, f func(*testing.T, func(policy.Transporter) *arm.ClientOptions) T) (stock, wrapped T) {
	options := func(transport policy.Transporter) *arm.ClientOptions {
		o := optionsFor(transport)
		o.Retry = retry
		return o
	}
	synctest.Test(t, func(t *testing.T) { stock = f(t, options) })
	synctest.Test(t, func(t *testing.T) {
		wrapped = f(t, func(transport policy.Transporter) *arm.ClientOptions { return wrap(t, options(transport)) })
	})
	return stock, wrapped
}

func TestACallOutlastsWhatAStockOneDoes(t *testing.T) {
	raised := policy.RetryOptions{MaxRetryDelay: 10 * time.Minute}
	for name, tc := range map[string]struct {
		client, call policy.RetryOptions
		after        string
		outage       time.Duration
	}{
		"a raised MaxRetryDelay":  {client: raised, after: "120", outage: 2 * time.Minute},
		"the same, for one call":  {call: raised, after: "120", outage: 2 * time.Minute},
		"no MaxRetryDelay":        {client: policy.RetryOptions{MaxRetryDelay: -1}, after: "900", outage: 40 * time.Minute},
		"a raised MaxRetries":     {client: policy.RetryOptions{MaxRetries: 30}, after: "10", outage: 290 * time.Second},
		"three waits of a minute": {after: "60", outage: 3 * time.Minute},
	} {
		stock, wrapped := both(t, tc.client, func(t *testing.T, options func(policy.Transporter) *arm.ClientOptions) int64 {
			ends, ctx := time.Now().Add(tc.outage), t.Context()
			c := newClient(t, options(throttler(func(*http.Request) string {
				if time.Now().Before(ends) {
					return tc.after
				}
				return ""
			})))
			if tc.call.MaxRetryDelay != 0 {
				ctx = policy.WithRetryOptions(ctx, tc.call)
			}
			return share(100, 100, func(int64) error { return get(ctx, c, "vm") })
		})
		if stock > 0 || wrapped > 0 {
			t.Errorf("%s: of 100 calls, %d stock ones failed and %d wrapped ones", name, stock, wrapped)
		}
	}
}

// The node lifecycle controller asks about one Node at a time, with no deadline.
func TestACallComesBackFromAnEndlessThrottle(t *testing.T) {
	for _, after := range []string{"1", "17", "50", "120"} {
		for _, retry := range []policy.RetryOptions{{}, {MaxRetryDelay: 10 * time.Minute}} {
			stock, wrapped := both(t, retry, func(t *testing.T, options func(policy.Transporter) *arm.ClientOptions) time.Duration {
				start := time.Now()
				if get(t.Context(), newClient(t, options(throttler(func(*http.Request) string { return after }))), "vm") == nil {
					t.Error("the call succeeded")
				}
				return time.Since(start)
			})
			if wrapped > stock+time.Minute {
				t.Errorf("Retry-After %s, %+v: it blocked for %v, against %v stock", after, retry.MaxRetryDelay, wrapped, stock)
			}
		}
	}
}

// A principal is a credential whose tokens name it.
type principal string

func (p principal) payload() string {
	return base64.RawURLEncoding.EncodeToString([]byte(`{"oid":"` + p + `"}`))
}

func (p principal) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: "e30." + p.payload() + ".", ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func TestALongPauseFailsNoOtherRegionOrPrincipal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttled := 0
		options := wrap(t, optionsFor(throttler(func(req *http.Request) string {
			if strings.Contains(req.URL.Path, "/west/") && strings.Contains(req.Header.Get("Authorization"), principal("a").payload()) {
				throttled++
				return "1200"
			}
			return ""
		})))
		call := func(who principal, group string) error {
			c, err := armcompute.NewVirtualMachinesClient(subscription, who, options)
			if err == nil {
				_, err = c.Get(t.Context(), group, "vm", nil)
			}
			return err
		}
		if first, second := call("a", "west"), call("a", "west"); first == nil || second == nil || throttled != 1 {
			t.Errorf("%d requests went into the pause, want only the first", throttled)
		}
		if err := call("a", "east"); err != nil {
			t.Errorf("another resource group got %v", err)
		}
		time.Sleep(time.Hour)
		if before, _, after := call("b", "west"), call("a", "west"), call("b", "west"); before != nil || after != nil {
			t.Errorf("another principal got %v, and then %v", before, after)
		}
	})
}

func TestANeighbourThatNeverBacksOffDoesNotStarveUs(t *testing.T) {
	for _, neighbour := range []float64{0.5, 1, 2} {
		stock, wrapped := both(t, policy.RetryOptions{MaxRetries: 100}, readBeside(neighbour))
		t.Logf("beside %v of the quota: stock %v, %d failed; wrapped %v, %d failed", neighbour, stock.took, stock.failed, wrapped.took, wrapped.failed)
		most := stock.took * 115 / 100
		if neighbour < 1 {
			// The counts show room for both, so we take only what it leaves: 2.5 a second.
			most = 200 * time.Second
		}
		if wrapped.failed > stock.failed || wrapped.took > most {
			t.Errorf("want no more failures, and at most %v", most)
		}
	}
}

// readBeside reads 500 VMs while a neighbour asks for that part of the quota's refill.
func readBeside(neighbour float64) func(*testing.T, func(policy.Transporter) *arm.ClientOptions) result {
	return func(t *testing.T, options func(policy.Transporter) *arm.ClientOptions) result {
		limits := azuresim.Published()
		limits.Reads = limits.Reads.Scale(0.2)
		sim, chance, start := newCloud(azuresim.Options{Limits: limits}), rand.New(rand.NewPCG(1, 2)), time.Now()
		go func() {
			for t.Context().Err() == nil {
				sim.Spend(subscription, azuresim.Get, 1)
				select {
				case <-time.After(time.Duration(chance.ExpFloat64() / neighbour * float64(limits.Reads.Period) / limits.Reads.Refill)):
				case <-t.Context().Done():
				}
			}
		}()
		for i := range 500 {
			sim.AddVM("rg", strconv.Itoa(i+1))
		}
		c := newClient(t, options(sim))
		failed := share(20, 500, func(i int64) error { return get(t.Context(), c, strconv.FormatInt(i, 10)) })
		return result{failed: int(failed), took: time.Since(start)}
	}
}

// share makes n calls from some workers, and returns how many failed.
func share(workers int, n int64, call func(i int64) error) int64 {
	var next, failed atomic.Int64
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for i := next.Add(1); i <= n; i = next.Add(1) {
				if call(i) != nil {
					failed.Add(1)
				}
			}
		})
	}
	group.Wait()
	return failed.Load()
}
