package proxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestOnlyTheProxysTokenGetsThrough(t *testing.T) {
	var reached atomic.Int32
	f := start(t, setup{}, func(http.ResponseWriter, *http.Request) { reached.Add(1) })
	other := start(t, setup{}, func(http.ResponseWriter, *http.Request) {})
	bare := must(rest.HTTPClientFor(rest.AnonymousClientConfig(f.config)))
	token := f.config.BearerToken
	for name, values := range map[string][]string{
		"none":             nil,
		"empty":            {"Bearer "},
		"the cluster's":    {"Bearer " + upstreamToken},
		"another proxy's":  {"Bearer " + other.config.BearerToken},
		"cut short":        {"Bearer " + token[1:]},
		"another scheme":   {"Basic " + token},
		"ours and another": {"Bearer " + token, "Bearer " + upstreamToken},
	} {
		req := f.request(http.MethodGet, "/healthz", nil)
		req.Header["Authorization"] = values
		resp := must(bare.Do(req))
		if status := statusOf(t, resp); status.Code != http.StatusUnauthorized {
			t.Errorf("%s: got %+v, want 401", name, status)
		}
		resp.Body.Close()
	}
	resp := must(http.Get(strings.Replace(f.server.URL(), "https", "http", 1)))
	resp.Body.Close()
	if resp.StatusCode != http.StatusBadRequest {
		t.Errorf("plain HTTP got %s", resp.Status)
	}
	if f.do(http.MethodGet, "/healthz", nil); reached.Load() != 1 {
		t.Errorf("%d requests reached the server, want only the one with the token", reached.Load())
	}
	if s := f.server.Summary(); s.Requests != 1 || s.Refused != 7 {
		t.Errorf("counted %d requests and %d unauthorized", s.Requests, s.Refused)
	}
}

func TestRequestsStayOnTheConfiguredServer(t *testing.T) {
	var misdirected atomic.Int32
	elsewhere := start(t, setup{}, func(http.ResponseWriter, *http.Request) { misdirected.Add(1) }).backend.Listener.Addr().String()
	f := start(t, setup{tweak: func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { c.Server += "/clusters/a" }}, func(w http.ResponseWriter, r *http.Request) {
		if r.Host == elsewhere || !strings.HasPrefix(r.URL.Path, "/clusters/a/") || strings.Contains(r.URL.Path, "/../") {
			misdirected.Add(1)
		}
	})
	for line, want := range map[string]int{
		"GET https://" + elsewhere + "/api": 200,
		"GET //" + elsewhere + "/api":       200,
		"GET /api/v1/a..b":                  200,
		"CONNECT " + elsewhere:              400,
		"OPTIONS *":                         400,
		"GET /../b/api":                     400,
		"GET /%2e%2e/b/api":                 400,
	} {
		conn := must(tls.Dial("tcp", f.server.listener.Addr().String(), must(rest.TLSConfigFor(f.config))))
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n\r\n", line, elsewhere, f.config.BearerToken)
		if resp := must(http.ReadResponse(bufio.NewReader(conn), nil)); resp.StatusCode != want {
			t.Errorf("%s: got %s, want %d", line, resp.Status, want)
		}
		conn.Close()
	}
	if misdirected.Load() > 0 {
		t.Errorf("%d requests left the cluster", misdirected.Load())
	}
}

func TestListensOnlyOnLoopback(t *testing.T) {
	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0", "example.invalid:0", "8443"} {
		if l, err := listenLoopback(addr); err == nil || !strings.Contains(err.Error(), "such as 127.0.0.1:8443") {
			t.Errorf("%s: got %v, %v", addr, l, err)
		}
	}
	must(listenLoopback("localhost:0")).Close()
}

func TestKubeconfigHoldsNoUpstreamCredential(t *testing.T) {
	f := start(t, setup{}, func(http.ResponseWriter, *http.Request) {})
	data := f.kubeconfig
	if bytes.Contains(data, []byte(upstreamToken)) || bytes.Contains(data, []byte(f.backend.URL)) || len(f.config.KeyData) > 0 {
		t.Errorf("the kubeconfig gives the cluster away:\n%s", data)
	}
}

func TestDrainFinishesQueuedRequestsAndEndsWatches(t *testing.T) {
	release := make(chan struct{})
	f := start(t, setup{policy: oneAtATime(0)}, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			return
		}
		<-release
	})
	streams := map[string]*http.Response{}
	for _, path := range []string{configMaps + "?watch=1", "/api/v1/watch/pods", "/apis/apps/v1/watch/namespaces/a/deployments/b"} {
		streams[path] = f.do(http.MethodGet, path, nil)
	}
	codes := make(chan int)
	for range 4 {
		go func() { codes <- f.do(http.MethodPost, configMaps, strings.NewReader("{}")).StatusCode }()
	}
	f.awaitWaiting(3)

	drained := make(chan error, 1)
	go func() { drained <- f.server.Drain(t.Context()) }()
	for path, watch := range streams {
		if _, err := io.ReadAll(watch.Body); err != nil {
			t.Errorf("the watch of %s ended with %v", path, err)
		}
	}
	if len(drained) > 0 {
		t.Error("the drain ended with requests open")
	}
	close(release)
	for range 4 {
		if code := <-codes; code != http.StatusOK {
			t.Errorf("a request got %d", code)
		}
	}
	if err := <-drained; err != nil {
		t.Error(err)
	}
}

func TestTellsWatchesFromNamesakes(t *testing.T) {
	for path, want := range map[string]bool{
		"/api/v1/pods?watch=true":                          true,
		"/k8s/clusters/c1/api/v1/watch/pods":               true,
		"/apis/example.com/v1beta1/watch/widgets":          true,
		"/api/v1/pods?watch=false":                         false,
		"/api/v1/namespaces/watch/pods":                    false,
		"/api/v1/namespaces/api/pods/watch/log":            false,
		"/api/v1/nodes/a/proxy/api/v1/watch/pods":          false,
		"/apis/apps/v1/namespaces/apis/deployments/watch/": false,
	} {
		if got := watches(httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)); got != want {
			t.Errorf("%s is a watch: got %t", path, got)
		}
	}
}

func TestDrainGivesUpWithItsContext(t *testing.T) {
	f := start(t, setup{}, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	f.do(http.MethodGet, configMaps, nil)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := f.server.Drain(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
