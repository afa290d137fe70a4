package headway_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/time/rate"
	"pgregory.net/rapid"

	"github.com/headway/headway"
)

var (
	aPatch = headway.Request{Host: "a", Verb: "patch", Resource: "pods"}
	aGet   = headway.Request{Host: "a", Verb: "get", Resource: "secrets"}
	aLease = headway.Request{Host: "a", Verb: "update", Resource: "leases", Name: "leader", Class: headway.Critical, Role: headway.Leader}
	aEvent = headway.Request{Host: "a", Verb: "create", Resource: "events", Class: headway.Background}
)

// A crowd makes requests in a synctest bubble, and stops them when the test ends.
type crowd struct {
	*headway.Pacer
	ctx context.Context
	wg  sync.WaitGroup

	mu   sync.Mutex
	sent []string // resources, in order
	errs []error
}

func inCrowd(t *testing.T, policy headway.Policy, script func(*testing.T, *crowd)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		c := &crowd{Pacer: quietPacer(t, policy), ctx: ctx}
		defer c.wg.Wait()
		defer cancel()
		script(t, c)
	})
}

// do makes one request that the server takes latency to answer.
func (c *crowd) do(ctx context.Context, req headway.Request, latency time.Duration) error {
	return c.Do(ctx, req, func(headway.Attempt) headway.Answer {
		c.mu.Lock()
		c.sent = append(c.sent, req.Resource)
		c.mu.Unlock()
		select {
		case <-time.After(latency):
			return headway.Answer{}
		case <-ctx.Done():
			return headway.Answer{Outcome: headway.Failed, Err: ctx.Err()}
		}
	})
}

// add starts n requests, and returns when all are sent or waiting.
func (c *crowd) add(n int, req headway.Request, latency time.Duration) {
	for range n {
		c.wg.Go(func() {
			if err := c.do(c.ctx, req, latency); err != nil {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.errs = append(c.errs, err)
			}
		})
	}
	synctest.Wait()
}

// wait returns how long a request that is answered at once takes.
func (c *crowd) wait(t *testing.T, req headway.Request) time.Duration {
	t.Helper()
	start := time.Now()
	if err := c.do(c.ctx, req, 0); err != nil {
		t.Fatal(err)
	}
	return time.Since(start)
}

func (c *crowd) count(resource string) (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.sent {
		if r == resource {
			n++
		}
	}
	return n
}

func under(req headway.Request, ceiling *headway.Ceiling) headway.Request {
	req.Ceiling = ceiling
	return req
}

func wantText(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %q doesn't say %q", err, part)
		}
	}
}

func TestLeaseAndOtherOperationsSkipBulkQueue(t *testing.T) {
	inCrowd(t, headway.Policy{}, func(t *testing.T, c *crowd) {
		c.add(3000, aPatch, 500*msec)
		for _, req := range []headway.Request{aLease, aGet} {
			if d := c.wait(t, req); d > 0 {
				t.Errorf("%s waited %v", req.Resource, d)
			}
		}
		if c.wait(t, aPatch) < sec {
			t.Error("a further patch didn't wait, so there was no queue")
		}
	})
}

func TestLeaseGetsTheNextTokenOfASharedLimiter(t *testing.T) {
	for name, ceiling := range map[string]func() *headway.Ceiling{
		"opaque": func() *headway.Ceiling { return &headway.Ceiling{Wait: rate.NewLimiter(20, 1).Wait} },
		"QPS":    func() *headway.Ceiling { return &headway.Ceiling{QPS: 20, Burst: 1} },
	} {
		t.Run(name, func(t *testing.T) {
			inCrowd(t, headway.Policy{ConfigQPS: headway.QPSTotal}, func(t *testing.T, c *crowd) {
				shared := ceiling()
				c.add(1000, under(aPatch, shared), msec)
				time.Sleep(10*sec + msec)
				if n := c.count("pods"); n < 200 || n > 201 {
					t.Errorf("%d patches went in 10 s at 20/s", n)
				}
				if d := c.wait(t, under(aLease, shared)); d > 50*msec {
					t.Errorf("the lease waited %v", d)
				}
			})
		})
	}
}

