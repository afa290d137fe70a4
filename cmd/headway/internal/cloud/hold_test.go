package cloud

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/plainhttp"
	"github.com/headway/headway/headwayenv"
)

// A served is a transport with no socket, for virtual time.
type served http.HandlerFunc

func (serve served) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
	if serve(w, req); req.Context().Err() != nil {
		return nil, req.Context().Err()
	}
	return w.Result(), nil
}

// inVirtualTime gives test a proxy that has no sockets. perSecond, if set, makes a queue.
func inVirtualTime(t *testing.T, perSecond float64, serve http.HandlerFunc, test func(*testing.T, *Proxy)) {
	synctest.Test(t, func(t *testing.T) {
		var policy headway.Policy
		if perSecond > 0 {
			policy.Rules = []headway.Rule{{Rate: perSecond, Burst: 1}}
		}
		transport := &http.Transport{Protocols: new(http.Protocols)}
		transport.RegisterProtocol("https", served(serve))
		test(t, &Proxy{pacer: newPacer(policy), upstream: &upstream{transport: transport}, plain: &plainhttp.API{PerSecond: true}, closed: t.Context()})
		time.Sleep(time.Hour) // for the calls whose clients have gone
	})
}

// An outcome is what a client saw. Its status is 0 if it timed out.
type outcome struct {
	status   int
	header   http.Header
	body     string
	took     time.Duration
	interims []time.Duration
}

// try sends req through the proxy, and hangs up after timeout if that is set.
func try(p *Proxy, req *http.Request, timeout time.Duration) outcome {
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	if timeout > 0 {
		defer time.AfterFunc(timeout, hangUp).Stop()
	}
	start, answer := time.Now(), make(chan outcome, 1)
	go func() {
		var o outcome
		c := &call{proxy: p, client: ctx, interim: func() { o.interims = append(o.interims, time.Since(start)) }}
		defer c.end()
		if resp, err := c.RoundTrip(req); err == nil {
			o.status, o.header, o.body, o.took = resp.StatusCode, resp.Header, text(resp), time.Since(start)
			answer <- o
		}
	}()
	select {
	case o := <-answer:
		return o
	case <-ctx.Done():
		return outcome{took: time.Since(start)}
	}
}

func ec2(action, id string) *http.Request { return awsCall(context.Background(), action, id) }

func armCall(method, token string) *http.Request {
	req := must(http.NewRequest(method, "https://"+armHost+"/subscriptions/s/resourceGroups/g", nil))
	req.Header.Set("Authorization", "Bearer "+token)
	return req
}

func nothing(http.ResponseWriter, *http.Request) {}

func TestWritesThatTimeOutAreDoneOnce(t *testing.T) {
	const writes, workers = 2000, 250
	// run returns how many writes were done twice. recognised says that they carry an ID.
	run := func(writes int, recognised bool) (doubled int) {
		var (
			mu    sync.Mutex
			done  = map[string]int{}
			quota = rate.NewLimiter(20, 20)
		)
		serve := func(w http.ResponseWriter, r *http.Request) {
			body := string(must(io.ReadAll(r.Body)))
			if !quota.Allow() {
				http.Error(w, ec2Throttle, http.StatusServiceUnavailable)
				return
			}
			mu.Lock()
			if done[body]++; done[body] == 2 {
				doubled++
			}
			mu.Unlock()
			time.Sleep(rand.N(time.Second))
			fmt.Fprint(w, body)
		}
		inVirtualTime(t, 0, serve, func(t *testing.T, p *Proxy) {
			var (
				all            sync.WaitGroup
				next, timeouts atomic.Int64
			)
			write := func(n string) {
				for attempt := 1; ; attempt++ {
					req := ec2("CreateVpc&N="+n, n)
					req.Header.Set("Amz-Sdk-Request", fmt.Sprint("attempt=", attempt))
					if !recognised {
						req.Header.Set("Amz-Sdk-Invocation-Id", fmt.Sprint(n, "/", attempt))
					}
					switch got := try(p, req, 5*time.Second); got.status {
					case http.StatusOK:
						if got.body != "Action=CreateVpc&N="+n {
							t.Errorf("write %s got the answer %q", n, got.body)
						}
						return
					case 0:
						timeouts.Add(1)
					}
					time.Sleep(rand.N(time.Second))
				}
			}
			for range workers {
				all.Go(func() {
					for n := next.Add(1); n <= int64(writes); n = next.Add(1) {
						write(strconv.FormatInt(n, 10))
					}
				})
			}
			if all.Wait(); len(done) != writes || timeouts.Load() < int64(writes/2) {
				t.Errorf("%d writes were done, with %d timeouts; want %d, and most timing out", len(done), timeouts.Load(), writes)
			}
		})
		return doubled
	}
	if run(writes/4, false) == 0 {
		t.Fatal("no write was done twice even when resends couldn't be recognised")
	}
	if doubled := run(writes, true); doubled > 0 {
		t.Errorf("%d writes were done twice", doubled)
	}
}

