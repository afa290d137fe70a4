package scale

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

func connectionRefused(func() *http.Response) (*http.Response, error) {
	return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
}

func (f fixture) refuseToStreamList() {
	f.failVerb("watch", func(serve func() *http.Response) (*http.Response, error) {
		if f.others == 1 {
			return status(http.StatusUnprocessableEntity), nil
		}
		return serve(), nil
	})
}

func TestFortyEightMinutesOfLoopsCostAtMostTenRequests(t *testing.T) {
	scenario(t, func(t *testing.T, f fixture) {
		f.cfg.Timeout = 30 * time.Second // must not cut the watch
		f.refuseToStreamList()           // the start that costs more requests
		c := f.synced(Options{})
		for range 288 {
			f.want(c, 5, 0)
			time.Sleep(10 * time.Second)
		}
		f.with(func() {
			if f.others > 10 {
				t.Errorf("%d lists and watches", f.others)
			}
		})
	})
}

func TestReadsSeeOwnWritesAtOnceAndOthersSoon(t *testing.T) {
	scenario(t, func(t *testing.T, f fixture) {
		c := f.synced(Options{})
		if _, err := c.Resize(f.ctx, web, wide, add(1)); err != nil {
			t.Fatal(err)
		}
		f.want(c, 6, 0)
		f.set(0)
		time.Sleep(2 * time.Second)
		f.want(c, 0, 0)
	})
}

func TestReadBeforeSyncGoesToTheServer(t *testing.T) {
	scenario(t, func(t *testing.T, f fixture) {
		f.failVerb("list watch", connectionRefused)
		c := f.client(Options{})
		f.want(c, 5, 1)
		f.want(c, 5, 1)
		ctx, cancel := context.WithTimeout(f.ctx, time.Second)
		defer cancel()
		if err := c.WaitForSync(ctx); !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("WaitForSync = %v, want the deadline and its reason", err)
		}
		f.failVerb("list watch get", connectionRefused)
		if n, err := c.Replicas(f.ctx, web); err == nil {
			t.Errorf("made up a count of %d", n)
		}
	})
}

func TestBrokenWatchSendsReadsToTheServer(t *testing.T) {
	for name, fault := range map[string]func(func() *http.Response) (*http.Response, error){
		"connection refused": connectionRefused,
		"throttled":          refuse(http.StatusTooManyRequests),
		"opens and closes":   func(func() *http.Response) (*http.Response, error) { return respond(http.StatusOK, ""), nil },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, f fixture) {
				c := f.synced(Options{})
				time.Sleep(4 * time.Minute)
				f.failVerb("list watch", fault)
				time.Sleep(time.Second)
				f.set(9)
				time.Sleep(118 * time.Second)
				f.want(c, 5, 0)
				time.Sleep(time.Second)
				for range 20 {
					f.want(c, 9, 1)
					time.Sleep(7 * time.Second)
				}

				f.failVerb("", nil)
				f.set(10)
				time.Sleep(2 * time.Minute)
				f.want(c, 10, 0)
			})
		})
	}
}

func TestSilentWatchIsReplaced(t *testing.T) {
	scenario(t, func(t *testing.T, f fixture) {
		f.with(func() { f.frozen = true })
		f.synced(Options{})
		time.Sleep(2*minWatch + time.Minute)
		f.with(func() {
			if f.others < 2 {
				t.Error("still on the first watch")
			}
		})
	})
}

func TestOwnWriteThatTheWatchNeverEchoesExpires(t *testing.T) {
	scenario(t, func(t *testing.T, f fixture) {
		f.with(func() { f.frozen = true })
		c := f.synced(Options{})
		if _, err := c.Resize(f.ctx, web, wide, add(1)); err != nil {
			t.Fatal(err)
		}
		f.set(9)
		f.want(c, 6, 0)
		time.Sleep(2 * time.Minute)
		f.want(c, 9, 1)
	})
}

func TestStoppedClientReadsFromTheServer(t *testing.T) {
	scenario(t, func(t *testing.T, f fixture) {
		c := f.synced(Options{})
		f.stop()
		f.set(9)
		f.want(c, 9, 1)
		if err := c.WaitForSync(t.Context()); err == nil {
			t.Error("a stopped client claims to be in sync")
		}
	})
}