func TestLimitersErrorReachesTheCaller(t *testing.T) {
	inCrowd(t, headway.Policy{}, func(t *testing.T, c *crowd) {
		broken := errors.New("never")
		err := c.do(c.ctx, under(aPatch, &headway.Ceiling{Wait: func(context.Context) error { return broken }}), 0)
		if !errors.Is(err, broken) || c.count("pods") != 0 {
			t.Errorf("got %v after %d sends", err, c.count("pods"))
		}
	})
}

func TestLeaderKeepsASeatAmongBulkLeases(t *testing.T) {
	inCrowd(t, headway.Policy{}, func(t *testing.T, c *crowd) {
		node := aLease
		node.Role, node.Namespace = headway.Work, "kube-node-lease"
		c.add(500, node, 900*msec)
		if d := c.wait(t, aLease); d > 0 {
			t.Errorf("the leader waited %v behind node leases", d)
		}
	})
}

func TestLeasesTakeTurnsByObject(t *testing.T) {
	inCrowd(t, headway.Policy{MaxLimit: 1}, func(t *testing.T, c *crowd) {
		noisy := aLease
		noisy.Name = "noisy"
		c.add(100, noisy, 100*msec)
		if d := c.wait(t, aLease); d > 200*msec {
			t.Errorf("a lease waited %v behind another's renewals", d)
		}
	})
}

func TestLowerClassesYieldButKeepAShare(t *testing.T) {
	inCrowd(t, headway.Policy{ConfigQPS: headway.QPSTotal}, func(t *testing.T, c *crowd) {
		shared := &headway.Ceiling{QPS: 100, Burst: 1}
		for _, req := range []headway.Request{aEvent, aPatch, aLease} {
			c.add(1000, under(req, shared), msec)
		}
		time.Sleep(10 * sec)
		for resource, want := range map[string]int{"leases": 800, "pods": 100, "events": 100} {
			if got := c.count(resource); got < want-15 || got > want+15 {
				t.Errorf("%s got %d of 1,000 turns, want about %d", resource, got, want)
			}
		}
	})
}

func TestCallbackFromOwnWebhookDoesNotDeadlock(t *testing.T) {
	for name, callback := range map[string]headway.Request{"another operation": aGet, "the same operation": aPatch} {
		t.Run(name, func(t *testing.T) {
			inCrowd(t, headway.Policy{}, func(t *testing.T, c *crowd) {
				var wg sync.WaitGroup
				for range 300 {
					wg.Go(func() {
						err := c.Do(c.ctx, aPatch, func(headway.Attempt) headway.Answer {
							// The apiserver gives a webhook 10 s.
							ctx, cancel := context.WithTimeout(c.ctx, 10*sec)
							defer cancel()
							time.Sleep(5 * msec)
							return headway.Answer{Err: c.do(ctx, callback, 5*msec)}
						})
						if err != nil {
							t.Error(err)
						}
					})
				}
				wg.Wait()
			})
		})
	}
}

func TestHungOperationsGiveUpTheirSeats(t *testing.T) {
	inCrowd(t, headway.Policy{}, func(t *testing.T, c *crowd) {
		for i := range 10 {
			hung := aPatch
			hung.Resource = fmt.Sprint("hung", i)
			c.add(5, hung, time.Hour)
		}
		if d := c.wait(t, aGet); d > sec {
			t.Errorf("a GET waited %v behind hung requests", d)
		}
	})
}

func TestDeadHostLeavesOthersAlone(t *testing.T) {
	inCrowd(t, headway.Policy{MaxQueue: 100}, func(t *testing.T, c *crowd) {
		dead := aPatch
		dead.Host = "dead"
		c.add(108, dead, time.Hour)
		c.add(40, aPatch, 10*msec)
		time.Sleep(100 * msec)
		if s := c.Stats().Total; s.Served != 40 || s.Shed != 32 {
			t.Errorf("served %d and shed %d, want the live host's 40 served and 32 of the dead one's shed", s.Served, s.Shed)
		}
	})
}