func TestAResendGetsTheFirstAnswerWithAFreshDate(t *testing.T) {
	var done atomic.Int32
	serve := func(w http.ResponseWriter, _ *http.Request) {
		n := done.Add(1)
		time.Sleep(2 * time.Second)
		fmt.Fprint(w, n)
	}
	inVirtualTime(t, 0, serve, func(t *testing.T, p *Proxy) {
		try(p, ec2("CreateVpc", "id"), time.Second)
		time.Sleep(time.Minute)
		got := try(p, ec2("CreateVpc", "id"), 0)
		if date, _ := http.ParseTime(got.header.Get("Date")); got.body != "1" || time.Since(date) > 2*time.Second {
			t.Errorf("the resend got answer %q, dated %v ago", got.body, time.Since(date))
		}
		otherAccount := ec2("CreateVpc", "id")
		otherAccount.Header.Set("Authorization", strings.Replace(otherAccount.Header.Get("Authorization"), "KEY", "OTHER", 1))
		for name, req := range map[string]*http.Request{
			"another ID": ec2("CreateVpc", "other"), "another body": ec2("CreateVpc&X=1", "id"), "another account": otherAccount,
		} {
			if try(p, req, 0).body == "1" {
				t.Errorf("a write with %s got the first one's answer", name)
			}
		}
		if first, second := try(p, ec2("DescribeVpcs", "read"), 0), try(p, ec2("DescribeVpcs", "read"), 0); first.body == second.body {
			t.Error("a read got an old answer")
		}
	})
}

func TestAResendAfterAnErrorIsSent(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusInternalServerError} {
		var attempts atomic.Int32
		serve := func(w http.ResponseWriter, _ *http.Request) {
			if attempts.Add(1) == 1 {
				w.WriteHeader(status)
			}
		}
		inVirtualTime(t, 0, serve, func(t *testing.T, p *Proxy) {
			if first, second := try(p, ec2("CreateVpc", "id"), 0), try(p, ec2("CreateVpc", "id"), 0); first.status != status || second.status != http.StatusOK {
				t.Errorf("got %d and then %d, want %d and then 200", first.status, second.status, status)
			}
		})
	}
}

func TestADeadConnectionDoesNotBlockResendsForEver(t *testing.T) {
	var attempts atomic.Int32
	serve := func(_ http.ResponseWriter, r *http.Request) {
		if attempts.Add(1) == 1 {
			<-r.Context().Done()
		}
	}
	inVirtualTime(t, 0, serve, func(t *testing.T, p *Proxy) {
		try(p, ec2("CreateVpc", "id"), time.Minute)
		if got := try(p, ec2("CreateVpc", "id"), time.Minute); got.status != http.StatusOK {
			t.Errorf("the resend got %d after %v", got.status, got.took)
		}
	})
}

func TestNothingIsSentForAClientThatHasGone(t *testing.T) {
	var sent atomic.Int32
	inVirtualTime(t, 0.1, func(http.ResponseWriter, *http.Request) { sent.Add(1) }, func(t *testing.T, p *Proxy) {
		try(p, ec2("CreateVpc", "first"), 0)
		try(p, ec2("CreateVpc", "second"), time.Second)
		try(p, ec2("CreateVpc", ""), time.Second)
		if time.Sleep(time.Hour); sent.Load() != 1 {
			t.Errorf("%d writes were sent, want only the first", sent.Load())
		}
	})
}

func TestKeptAnswersAreBounded(t *testing.T) {
	large := make([]byte, 1<<20)
	inVirtualTime(t, 0, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(large) }, func(t *testing.T, p *Proxy) {
		for i := range 80 {
			try(p, ec2("CreateVpc", strconv.Itoa(i)), 0)
		}
		if p.resends.bytes > maxAnswerBytes || len(p.resends.answers) > 64 {
			t.Errorf("%d answers of %d bytes are kept", len(p.resends.answers), p.resends.bytes)
		}
		time.Sleep(keepAnswers)
		if try(p, ec2("CreateVpc", "last"), 0); len(p.resends.answers) != 1 || len(p.resends.busy) != 0 {
			t.Errorf("%d answers and %d turns are kept, want 1 and 0", len(p.resends.answers), len(p.resends.busy))
		}
	})
}