func TestUnsetCountIsNotZero(t *testing.T) {
	scenario(t, func(_ *testing.T, f fixture) {
		f.want(f.synced(Options{ReplicasPath: ".spec.size"}), 5, 1)
	})
}

func TestWaitForSyncReportsWhatWaitingCannotFix(t *testing.T) {
	for _, code := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound} {
		scenario(t, func(t *testing.T, f fixture) {
			f.failVerb("watch", refuse(code))
			err := f.client(Options{}).WaitForSync(f.ctx)
			var status apierrors.APIStatus
			if !errors.As(err, &status) || !strings.Contains(err.Error(), "watch deployments.apps") {
				t.Errorf("%d: got %v", code, err)
			}
		})
	}
}

func (f fixture) informer(ctx context.Context) cache.SharedIndexInformer {
	const resync = 10 * time.Second
	informer := dynamicinformer.NewFilteredDynamicInformer(dynamic.NewForConfigOrDie(f.cfg), deployments, "", resync, nil, nil).Informer()
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return informer
}

func TestBorrowedInformerIsTrustedWhileItShowsLife(t *testing.T) {
	scenario(t, func(t *testing.T, f fixture) {
		ctx, stopInformer := context.WithCancel(f.ctx)
		defer stopInformer()
		c := f.synced(Options{Informer: f.informer(ctx)})
		f.want(c, 5, 1) // its contents could be of any age
		f.want(c, 5, 0)
		for n := range int32(10) {
			f.set(n)
			time.Sleep(time.Minute)
			f.want(c, n, 0)
		}

		f.failVerb("list watch", connectionRefused)
		time.Sleep(time.Second)
		f.set(20)
		time.Sleep(2 * time.Minute)
		f.want(c, 20, 1)
		f.want(c, 20, 0)

		stopInformer()
		time.Sleep(time.Minute)
		f.want(c, 20, 1)
		if err := c.WaitForSync(f.ctx); !errors.Is(err, errInformerStopped) {
			t.Errorf("WaitForSync = %v", err)
		}
	})
}

// bookmarked is an informer whose version moves without any event.
type bookmarked struct{ Informer }

func (bookmarked) LastSyncResourceVersion() string { return fmt.Sprint(time.Now().Unix() / 60) }

func TestBookmarksKeepABorrowedInformerTrusted(t *testing.T) {
	scenario(t, func(_ *testing.T, f fixture) {
		c := f.synced(Options{Informer: bookmarked{f.informer(f.ctx)}})
		f.want(c, 5, 1)
		for range 288 {
			time.Sleep(10 * time.Second)
			f.want(c, 5, 0)
		}
	})
}

func TestNewNamesBadInput(t *testing.T) {
	cfg := &rest.Config{Host: "http://127.0.0.1", Transport: &server{}}
	for _, tc := range []struct {
		cfg      *rest.Config
		resource schema.GroupVersionResource
		opts     Options
		want     string
	}{
		{nil, deployments, Options{}, "config is nil"},
		{cfg, schema.GroupVersionResource{Resource: "deployments"}, Options{}, "needs a version"},
		{cfg, deployments, Options{MaxStale: -1}, "negative"},
		{cfg, deployments, Options{Attempts: -1}, "negative"},
		{cfg, deployments, Options{Namespace: "a/b"}, "invalid Namespace"},
		{cfg, deployments, Options{LabelSelector: "a in"}, "invalid LabelSelector"},
		{cfg, deployments, Options{Informer: bookmarked{}, Namespace: "a"}, "its own scope"},
		{cfg, deployments, Options{ReplicasPath: "spec.size"}, "invalid ReplicasPath"},
		{cfg, deployments, Options{ReplicasPath: ".status.replicas"}, "invalid ReplicasPath"},
		{cfg, deployments, Options{ReplicasPath: ".spec..size"}, "invalid ReplicasPath"},
		{cfg, deployments, Options{ReplicasPath: ".spec.pools[0].size"}, "invalid ReplicasPath"},
	} {
		if _, err := New(t.Context(), tc.cfg, tc.resource, tc.opts); !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%+v: got %v, want %q", tc.opts, err, tc.want)
		}
	}
}
