package headway_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"pgregory.net/rapid"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

// A writeFate is what the server does with one attempt.
type writeFate struct {
	Takes      time.Duration
	Code       int // 0 drops the connection
	RetryAfter string
	Stores     bool
}

// A writeLog is a server whose objects hold numbers. Like a real one, it goes on
// with a write whose caller has gone.
type writeLog struct {
	pacer *headway.Pacer
	pods  coreclient.PodInterface
	calls sync.WaitGroup

	mu     sync.Mutex
	fates  []writeFate // of the next attempts; any later one is stored
	sent   []time.Time
	stored map[string][]int
	errs   map[int]error
}

func newWriteLog(t rapid.TB, policy headway.Policy, timeout time.Duration, fates ...writeFate) *writeLog {
	pacer, err := headway.New(policy, headway.WithLogger(logr.Discard()))
	if err != nil {
		t.Fatal(err)
	}
	s := &writeLog{pacer: pacer, fates: fates, stored: map[string][]int{}, errs: map[int]error{}}
	cfg := kube.Wrap(&rest.Config{Host: "http://test.invalid", Transport: s, Timeout: timeout}, kube.WithPacer(pacer))
	s.pods = coreclient.NewForConfigOrDie(cfg).Pods("default")
	return s
}

func (s *writeLog) RoundTrip(req *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(req.Body)
	req.Body.Close()
	value, _ := strconv.Atoi(string(body))
	fate := writeFate{Takes: time.Second, Code: http.StatusOK, Stores: true}
	s.mu.Lock()
	if s.sent = append(s.sent, time.Now()); len(s.fates) > 0 {
		fate, s.fates = s.fates[0], s.fates[1:]
	}
	s.mu.Unlock()

	done := make(chan struct{})
	time.AfterFunc(fate.Takes, func() {
		defer close(done)
		s.mu.Lock()
		defer s.mu.Unlock()
		if name := path.Base(req.URL.Path); fate.Stores {
			s.stored[name] = append(s.stored[name], value)
		}
	})
	select {
	case <-req.Context().Done():
		return nil, req.Context().Err()
	case <-done:
	}
	if fate.Code == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	if fate.RetryAfter != "" {
		w.Header().Set("Retry-After", fate.RetryAfter)
	}
	w.WriteHeader(fate.Code)
	_, _ = w.WriteString("{}")
	return w.Result(), nil
}

// write starts a write, and returns once it has taken its place.
func (s *writeLog) write(ctx context.Context, object string, value int) {
	s.calls.Go(func() {
		_, err := s.pods.Patch(ctx, object, types.MergePatchType, []byte(strconv.Itoa(value)), metav1.PatchOptions{})
		s.mu.Lock()
		defer s.mu.Unlock()
		s.errs[value] = err
	})
	synctest.Wait()
}

// drain waits for the callers, and then for the writes that they left behind.
func (s *writeLog) drain() {
	s.calls.Wait()
	time.Sleep(time.Minute)
	synctest.Wait()
}

