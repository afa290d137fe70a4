package kube_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

func TestNoRetryIsEarlierThanAsked(t *testing.T) {
	for name, tc := range map[string]struct {
		header func() string
		want   time.Duration
	}{
		"1 s":    {func() string { return "1" }, time.Second},
		"32 s":   {func() string { return "32" }, 32 * time.Second},
		"a date": {func() string { return time.Now().Add(7 * time.Second).UTC().Format(http.TimeFormat) }, 7 * time.Second},
	} {
		for _, class := range []headway.Class{headway.Critical, headway.Normal, headway.Background} {
			t.Run(name+"/"+string(class), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					b := newBackend(t, func(w http.ResponseWriter, r *http.Request) { reject(tc.header())(w, r) })
					err := create(headway.WithClass(t.Context(), class), core(kube.Wrap(b.config())))
					seen := b.seen()
					if !apierrors.IsTooManyRequests(err) || len(seen) < 3 {
						t.Fatalf("got %v after %d attempts", err, len(seen))
					}
					for i := 1; i < len(seen); i++ {
						if gap := seen[i].at.Sub(seen[i-1].at); gap < tc.want {
							t.Errorf("retry %d came after %v", i, gap)
						}
					}
				})
			})
		}
	}
}

func TestRejectedAttemptsNeverExceedThePolicys(t *testing.T) {
	for name, call := range everyClient {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stock, wrapped := newBackend(t, reject("2")), newBackend(t, reject("2"))
				_ = call(t.Context(), stock.config())
				err := call(t.Context(), kube.Wrap(wrapped.config(), kube.WithPacer(newPacer(t, rule(headway.Rule{Attempts: 3})))))
				if len(stock.seen()) != 11 || len(wrapped.seen()) != 3 {
					t.Errorf("stock made %d attempts and wrapped %d, want 11 and 3", len(stock.seen()), len(wrapped.seen()))
				}
				if delay, _ := apierrors.SuggestsClientDelay(err); !apierrors.IsTooManyRequests(err) || delay != 2 {
					t.Errorf("got %#v, want a 429 that suggests 2 s", err)
				}
			})
		})
	}
}

func TestRetriesShareOneConnection(t *testing.T) {
	const retries = 50
	var mu sync.Mutex
	attempts, peers := 0, map[string]bool{}
	cfg := overTLS(t, 1, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		peers[r.RemoteAddr] = true
		if attempts++; attempts > retries {
			serve(w, r)
			return
		}
		w.Header().Set("Retry-After", "0")
		http.Error(w, strings.Repeat("x", 4<<10), http.StatusTooManyRequests)
	})
	pacer := newPacer(t, rule(headway.Rule{Attempts: retries + 1, Backoff: headway.Backoff{Initial: time.Millisecond, Max: time.Millisecond}}))
	must(t, create(t.Context(), core(kube.Wrap(cfg, kube.WithPacer(pacer)))))
	if attempts != retries+1 || len(peers) != 1 {
		t.Errorf("%d attempts used %d connections, want %d on one", attempts, len(peers), retries+1)
	}
}

