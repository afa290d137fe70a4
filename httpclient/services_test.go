package httpclient_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/headway/headway/httpclient"
)

// distant is a server 50 ms away.
func distant(h http.HandlerFunc) roundTripper {
	return serve(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(25 * time.Millisecond)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
		h(w, r)
		time.Sleep(25 * time.Millisecond)
	})
}

func succeeds(t *testing.T, rt http.RoundTripper, method, path string) bool {
	status, _, _ := send(rt, request(t.Context(), method, api+path, strings.NewReader("{}")))
	return status == http.StatusOK
}

// job shares calls among workers, and counts those that fail.
func job(calls, workers int, call func(i int) bool) (failed int64, took time.Duration) {
	var next, bad atomic.Int64
	var group sync.WaitGroup
	start := time.Now()
	for range workers {
		group.Go(func() {
			for i := int(next.Add(1)); i <= calls; i = int(next.Add(1)) {
				if !call(i) {
					bad.Add(1)
				}
			}
		})
	}
	group.Wait()
	return bad.Load(), time.Since(start)
}

// Shopify writes its seconds with a decimal point.
func TestRetryAfterWithAFractionIsWaitedOut(t *testing.T) {
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		synctest.Test(t, func(t *testing.T) {
			open, rejected := time.Now().Add(4*time.Second), 0
			rt := paced(t, distant(func(w http.ResponseWriter, _ *http.Request) {
				if time.Now().Before(open) {
					rejected++
					answer(w, http.StatusTooManyRequests, "4.0")
				}
			}))
			if ok := succeeds(t, rt, method, "/v1/orders"); !ok || rejected != 1 {
				t.Errorf("%s: served is %v after %d rejections", method, ok, rejected)
			}
		})
	}
}

// Okta spells its headers X-Rate-Limit-*, and sends no Retry-After.
func TestAWindowIsUsedAsSoonAsItResets(t *testing.T) {
	for _, prefix := range []string{"X-RateLimit-", "X-Rate-Limit-"} {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			synctest.Test(t, func(t *testing.T) {
				quota := &window{size: 100, period: time.Minute}
				rt := paced(t, distant(func(w http.ResponseWriter, _ *http.Request) {
					remaining, ends, ok := quota.take()
					addHeaders(w.Header(), fmt.Sprintf("%[1]sLimit: 100|%[1]sRemaining: %d|%[1]sReset: %[3]d", prefix, remaining, ends.Unix()))
					if !ok {
						w.WriteHeader(http.StatusTooManyRequests)
					}
				}), httpclient.Counted())
				failed, took := job(300, 10, func(int) bool { return succeeds(t, rt, method, "/api/v1/apps") })
				if failed > 0 || quota.rejected > 10 || took > 122*time.Second {
					t.Errorf("%s %s: %d of 300 calls failed and %d were rejected, in %v", prefix, method, failed, quota.rejected, took)
				}
			})
		}
	}
}

// GitHub's GraphQL API reports a spent quota in a 200.
func TestAThrottleInsideA200IsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reset := time.Now().Add(20 * time.Second)
		rt := paced(t, distant(func(w http.ResponseWriter, _ *http.Request) {
			body := `{"data":{}}`
			if time.Now().Before(reset) {
				addHeaders(w.Header(), fmt.Sprint("X-RateLimit-Remaining: 0|X-RateLimit-Resource: graphql|X-RateLimit-Reset: ", reset.Unix()))
				body = `{"errors":[{"type":"RATE_LIMITED","message":"API rate limit exceeded for user ID 1."}]}`
			}
			_, _ = io.WriteString(w, body)
		}))
		_, body, err := send(rt, request(t.Context(), http.MethodPost, api+"/graphql", strings.NewReader("{}")))
		if late := time.Since(reset); body != `{"data":{}}` || late > 1200*time.Millisecond {
			t.Errorf("got %s, %v, %v after the reset", body, err, late)
		}
	})
}

// Cloud Storage takes one write a second to each object. Other APIs don't say why they reject.
func TestOneHotObjectSlowsNoOther(t *testing.T) {
	const storage = `{"error":{"message":"The object b/hot exceeded the rate limit for object mutation operations.","errors":[{"reason":"rateLimitExceeded"}]}}`
	for name, opt := range map[string]httpclient.Option{"no options": nil, "Counted": httpclient.Counted()} {
		for _, body := range []string{storage, "{}"} {
			synctest.Test(t, func(t *testing.T) {
				hot := &window{size: 1, period: time.Second}
				server := distant(func(w http.ResponseWriter, r *http.Request) {
					if r.URL.RawQuery != "name=hot" {
						return
					}
					if _, _, ok := hot.take(); !ok {
						w.WriteHeader(http.StatusTooManyRequests)
						_, _ = io.WriteString(w, body)
					}
				})
				bulk := func(rt http.RoundTripper) time.Duration {
					var done atomic.Bool
					var writers sync.WaitGroup
					for range 8 {
						writers.Go(func() {
							for ; !done.Load(); time.Sleep(100 * time.Millisecond) {
								succeeds(t, rt, http.MethodPost, "/upload/b/o?name=hot")
							}
						})
					}
					_, took := job(2000, 20, func(i int) bool { return succeeds(t, rt, http.MethodPost, "/upload/b/o?name=part"+strconv.Itoa(i)) })
					done.Store(true)
					writers.Wait()
					return took
				}
				if stock, wrapped := bulk(server), bulk(paced(t, server, opt)); wrapped > stock*5/4 {
					t.Errorf("%s, %.20s: the other objects took %v, against %v stock", name, body, wrapped, stock)
				}
			})
		}
	}
}

