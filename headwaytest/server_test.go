package headwaytest_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/headway/headway/headwaytest"
	"github.com/headway/headway/kube"
)

func TestReadSurvivesThrottling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := headwaytest.NewServer(nil)
		server.Throttle(headwaytest.Throttle{Times: 3, RetryAfter: 10 * time.Second})
		client := kubernetes.NewForConfigOrDie(kube.Wrap(&rest.Config{Host: "http://test.invalid", Transport: server}))

		start := time.Now()
		_, err := client.CoreV1().Pods("default").Get(t.Context(), "web", metav1.GetOptions{})
		if err != nil || server.Counts().Rejected != 3 || time.Since(start) < 30*time.Second {
			t.Errorf("got %v after %v and %+v", err, time.Since(start), server.Counts())
		}
	})
}

func TestThrottleHitsMatchingRequestsUntilRecover(t *testing.T) {
	server := headwaytest.NewServer(nil)
	url := server.Start(t)
	expect := func(path string, code int, retryAfter string) {
		t.Helper()
		resp, err := http.Get(url + path)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode != code || resp.Header.Get("Retry-After") != retryAfter {
			t.Errorf("%s: got %d with %v", path, resp.StatusCode, resp.Header)
		}
	}
	expect("/a", 200, "")
	server.Throttle(headwaytest.Throttle{RetryAfter: 1100 * time.Millisecond, Match: func(r *http.Request) bool { return r.URL.Path == "/a" }})
	expect("/a", 429, "2")
	expect("/b", 200, "")
	server.Throttle(headwaytest.Throttle{RetryAfter: -time.Millisecond})
	expect("/b", 429, "0")
	server.Recover()
	expect("/a", 200, "")
	if got := server.Counts(); got != (headwaytest.Counts{Served: 3, Rejected: 2}) {
		t.Errorf("got %+v", got)
	}
}

func TestInFlightRejectsOnlyTheExcessAndFreesSeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := headwaytest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		server.Throttle(headwaytest.Throttle{InFlight: 3})
		for range 2 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			var calls sync.WaitGroup
			for range 10 {
				calls.Go(func() {
					req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://test.invalid", nil)
					if resp, err := server.RoundTrip(req); !errors.Is(err, context.DeadlineExceeded) && resp.StatusCode != 429 {
						t.Errorf("got %s, want a rejection or the deadline", resp.Status)
					}
				})
			}
			calls.Wait()
			cancel()
		}
		if got := server.Counts(); got != (headwaytest.Counts{Served: 6, Rejected: 14}) {
			t.Errorf("got %+v", got)
		}
	})
}