func TestFullQueueShedsTheLowestClassFirst(t *testing.T) {
	capped := headway.Policy{MaxQueue: 4, Rules: []headway.Rule{{Match: headway.Match{Resources: []string{"leases", "*"}}, MaxInFlight: 1}}}
	inCrowd(t, capped, func(t *testing.T, c *crowd) {
		c.add(3, aPatch, 100*msec)
		c.add(2, aEvent, 100*msec)
		c.add(1, aLease, 100*msec)
		c.add(2, aPatch, 100*msec)
		c.wg.Wait()
		if diff := cmp.Diff([]string{"pods", "leases", "pods", "pods", "pods"}, c.sent); diff != "" {
			t.Error(diff)
		}
		if len(c.errs) != 3 {
			t.Fatalf("%d errors for 3 shed requests", len(c.errs))
		}
		for _, err := range c.errs {
			if until, ok := headway.Throttled(err); !errors.Is(err, headway.ErrQueueFull) || !ok || until.IsZero() {
				t.Errorf("got %v, until %v", err, until)
			}
		}
	})
}

func TestErrorsNameWhoStoppedTheRequest(t *testing.T) {
	inCrowd(t, headway.Policy{MaxLimit: 1}, func(t *testing.T, c *crowd) {
		c.add(30, aPatch, time.Hour)

		shutdown := errors.New("shutting down")
		ctx, cancel := context.WithCancelCause(c.ctx)
		time.AfterFunc(2*sec, func() { cancel(shutdown) })
		err := c.do(ctx, aPatch, 0)
		wantText(t, err, "the caller cancelled the request after 2s", "shutting down")
		if !errors.Is(err, context.Canceled) || !errors.Is(err, shutdown) {
			t.Errorf("%v is not both the context's error and its cause", err)
		}

		ctx, stop := context.WithTimeout(c.ctx, 12*sec)
		defer stop()
		err = c.do(ctx, aPatch, 0)
		wantText(t, err, "deadline passed after 12s in the queue with 29 other requests to patch pods")
		if _, throttled := headway.Throttled(err); !errors.Is(err, context.DeadlineExceeded) || throttled {
			t.Errorf("%v is not a plain deadline", err)
		}
	})
}

func TestCeilingThatOutlastsTheDeadlineRefusesAtOnce(t *testing.T) {
	inCrowd(t, headway.Policy{}, func(t *testing.T, c *crowd) {
		slow := under(aPatch, &headway.Ceiling{QPS: 0.1, Burst: 1})
		c.wait(t, slow)
		ctx, cancel := context.WithTimeout(c.ctx, 5*sec)
		defer cancel()
		err := c.do(ctx, slow, 0)
		wantText(t, err, "the config's ceiling of 0.1/s allows the next request in 10s")
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			t.Errorf("got %v with the context at %v", err, ctx.Err())
		}
	})
}

func TestRuleHoldsBackOnlyWhatItCovers(t *testing.T) {
	policy := headway.Policy{Rules: []headway.Rule{{Match: headway.Match{Namespaces: []string{"slow"}}, Rate: 1}}}
	inCrowd(t, policy, func(t *testing.T, c *crowd) {
		slow := aPatch
		slow.Namespace = "slow"
		c.add(100, slow, 0)
		if d := c.wait(t, aPatch); d > 0 || c.count("pods") != 2 {
			t.Errorf("another namespace waited %v, and %d were sent", d, c.count("pods"))
		}
	})
}

func TestHeldSeatReturnsOnReleaseOrAfterFiveSeconds(t *testing.T) {
	inCrowd(t, headway.Policy{Rules: []headway.Rule{{MaxInFlight: 1}}}, func(t *testing.T, c *crowd) {
		for bodyTakes, want := range map[time.Duration]time.Duration{sec: sec, time.Hour: 5 * sec} {
			err := c.Do(c.ctx, aGet, func(a headway.Attempt) headway.Answer {
				release := a.Hold()
				time.AfterFunc(bodyTakes, release)
				return headway.Answer{}
			})
			if got := c.wait(t, aGet); err != nil || got != want {
				t.Errorf("behind a body of %v: waited %v (%v), want %v", bodyTakes, got, err, want)
			}
		}
	})
}