// queueBehind fills a queue that moves once in a while, and returns how the last call went.
func queueBehind(p *Proxy, ahead int, request func() *http.Request) outcome {
	for range ahead {
		go try(p, request(), 0)
		time.Sleep(time.Millisecond)
	}
	return try(p, request(), 0)
}

func TestBotocoreIsKeptWaiting(t *testing.T) {
	from := func(agent string) func() *http.Request {
		return func() *http.Request {
			req := ec2("DescribeVpcs", "id")
			req.Header.Set("User-Agent", agent)
			return req
		}
	}
	for _, agent := range []string{"Boto3/1.43.0 md/Botocore#1.43.0 Botocore/1.43.0", "aws-cli/2.36.47 ua/2.1"} {
		inVirtualTime(t, 1.0/235, nothing, func(t *testing.T, p *Proxy) {
			got := queueBehind(p, 1, from(agent))
			if got.status != http.StatusOK || len(got.interims) >= 100 {
				t.Fatalf("got %d after %d interim answers, want 200 after under 100", got.status, len(got.interims))
			}
			var last time.Duration
			for _, at := range append(got.interims, got.took) {
				if at-last > longGap {
					t.Errorf("the client heard nothing from %v to %v", last, at)
				}
				last = at
			}
		})
	}
	inVirtualTime(t, 0.1, nothing, func(t *testing.T, p *Proxy) {
		if got := queueBehind(p, 1, from("aws-sdk-go-v2/1.30.0")); len(got.interims) > 0 {
			t.Errorf("a Go client got %d interim answers", len(got.interims))
		}
	})
	inVirtualTime(t, 0, func(http.ResponseWriter, *http.Request) { time.Sleep(time.Minute + shortGap/2) }, func(t *testing.T, p *Proxy) {
		if got := try(p, from("Botocore/1")(), 0); len(got.interims) > 0 {
			t.Errorf("a slow server was hidden by %d interim answers", len(got.interims))
		}
	})
}

func TestAHoldEndsInTheServicesThrottle(t *testing.T) {
	for name, tc := range map[string]struct {
		request func() *http.Request
		longest time.Duration
		status  int
		code    string
	}{
		"AWS write":            {func() *http.Request { return ec2("CreateVpc", fmt.Sprint(rand.Int())) }, 4 * time.Minute, 503, "RequestLimitExceeded"},
		"AWS write with no ID": {func() *http.Request { return ec2("CreateVpc", "") }, 25 * time.Second, 503, "RequestLimitExceeded"},
		"ARM read":             {func() *http.Request { return armCall(http.MethodGet, "t") }, 4 * time.Minute, 429, `"error"`},
		"ARM write":            {func() *http.Request { return armCall(http.MethodPut, "t") }, 25 * time.Second, 429, `"error"`},
		"plain write": {func() *http.Request { return must(http.NewRequest(http.MethodPost, "https://"+addedHost, nil)) },
			25 * time.Second, 429, `"message"`},
	} {
		inVirtualTime(t, 1/tc.longest.Seconds()*1.5, nothing, func(t *testing.T, p *Proxy) {
			if got := queueBehind(p, 1, tc.request); got.status != http.StatusOK {
				t.Errorf("%s: a wait of two thirds of the limit ended in %d", name, got.status)
			}
			got := queueBehind(p, 5, tc.request)
			if got.status != tc.status || got.took > tc.longest || !strings.Contains(got.body, tc.code) || got.header.Get("Retry-After") == "" {
				t.Errorf("%s: got %d after %v, with %v and %s", name, got.status, got.took, got.header, got.body)
			}
		})
	}
}

func TestALongPauseIsPassedOnWithWhatIsLeftOfIt(t *testing.T) {
	serve := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "50")
		w.Header().Set("X-Ms-Ratelimit-Remaining-Subscription-Writes", "0")
		w.WriteHeader(http.StatusTooManyRequests)
	}
	inVirtualTime(t, 0, serve, func(t *testing.T, p *Proxy) {
		for _, want := range []string{"50", "40"} {
			if got := try(p, armCall(http.MethodPut, "t"), 0); got.status != http.StatusTooManyRequests || got.header.Get("Retry-After") != want || got.took > 0 {
				t.Errorf("got %d with Retry-After %q after %v, want 429 with %s at once", got.status, got.header.Get("Retry-After"), got.took, want)
			}
			time.Sleep(10 * time.Second)
		}
	})
}

