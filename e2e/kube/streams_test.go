package kube_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"
	spdyserver "k8s.io/apimachinery/pkg/util/httpstream/spdy"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport/spdy"
	wsclient "k8s.io/client-go/transport/websocket"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

// No kubelet runs here, so these tests put client-go's real dialers against
// loopback servers that echo.

const protocol = "echo.headway.test"

func streamServer(t *testing.T, handler http.HandlerFunc) *rest.Config {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL, BearerToken: "token", TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
}

func TestLogStreamsArriveAsTheyAreWritten(t *testing.T) {
	lines := make(chan string, 1)
	pacer := newPacer(t, headway.Policy{MaxLimit: 1})
	client := clientFor(kube.Wrap(streamServer(t, func(w http.ResponseWriter, r *http.Request) {
		for {
			w.(http.Flusher).Flush()
			select {
			case line := <-lines:
				fmt.Fprintln(w, line)
			case <-r.Context().Done():
				return
			}
		}
	}), kube.WithPacer(pacer)))
	stream, err := client.CoreV1().Pods("ns").GetLogs("a", &corev1.PodLogOptions{Follow: true}).Stream(t.Context())
	must(t, err)
	defer stream.Close()
	reader := bufio.NewScanner(stream)
	for _, line := range []string{"first", "second"} {
		if lines <- line; !reader.Scan() || reader.Text() != line || mainLane(pacer).InFlight > 0 {
			t.Errorf("got %q (%v) with %d in flight, want %q and none", reader.Text(), reader.Err(), mainLane(pacer).InFlight, line)
		}
	}
}

func echoSPDY(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{protocol}); err != nil {
		return
	}
	conn := spdyserver.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() { <-replied; _, _ = io.Copy(stream, stream) }()
		return nil
	})
	if conn != nil {
		<-conn.CloseChan()
	}
}

func dialSPDY(t *testing.T, cfg *rest.Config, target *url.URL) io.ReadWriter {
	rt, upgrader, err := spdy.RoundTripperFor(cfg)
	must(t, err)
	conn, _, err := spdy.NewDialer(upgrader, &http.Client{Transport: rt}, http.MethodPost, target).Dial(protocol)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	stream, err := conn.CreateStream(http.Header{})
	must(t, err)
	return stream
}

func echoWebSocket(w http.ResponseWriter, r *http.Request) {
	if conn, err := (&websocket.Upgrader{Subprotocols: []string{protocol}}).Upgrade(w, r, nil); err == nil {
		defer conn.Close()
		_, _ = io.Copy(conn.NetConn(), conn.NetConn())
	}
}

func dialWebSocket(t *testing.T, cfg *rest.Config, target *url.URL) io.ReadWriter {
	rt, holder, err := wsclient.RoundTripperFor(cfg)
	must(t, err)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, target.String(), nil)
	must(t, err)
	conn, err := wsclient.Negotiate(rt, holder, req, protocol)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn.NetConn()
}

func TestUpgradesPassUntouched(t *testing.T) {
	for name, tc := range map[string]struct {
		echo http.HandlerFunc
		dial func(*testing.T, *rest.Config, *url.URL) io.ReadWriter
	}{"SPDY": {echoSPDY, dialSPDY}, "WebSocket": {echoWebSocket, dialWebSocket}} {
		t.Run(name, func(t *testing.T) {
			const path = "/api/v1/namespaces/ns/pods/a/exec?command=cat"
			server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.RequestURI != path || r.Header.Get("Authorization") != "Bearer token" {
					t.Errorf("got %s with %v", r.RequestURI, r.Header)
				}
				tc.echo(w, r)
			}))
			t.Cleanup(server.Close)
			target, err := url.Parse(server.URL + path)
			must(t, err)
			// As in stock, neither the limiter nor the timeout applies.
			pacer := newPacer(t, headway.Policy{})
			stream := tc.dial(t, kube.Wrap(&rest.Config{
				Host: server.URL, BearerToken: "token", TLSClientConfig: rest.TLSClientConfig{Insecure: true},
				RateLimiter: newGate(), Timeout: time.Nanosecond,
			}, kube.WithPacer(pacer)), target)

			fmt.Fprintln(stream, "hello")
			if got, err := bufio.NewReader(stream).ReadString('\n'); got != "hello\n" || pacer.Stats().Total.Requests > 0 {
				t.Errorf("got %q (%v), and the Pacer saw %d requests", got, err, pacer.Stats().Total.Requests)
			}
		})
	}
}