func TestRetriesFollowTheEndOfAPause(t *testing.T) {
	for _, message := range []string{"slow down", "You have exceeded a secondary rate limit."} {
		synctest.Test(t, func(t *testing.T) {
			var (
				mu   sync.Mutex
				seen int
				open time.Time
			)
			rt := paced(t, distant(func(w http.ResponseWriter, _ *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				if seen++; seen == 80 {
					open = time.Now().Add(time.Minute)
				}
				if time.Now().Before(open) {
					w.Header().Set("Retry-After", strconv.Itoa(secondsTo(open)))
					w.WriteHeader(http.StatusTooManyRequests)
					fmt.Fprintf(w, `{"message":%q}`, message)
				}
			}))
			failed, took := job(300, 50, func(i int) bool { return succeeds(t, rt, http.MethodPut, fmt.Sprintf("/repos/a/b/issues/%d/lock", i)) })
			if t.Log(took); failed > 0 || took > 66*time.Second {
				t.Errorf("%q: %d of 300 calls failed, and the job took %v for a pause of a minute", message, failed, took)
			}
		})
	}
}

// The caller retries each second, as the server asks.
func TestANeighbourThatNeverBacksOffDoesNotStarveUs(t *testing.T) {
	median := func(neighbour float64, wrap bool) time.Duration {
		times := make([]time.Duration, 21)
		for seed := range times {
			synctest.Test(t, func(t *testing.T) {
				bucket, chance := rate.NewLimiter(5, 5), rand.New(rand.NewPCG(uint64(seed), 0))
				go func() {
					for t.Context().Err() == nil {
						bucket.Allow()
						select {
						case <-time.After(time.Duration(chance.ExpFloat64() / (5 * neighbour) * float64(time.Second))):
						case <-t.Context().Done():
						}
					}
				}()
				var rt http.RoundTripper = distant(func(w http.ResponseWriter, _ *http.Request) {
					if time.Sleep(rand.N(100 * time.Millisecond)); !bucket.Allow() {
						answer(w, http.StatusTooManyRequests, "1")
					}
				})
				if wrap {
					rt = paced(t, rt, httpclient.Counted())
				}
				_, times[seed] = job(300, 10, func(i int) bool {
					for !succeeds(t, rt, http.MethodGet, fmt.Sprint("/things/", i)) {
						time.Sleep(time.Second)
					}
					return true
				})
			})
		}
		slices.Sort(times)
		return times[len(times)/2]
	}
	for _, neighbour := range []float64{0.5, 1, 2} {
		stock, wrapped := median(neighbour, false), median(neighbour, true)
		if t.Logf("beside %v of the quota: stock %v, wrapped %v", neighbour, stock, wrapped); wrapped > stock*115/100 {
			t.Error("want at most 1.15 times the stock time")
		}
	}
}

func TestATimeoutIsNotSpentInTheQueueOfAHealthyServer(t *testing.T) {
	const work = 900 * time.Millisecond
	for _, opt := range []httpclient.Option{nil, httpclient.Counted()} {
		synctest.Test(t, func(t *testing.T) {
			client := &http.Client{Timeout: time.Second, Transport: paced(t, serve(func(http.ResponseWriter, *http.Request) { time.Sleep(work) }), opt)}
			failed, _ := job(200, 200, func(int) bool {
				start := time.Now()
				resp, err := client.Get(api)
				return err == nil && resp.Body.Close() == nil && time.Since(start) < client.Timeout
			})
			if failed > 0 {
				t.Errorf("%d of 200 calls of %v ran out of time", failed, work)
			}
		})
	}
}

func TestATokenAddedBeneathFailsNoOtherUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := distant(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == "Bearer spent" {
				addHeaders(w.Header(), "RateLimit: limit=100, remaining=0, reset=600")
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		token := "spent"
		rt := paced(t, roundTripper(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.Header.Set("Authorization", "Bearer "+token)
			return server(req)
		}))
		if status, err := get(rt, "/user"); status != http.StatusTooManyRequests {
			t.Errorf("the first user got %d, %v", status, err)
		}
		token = "fresh"
		if status, err := get(rt, "/user"); status != http.StatusOK {
			t.Errorf("the second user got %d, %v", status, err)
		}
	})
}