func TestOneRegionsLongPauseDoesNotFailAnothersCalls(t *testing.T) {
	serve := func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/g") {
			w.Header().Set("Retry-After", "1200")
			w.Header().Set("X-Ms-Ratelimit-Remaining-Subscription-Reads", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}
	inVirtualTime(t, 0, serve, func(t *testing.T, p *Proxy) {
		try(p, armCall(http.MethodGet, "t"), 0)
		time.Sleep(15 * time.Minute)
		elsewhere := armCall(http.MethodGet, "t")
		elsewhere.URL.Path += "-elsewhere"
		if got := try(p, elsewhere, 0); got.status != http.StatusOK {
			t.Errorf("a call in another resource group got %d", got.status)
		}
	})
}

func TestAClientsTimeoutIsLearned(t *testing.T) {
	inVirtualTime(t, 0.5, nothing, func(t *testing.T, p *Proxy) {
		var (
			all      sync.WaitGroup
			timeouts atomic.Int32
		)
		for range 40 {
			all.Go(func() {
				if try(p, armCall(http.MethodPut, "t"), 5*time.Second).status == 0 {
					timeouts.Add(1)
				}
			})
			time.Sleep(250 * time.Millisecond)
		}
		// The first timeout teaches it. Without that, over 30 time out.
		if all.Wait(); timeouts.Load() == 0 || timeouts.Load() > 2 {
			t.Errorf("%d calls timed out, want 1 or 2", timeouts.Load())
		}
	})
}

func TestAnInterruptedClientIsStillHeld(t *testing.T) {
	write := func() *http.Request { return armCall(http.MethodPut, "t") }
	inVirtualTime(t, 0.1, nothing, func(t *testing.T, p *Proxy) {
		queueBehind(p, 1, write)
		try(p, write(), time.Second)
		if got := try(p, write(), 0); got.status != http.StatusOK {
			t.Errorf("got %d after %v", got.status, got.took)
		}
	})
}

func TestACredentialThatExpiresInTheQueueGetsAThrottle(t *testing.T) {
	unauthorized := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }
	expired := func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<Code>RequestExpired</Code>", http.StatusBadRequest)
	}
	for _, tc := range []struct {
		request           func() *http.Request
		refuse            http.HandlerFunc
		throttle, refusal int
	}{
		{func() *http.Request { return armCall(http.MethodGet, "t") }, unauthorized, 429, 401},
		{func() *http.Request { return ec2("DescribeVpcs", "id") }, expired, 503, 400},
	} {
		var expires time.Time
		serve := func(w http.ResponseWriter, r *http.Request) {
			if time.Now().After(expires) {
				tc.refuse(w, r)
			}
		}
		inVirtualTime(t, 0.1, serve, func(t *testing.T, p *Proxy) {
			expires = time.Now().Add(5 * time.Second)
			if got := queueBehind(p, 2, tc.request); got.status != tc.throttle {
				t.Errorf("a held call got %d, want %d", got.status, tc.throttle)
			}
			if got := try(p, tc.request(), 0); got.status != tc.refusal {
				t.Errorf("the same credential then got %d, want the server's %d", got.status, tc.refusal)
			}
		})
		inVirtualTime(t, 0, tc.refuse, func(t *testing.T, p *Proxy) {
			if got := try(p, tc.request(), 0); got.status != tc.refusal {
				t.Errorf("a call that wasn't held got %d, want the server's %d", got.status, tc.refusal)
			}
		})
	}
}

func TestShadowChangesNothing(t *testing.T) {
	var attempts atomic.Int32
	serve := func(w http.ResponseWriter, _ *http.Request) {
		attempts.Add(1)
		http.Error(w, ec2Throttle, http.StatusServiceUnavailable)
	}
	inVirtualTime(t, 0.1, serve, func(t *testing.T, p *Proxy) {
		p.mode = headwayenv.Shadow
		for range 3 {
			if got := try(p, ec2("CreateVpc", "id"), 0); got.body != ec2Throttle+"\n" || got.took > 0 {
				t.Errorf("got %q after %v", got.body, got.took)
			}
		}
		if total := p.pacer.Stats().Total; attempts.Load() != 3 || total.WouldRetry != 3 {
			t.Errorf("%d attempts, and %d would have been retried; want 3 and 3", attempts.Load(), total.WouldRetry)
		}
	})
}