func TestPanicInSendFreesTheSeat(t *testing.T) {
	inCrowd(t, headway.Policy{Rules: []headway.Rule{{MaxInFlight: 1}}}, func(t *testing.T, c *crowd) {
		func() {
			defer func() {
				if recover() == nil {
					t.Error("the panic was swallowed")
				}
			}()
			_ = c.Do(c.ctx, aGet, func(headway.Attempt) headway.Answer { panic("in a wrapper") })
		}()
		if d := c.wait(t, aGet); d > 0 {
			t.Errorf("the next request waited %v", d)
		}
	})
}

func TestIdleHostsAreForgotten(t *testing.T) {
	inCrowd(t, headway.Policy{}, func(t *testing.T, c *crowd) {
		for i := range 100 {
			tenant := under(aGet, &headway.Ceiling{QPS: 20, Burst: 30})
			if tenant.Host = fmt.Sprint(i); i%2 == 0 {
				tenant.Ceiling.Wait = func(context.Context) error { return nil }
			}
			c.wait(t, tenant)
		}
		time.Sleep(11 * time.Minute)
		c.wait(t, aGet)
		if s := c.Stats(); len(s.Lanes) != 2 || s.Total.Served != 101 {
			t.Errorf("%d lanes are left and %d requests counted, want 2 and 101", len(s.Lanes), s.Total.Served)
		}
	})
}

func TestLogIsASummary(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var settings, summaries atomic.Int32
		log := funcr.New(func(_, line string) {
			if strings.Contains(line, "is pacing") {
				settings.Add(1)
			} else {
				summaries.Add(1)
			}
		}, funcr.Options{Verbosity: 1})
		p, err := headway.New(headway.Policy{}, headway.WithLogger(log))
		if err != nil {
			t.Fatal(err)
		}
		c := &crowd{Pacer: p, ctx: t.Context()}
		c.add(3000, under(aPatch, &headway.Ceiling{QPS: 100}), 0)
		c.wg.Wait()
		if settings.Load() != 1 || summaries.Load() != 3 {
			t.Errorf("30 s of waits logged the settings %d times and %d summaries, want 1 and 3", settings.Load(), summaries.Load())
		}
	})
}

const (
	msec = time.Millisecond
	sec  = time.Second
)

func quietPacer(t rapid.TB, policy headway.Policy) *headway.Pacer {
	t.Helper()
	p, err := headway.New(policy, headway.WithLogger(logr.Discard()))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestABroadCapLeavesTheLeaderASeat(t *testing.T) {
	inCrowd(t, headway.Policy{Rules: []headway.Rule{{MaxInFlight: 4}, {Rate: 1, Burst: 4}}}, func(t *testing.T, c *crowd) {
		c.add(10, aPatch, time.Hour)
		if d := c.wait(t, aLease); d > 0 || c.count("pods") != 4 {
			t.Errorf("the lease waited %v, and %d patches were sent", d, c.count("pods"))
		}
	})
}

func TestUsersOfAHostShareItsCapsAndTakeTurns(t *testing.T) {
	inCrowd(t, headway.Policy{Rules: []headway.Rule{{MaxInFlight: 1}}}, func(t *testing.T, c *crowd) {
		c.add(100, aPatch, sec)
		other := aGet
		other.User = "other"
		if d := c.wait(t, other); d != sec {
			t.Errorf("another user waited %v for a place that is free after 1s", d)
		}
	})
}

func TestAHotLoopGetsFiveWritesASecondAndMissesNoDeadline(t *testing.T) {
	looping := aPatch
	looping.Loop = 1
	for mode, want := range map[headway.LoopMode]time.Duration{"": 2 * sec, headway.AllowLoops: 0} {
		inCrowd(t, headway.Policy{Rules: []headway.Rule{{HotLoops: mode}}}, func(t *testing.T, c *crowd) {
			var took time.Duration
			for range 11 {
				took += c.wait(t, looping) + c.wait(t, aPatch)
			}
			if took.Round(msec) != want {
				t.Errorf("%q: eleven writes took %v, want %v", mode, took, want)
			}
			ctx, cancel := context.WithTimeout(c.ctx, 100*msec)
			defer cancel()
			if err := c.do(ctx, looping, 10*msec); err != nil {
				t.Error(err)
			}
		})
	}
}