func TestCreateIsReplayedOnlyIfRejected(t *testing.T) {
	for _, major := range []int{1, 2} {
		t.Run(fmt.Sprintf("HTTP/%d, dropped", major), func(t *testing.T) {
			var creates atomic.Int64
			client := core(kube.Wrap(overTLS(t, major, func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodGet {
					serve(w, r)
					return
				}
				_, _ = io.Copy(io.Discard, r.Body)
				creates.Add(1)
				panic(http.ErrAbortHandler)
			})))
			must(t, get(t.Context(), client)) // net/http is readiest to replay on a used connection
			if err := create(t.Context(), client); err == nil || creates.Load() != 1 {
				t.Errorf("got %v after %d creates, want an error after one", err, creates.Load())
			}
		})
		t.Run(fmt.Sprintf("HTTP/%d, rejected", major), func(t *testing.T) {
			var attempts atomic.Int64
			pacer := newPacer(t, rule(headway.Rule{Backoff: headway.Backoff{Initial: time.Millisecond, Max: time.Millisecond}}))
			cfg := overTLS(t, major, func(w http.ResponseWriter, r *http.Request) {
				// The apiserver rejects before it reads the body.
				if attempts.Add(1) < 3 {
					reject("0")(w, r)
					return
				}
				body, _ := io.ReadAll(r.Body)
				w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
				_, _ = w.Write(body)
			})
			sent := &corev1.ConfigMap{Data: map[string]string{"big": strings.Repeat("0123456789", 20_000)}}
			got, err := core(kube.Wrap(cfg, kube.WithPacer(pacer))).ConfigMaps("ns").Create(t.Context(), sent, metav1.CreateOptions{})
			must(t, err)
			if got.Data["big"] != sent.Data["big"] || attempts.Load() != 3 {
				t.Errorf("attempt %d carried %d of %d bytes", attempts.Load(), len(got.Data["big"]), len(sent.Data["big"]))
			}
		})
	}
}

func TestWhichAnswersAreRetriedAndWhichAreLoad(t *testing.T) {
	for _, tc := range []struct {
		method      string
		code        int
		after, body string
		retried     bool
		load        bool
	}{
		{"POST", 429, "1", "Too many requests, please try again later.", true, true},
		{"POST", 429, "", "from a gateway", false, true},
		{"GET", 429, "", "from a gateway", true, true},
		{"POST", 429, "", "etcdserver: throttle: too many requests", true, true},
		{"PATCH", 429, "", "etcdserver: throttle: too many requests", true, true},
		{"POST", 500, "", "etcdserver: throttle: too many requests", false, true},
		{"PUT", 429, "", `admission webhook "a" denied the request: etcdserver: throttle: too many requests`, false, false},
		{"PUT", 500, "", `admission webhook "a" denied the request: etcdserver: too many requests`, false, false},
		{"GET", 500, "", "etcdserver: too many requests", true, true},
		{"POST", 429, "5", "The apiserver is shutting down, please try again later.", true, false},
		{"POST", 503, "1", "apiserver is shutting down", true, false},
		{"POST", 429, "", "Cannot evict pod as it would violate the pod's disruption budget.", false, false},
		{"POST", 429, "10", "Cannot evict pod as it would violate the pod's disruption budget.", true, false},
		{"POST", 429, "1", `admission webhook "a" denied the request`, true, false},
		{"GET", 429, "1", "storage is (re)initializing", true, false},
		{"POST", 500, "", "etcdserver: too many requests", false, true},
		{"POST", 500, "2", "storage is unreachable", true, false},
		{"PATCH", 504, "1", "timeout", true, false},
		{"PUT", 500, "2", "storage is unreachable", true, false},
		{"GET", 504, "1", "Too large resource version", true, false},
		{"GET", 503, "", "no endpoints", false, false},
		{"GET", 409, "1", "conflict", false, false},
		{"GET", 401, "", "Unauthorized", false, false},
	} {
		t.Run(fmt.Sprint(tc.method, tc.code, tc.body), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBackend(t, func(w http.ResponseWriter, _ *http.Request) {
					if tc.after != "" {
						w.Header().Set("Retry-After", tc.after)
					}
					http.Error(w, tc.body, tc.code)
				}, serve)
				pacer := newPacer(t, headway.Policy{})
				err := core(kube.Wrap(b.config(), kube.WithPacer(pacer))).RESTClient().
					Verb(tc.method).Resource("configmaps").Name("a").Body([]byte("{}")).Do(t.Context()).Error()
				if retried := len(b.seen()) > 1; retried != tc.retried || (err == nil) != tc.retried {
					t.Errorf("got %v after %d attempts", err, len(b.seen()))
				}
				if load := pacer.Stats().Total.Rejected > 0; load != tc.load {
					t.Errorf("taken for load: %v", load)
				}
			})
		})
	}
}

func TestBodyThatCantBeRewoundIsSentOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackend(t, reject("1"), serve)
		body := io.MultiReader(strings.NewReader("{}"))
		err := core(kube.Wrap(b.config())).RESTClient().Post().Resource("configmaps").Body(body).Do(t.Context()).Error()
		if !apierrors.IsTooManyRequests(err) || len(b.seen()) != 1 {
			t.Errorf("got %v after %d attempts", err, len(b.seen()))
		}
	})
}

// Callers retry at once, so a rejection that came back early would become a storm.
func TestWaitPastTheDeadlineEndsAtTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		start := time.Now()
		err := get(ctx, core(kube.Wrap(newBackend(t, reject("32")).config())))
		until, _ := headway.Throttled(err)
		if !apierrors.IsTooManyRequests(err) || !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 10*time.Second || until.Sub(start) != 32*time.Second {
			t.Errorf("got %v after %v, to come back in %v", err, time.Since(start), until.Sub(start))
		}
	})
}

func TestWriteThatWouldDoHarmTwiceIsNotResentAfterA5xx(t *testing.T) {
	generated := metav1.ObjectMeta{GenerateName: "a-"}
	post := func(contentType string, meta metav1.ObjectMeta) func(*rest.Config) error {
		return func(cfg *rest.Config) error {
			cfg.ContentType = contentType
			_, err := core(cfg).ConfigMaps("ns").Create(context.Background(), &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
			return err
		}
	}
	patch := func(kind types.PatchType) func(*rest.Config) error {
		return func(cfg *rest.Config) error {
			_, err := core(cfg).ConfigMaps("ns").Patch(context.Background(), "a", kind, []byte("{}"), metav1.PatchOptions{})
			return err
		}
	}
	for name, tc := range map[string]struct {
		call   func(*rest.Config) error
		resent bool
	}{
		"generateName, protobuf": {post(runtime.ContentTypeProtobuf, generated), false},
		"generateName, JSON":     {post(runtime.ContentTypeJSON, generated), false},
		"a name too, protobuf":   {post(runtime.ContentTypeProtobuf, metav1.ObjectMeta{Name: "a", GenerateName: "a-"}), true},
		"a name too, JSON":       {post(runtime.ContentTypeJSON, metav1.ObjectMeta{Name: "a", GenerateName: "a-"}), true},
		"JSON patch":             {patch(types.JSONPatchType), false},
		"merge patch":            {patch(types.MergePatchType), true},
	} {
		for message, didNothing := range map[string]bool{"storage is unreachable": false, "before all known HTTP paths have been installed": true} {
			synctest.Test(t, func(t *testing.T) {
				b := newBackend(t, func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Retry-After", "1")
					http.Error(w, message, http.StatusServiceUnavailable)
				}, serve)
				if err := tc.call(kube.Wrap(b.config())); (err == nil) != (tc.resent || didNothing) {
					t.Errorf("%s, %s: got %v after %d attempts", name, message, err, len(b.seen()))
				}
			})
		}
	}
}

func TestUnauthorizedAfterAWait(t *testing.T) {
	unauthorized := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }
	for name, tc := range map[string]struct {
		token     string
		supersede bool
		want      int
	}{
		"is sent again, once":      {token: "token", want: 2},
		"stands with no token":     {want: 1},
		"stands for a latest-wins": {token: "token", supersede: true, want: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBackend(t, serve, unauthorized)
				cfg, ctx := b.config(), t.Context()
				cfg.QPS, cfg.Burst, cfg.BearerToken = 1, 1, tc.token
				if tc.supersede {
					ctx = headway.Supersede(ctx, "key")
				}
				client := core(kube.Wrap(cfg))
				must(t, get(ctx, client))
				_, err := client.ConfigMaps("ns").Update(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.UpdateOptions{})
				if sent := len(b.seen()) - 1; !apierrors.IsUnauthorized(err) || sent != tc.want {
					t.Errorf("got %v after %d attempts, want 401 after %d", err, sent, tc.want)
				}
			})
		})
	}
}