func TestSupersedingWritesStayInOrderAndTellTheTruth(t *testing.T) {
	span := rapid.SampledFrom([]time.Duration{0, time.Millisecond, 100 * time.Millisecond, time.Second, 3 * time.Second, 20 * time.Second})
	fates := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) writeFate {
		fate := rapid.SampledFrom([]writeFate{
			{Code: 200, Stores: true}, {Code: 429, RetryAfter: "1"}, {Code: 429, RetryAfter: "0"}, {Code: 429, RetryAfter: "90"}, {Code: 429},
			{Code: 409}, {Code: 401}, {Code: 500}, {Code: 500, RetryAfter: "2", Stores: true}, {}, {Stores: true},
		}).Draw(t, "fate")
		fate.Takes = span.Draw(t, "takes")
		return fate
	}), 0, 30)
	type step struct {
		Object             string
		Gap, Patience      time.Duration
		Ends               string
		Class              headway.Class
		FailFast, Reconfig bool
	}
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		return step{
			Object: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "object"), Gap: span.Draw(t, "gap"), Patience: span.Draw(t, "patience"),
			Ends:     rapid.SampledFrom([]string{"", "", "cancel", "deadline"}).Draw(t, "ends"),
			Class:    rapid.SampledFrom([]headway.Class{"", headway.Critical, headway.Background}).Draw(t, "class"),
			FailFast: rapid.IntRange(0, 5).Draw(t, "failFast") == 5, Reconfig: rapid.Bool().Draw(t, "reconfig"),
		}
	}), 1, 40)

	rapid.Check(t, func(t *rapid.T) {
		policy := headway.Policy{MaxQueue: rapid.IntRange(0, 3).Draw(t, "maxQueue"), Rules: []headway.Rule{{
			MaxInFlight: rapid.IntRange(0, 2).Draw(t, "cap"), Attempts: rapid.IntRange(0, 3).Draw(t, "attempts"), MaxWait: span.Draw(t, "maxWait"),
		}}}
		timeout, fates, steps := span.Draw(t, "timeout"), fates.Draw(t, "fates"), steps.Draw(t, "steps")
		rapid.SyncTest(t, func(t *rapid.T) {
			s := newWriteLog(t, policy, timeout, fates...)
			shared := headway.Supersede(context.Background(), "state")
			newest := map[string]int{}
			for i, step := range steps {
				time.Sleep(step.Gap)
				ctx := headway.WithClass(shared, step.Class)
				var cancel context.CancelFunc
				switch step.Ends {
				case "cancel":
					ctx, cancel = context.WithCancel(ctx)
					time.AfterFunc(step.Patience, cancel)
				case "deadline":
					ctx, cancel = context.WithTimeout(ctx, step.Patience)
					defer cancel()
				}
				if step.FailFast {
					ctx = headway.FailFast(ctx)
				}
				if s.write(ctx, step.Object, i); step.Reconfig {
					_ = s.pacer.SetPolicy(policy)
				}
				newest[step.Object] = i
			}
			s.drain()

			for object, values := range s.stored {
				// After a 5xx with Retry-After, a merge patch is sent again, as in client-go.
				resent := slices.ContainsFunc(fates, func(f writeFate) bool { return f.Code >= 500 && f.Stores && f.RetryAfter != "" })
				if !slices.IsSorted(values) || !resent && len(slices.Compact(slices.Clone(values))) != len(values) {
					t.Errorf("%s stored %v: an older write landed after a newer one, or one landed twice", object, values)
				}
			}
			for i, step := range steps {
				stored, superseded := slices.Contains(s.stored[step.Object], i), errors.Is(s.errs[i], headway.ErrSuperseded)
				if s.errs[i] == nil && !stored || superseded && stored {
					t.Errorf("write %d got %v, but stored is %t", i, s.errs[i], stored)
				}
				if superseded && newest[step.Object] == i {
					t.Errorf("write %d was superseded, but is the newest to %s", i, step.Object)
				}
			}
			for _, lane := range s.pacer.Stats().Lanes {
				if lane.InFlight != 0 || lane.Waiting != 0 {
					t.Errorf("left over: %+v", lane)
				}
			}
		})
	})
}

func TestSupersedeLeavesEachObjectItsLastValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		objects := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 1, 60).Draw(t, "objects")
		rejections := rapid.IntRange(0, 8).Draw(t, "rejections")
		gap := time.Duration(rapid.IntRange(0, 700).Draw(t, "gap")) * time.Millisecond
		rapid.SyncTest(t, func(t *rapid.T) {
			s := newWriteLog(t, headway.Policy{}, 0, slices.Repeat([]writeFate{{Takes: time.Second, Code: 429, RetryAfter: "1"}}, rejections)...)
			ctx, last := headway.Supersede(context.Background(), "state"), map[string]int{}
			for i, object := range objects {
				time.Sleep(gap)
				s.write(ctx, object, i)
				last[object] = i
			}
			s.drain()
			for object, want := range last {
				if got := s.stored[object]; len(got) == 0 || got[len(got)-1] != want || s.errs[want] != nil {
					t.Errorf("%s stored %v, want it to end with %d, which got %v", object, got, want, s.errs[want])
				}
			}
		})
	})
}

func TestOnlyWritesWithOneKeyReplaceEachOther(t *testing.T) {
	for name, tt := range map[string]struct {
		key  func(i int) string // "" for a plain write
		want int
	}{
		"plain":      {func(int) string { return "" }, 100},
		"a key each": {strconv.Itoa, 100},
		"one key":    {func(int) string { return "state" }, 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newWriteLog(t, headway.Policy{}, 0)
			for i := range 100 {
				ctx := t.Context()
				if key := tt.key(i); key != "" {
					ctx = headway.Supersede(ctx, key)
				}
				s.write(ctx, "a", i)
			}
			if s.drain(); len(s.stored["a"]) != tt.want {
				t.Errorf("%s: stored %v, want %d writes", name, s.stored["a"], tt.want)
			}
		})
	}
}

func TestPlainWritesCanOvertakeEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newWriteLog(t, headway.Policy{}, 0, writeFate{Code: 429, RetryAfter: "1"})
		s.write(t.Context(), "a", 1)
		s.write(t.Context(), "a", 2)
		if s.drain(); !slices.Equal(s.stored["a"], []int{2, 1}) {
			t.Errorf("stored %v, want the stale write that Supersede prevents", s.stored["a"])
		}
	})
}

func TestNewerWriteWaitsAsLongAsTheServerAskedWithJitter(t *testing.T) {
	// The newer write comes while the older is in flight, or while it rests.
	for _, takes := range []time.Duration{0, time.Second} {
		synctest.Test(t, func(t *testing.T) {
			gaps := map[time.Duration]bool{}
			for range 10 {
				s := newWriteLog(t, headway.Policy{}, 0, writeFate{Takes: takes, Code: 429, RetryAfter: "8"})
				s.write(headway.Supersede(t.Context(), "state"), "a", 1)
				s.write(headway.Supersede(t.Context(), "state"), "a", 2)
				s.drain()
				gap := s.sent[1].Sub(s.sent[0]) - takes
				if gaps[gap] = true; gap < 8*time.Second || !slices.Equal(s.stored["a"], []int{2}) {
					t.Errorf("sent again after %v, and stored %v", gap, s.stored["a"])
				}
			}
			if len(gaps) < 5 {
				t.Errorf("the waits are in step: %v", gaps)
			}
		})
	}
}

func TestNewerWriteKeepsItsOwnPatience(t *testing.T) {
	within := func(d time.Duration) func(*testing.T) context.Context {
		return func(t *testing.T) context.Context {
			ctx, cancel := context.WithTimeout(t.Context(), d)
			t.Cleanup(cancel)
			return ctx
		}
	}
	for name, tt := range map[string]struct {
		ctx   func(*testing.T) context.Context
		first writeFate
		lands bool
		ends  time.Duration // after the first write's answer, if it doesn't land
	}{
		"a deadline within the back-off": {within(10 * time.Second), writeFate{RetryAfter: "2"}, true, 0},
		"a deadline within Retry-After":  {within(time.Second), writeFate{RetryAfter: "2"}, false, time.Second},
		"failing fast":                   {func(t *testing.T) context.Context { return headway.FailFast(t.Context()) }, writeFate{RetryAfter: "2"}, false, 0},
		"a Retry-After past maxPause":    {within(time.Hour), writeFate{RetryAfter: "90", Takes: time.Millisecond}, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tt.first.Code = http.StatusTooManyRequests
				s := newWriteLog(t, headway.Policy{MaxPause: time.Minute, Rules: []headway.Rule{{Backoff: headway.Backoff{Initial: 50 * time.Second}}}}, 0, tt.first)
				start := time.Now()
				s.write(headway.Supersede(t.Context(), "state"), "a", 1)
				s.write(headway.Supersede(tt.ctx(t), "state"), "a", 2)
				s.calls.Wait()
				_, throttled := headway.Throttled(s.errs[2])
				if tt.lands && s.errs[2] != nil || !tt.lands && (!throttled || time.Since(start) > tt.first.Takes+tt.ends) {
					t.Errorf("got %v after %v", s.errs[2], time.Since(start))
				}
			})
		})
	}
}

func ExampleSupersede() {
	pods := coreclient.NewForConfigOrDie(kube.Wrap(&rest.Config{Host: "https://cluster.invalid"})).Pods("default")
	ctx, wholeStatus := context.Background(), []byte(`{"status":{"phase":"Running"}}`)

	ctx = headway.Supersede(ctx, "status")
	_, err := pods.Patch(ctx, "web", types.MergePatchType, wholeStatus, metav1.PatchOptions{}, "status")
	if errors.Is(err, headway.ErrSuperseded) {
		return // A newer status took this one's place, and its caller gets the result.
	}
	fmt.Println(err)
}
