package kube_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

// stream sends the start of a body, and no more.
func stream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, " ")
	w.(http.Flusher).Flush()
	hang(w, r)
}

func TestTimeoutEndsWhatItEndsInStock(t *testing.T) {
	const timeout = 5 * time.Second
	for name, tc := range map[string]struct {
		answer http.HandlerFunc
		call   func(context.Context, *rest.Config) error
	}{
		"no answer":    {hang, everyClient["typed, protobuf"]},
		"endless body": {stream, everyClient["dynamic"]},
		"discovery":    {hang, everyClient["discovery"]},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBackend(t, tc.answer)
				cfg := b.config()
				cfg.Timeout = timeout
				for _, cfg := range []*rest.Config{cfg, kube.Wrap(cfg)} {
					start := time.Now()
					if err := tc.call(t.Context(), cfg); !utilnet.IsTimeout(err) || time.Since(start) != timeout {
						t.Errorf("got %v after %v", err, time.Since(start))
					}
				}
				if seen := b.seen(); seen[0].uri != seen[1].uri {
					t.Errorf("stock asked for %s, and wrapped for %s", seen[0].uri, seen[1].uri)
				}
			})
		})
	}
}

func TestTimeoutEndsAWatchQuietly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := newBackend(t, stream).config()
		cfg.Timeout = 5 * time.Second
		start := time.Now()
		w, err := core(kube.Wrap(cfg)).ConfigMaps("ns").Watch(t.Context(), metav1.ListOptions{})
		must(t, err)
		if event, open := <-w.ResultChan(); open || time.Since(start) != cfg.Timeout {
			t.Errorf("got %+v after %v", event, time.Since(start))
		}
	})
}

func TestTimeoutStartsAtTheFirstSend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackend(t, serve, reject("1"))
		cfg := b.config()
		cfg.QPS, cfg.Burst, cfg.Timeout = 0.05, 1, 5*time.Second
		client := core(kube.Wrap(cfg))
		must(t, get(t.Context(), client))
		// It waits 20 s for the ceiling, which then allows no retry in time.
		start := time.Now()
		err := get(t.Context(), client)
		if took := time.Since(start).Round(time.Millisecond); !apierrors.IsTooManyRequests(err) || len(b.seen()) != 2 || took > 25*time.Second {
			t.Errorf("got %v after %v and %d requests", err, took, len(b.seen()))
		}
	})
}

func TestTimeoutSetAfterWrapReplacesTheEarlierOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackend(t, hang)
		cfg := b.config()
		cfg.Timeout = 2 * time.Second
		cfg = kube.Wrap(cfg)
		cfg.Timeout = 9 * time.Second
		start := time.Now()
		err := create(t.Context(), core(cfg))
		if uri := b.seen()[0].uri; !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != cfg.Timeout || !strings.HasSuffix(uri, "?timeout=9s") {
			t.Errorf("%s gave %v after %v", uri, err, time.Since(start))
		}
	})
}

func TestOnlyAListHoldsASeatWhileItStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := newPacer(t, headway.Policy{})
		client := core(kube.Wrap(newBackend(t, stream).config(), kube.WithPacer(pacer)))
		inFlight := func() int { return pacer.Stats().Lanes[1].InFlight }
		open := func(req *rest.Request) io.Closer {
			body, err := req.Stream(t.Context())
			must(t, err)
			t.Cleanup(func() { body.Close() })
			return body
		}
		open(client.Pods("ns").GetLogs("a", &corev1.PodLogOptions{Follow: true}))
		open(client.RESTClient().Get().Resource("pods").Param("watch", "true"))
		open(client.RESTClient().Get().Resource("pods").Name("a"))
		if inFlight() != 0 {
			t.Errorf("a log, a watch and a forgotten body hold %d seats", inFlight())
		}
		list := open(client.RESTClient().Get().Resource("pods"))
		open(client.RESTClient().Get().Resource("pods"))
		if list.Close(); inFlight() != 1 {
			t.Errorf("an open list and a closed one hold %d seats", inFlight())
		}
		time.Sleep(6 * time.Second)
		if inFlight() != 0 {
			t.Error("a forgotten list keeps its seat")
		}
	})
}

func TestProxiedAnswerPassesUnread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := newBackend(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
			w.(http.Flusher).Flush()
			hang(w, r)
		}).config()
		client, err := rest.HTTPClientFor(kube.Wrap(cfg))
		must(t, err)
		resp, err := client.Get(cfg.Host + "/api/v1/namespaces/ns/services/a/proxy/events")
		must(t, err)
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusServiceUnavailable || resp.Header.Get("Retry-After") != "1" {
			t.Errorf("got %+v", resp)
		}
	})
}

func TestTypedListsAndWatchesStateNoTimeoutAsInStock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackend(t, serve)
		cfg := b.config()
		cfg.Timeout = 5 * time.Second
		for _, cfg := range []*rest.Config{cfg, kube.Wrap(cfg)} {
			api := core(cfg).ConfigMaps("ns")
			_, _ = api.List(t.Context(), metav1.ListOptions{Limit: 1}) // the answer is no list
			w, err := api.Watch(t.Context(), metav1.ListOptions{})
			must(t, err)
			w.Stop()
		}
		for i, want := range []string{"?limit=1", "?watch=true", "?limit=1", "?watch=true"} {
			if uri := b.seen()[i].uri; !strings.HasSuffix(uri, want) {
				t.Errorf("request %d was for %s, want %s", i, uri, want)
			}
		}
	})
}
