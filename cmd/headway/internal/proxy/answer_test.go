package proxy

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// The server dies between an answer's headers and its end.
func TestAnswerThatIsCutOffIsExplained(t *testing.T) {
	for _, protocol := range []string{"h2", "http/1.1"} {
		for _, tc := range []struct {
			method, contentType, length string
			code                        int32
			retryAfter                  string
		}{
			{"POST", "application/json", "100", 502, ""},
			{"POST", "application/vnd.kubernetes.protobuf", "", 502, ""},
			{"PATCH", "application/json; charset=utf-8", "", 502, ""},
			{"PUT", "application/cbor", "", 502, ""},
			{"GET", "application/json", "100", 503, "1"},
		} {
			t.Run(fmt.Sprint(protocol, tc), func(t *testing.T) {
				var attempts atomic.Int32
				f := start(t, setup{http1: protocol != "h2"}, func(w http.ResponseWriter, _ *http.Request) {
					attempts.Add(1)
					w.Header().Set("Content-Type", tc.contentType)
					if tc.length != "" {
						w.Header().Set("Content-Length", tc.length)
					}
					fmt.Fprint(w, "{")
					w.(http.Flusher).Flush()
					panic(http.ErrAbortHandler)
				})
				resp, err := f.client.Do(f.request(tc.method, configMaps+"/a", nil))
				if err != nil {
					t.Fatal(err)
				}
				defer resp.Body.Close()
				status := statusOf(t, resp)
				if status.Code != tc.code || !strings.Contains(status.Message, "answered 200 OK") || resp.Header.Get("Retry-After") != tc.retryAfter || attempts.Load() != 1 {
					t.Errorf("got %+v and %v after %d attempts", status, resp.Header, attempts.Load())
				}
			})
		}
	}
}

func TestAnswerPassesWholeAtAnyLength(t *testing.T) {
	f := start(t, setup{}, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Method != http.MethodPost {
			w.Header().Set("Content-Length", r.URL.RawQuery)
		}
		w.(http.Flusher).Flush()
		fmt.Fprint(w, digits(must(strconv.Atoi(r.URL.RawQuery))))
	})
	for _, size := range []int{0, 1, heldBack - 1, heldBack, heldBack + 1, 5 * heldBack} {
		for method, want := range map[string]string{"GET": digits(size), "POST": digits(size), "HEAD": ""} {
			resp := f.do(method, fmt.Sprint(configMaps, "?", size), nil)
			if got, err := io.ReadAll(resp.Body); err != nil || string(got) != want {
				t.Errorf("%s of %d bytes: got %s with %d, %v", method, size, resp.Status, len(got), err)
			}
			if size < heldBack && resp.ContentLength != int64(size) {
				t.Errorf("%s of %d bytes: the answer states a length of %d", method, size, resp.ContentLength)
			}
		}
	}
}

func digits(n int) string { return strings.Repeat("0123456789", n/10+1)[:n] }

// The server sends a line only after the client has read the one before.
func TestStreamsPassWithoutBuffering(t *testing.T) {
	for _, tc := range []struct{ method, path, contentType string }{
		{"GET", configMaps + "?watch=true", "application/json"},
		{"GET", "/api/v1/watch/configmaps", "application/json"},
		{"GET", "/api/v1/namespaces/default/pods/a/log?follow=true", "text/plain"},
		{"POST", "/api/v1/namespaces/default/services/a/proxy/chat", "application/json"},
		{"POST", "/apis/example.com/v1/things/a/events", "text/event-stream"},
		{"POST", "/apis/example.com/v1/things/a/events", "application/json;stream=watch"},
	} {
		lines := make(chan string)
		f := start(t, setup{}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", tc.contentType)
			w.(http.Flusher).Flush()
			for line := range lines {
				fmt.Fprint(w, line)
				w.(http.Flusher).Flush()
			}
		})
		body := bufio.NewReader(f.do(tc.method, tc.path, nil).Body)
		for _, line := range []string{"a\n", "b\n", "c\n"} {
			lines <- line
			if got := must(body.ReadString('\n')); got != line {
				t.Errorf("%v: got %q, want %q", tc, got, line)
			}
		}
		close(lines)
	}
}

func TestOnlyAWatchThatIsCutEndsCleanly(t *testing.T) {
	f := start(t, setup{}, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "{}")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	for path, clean := range map[string]bool{
		configMaps + "?watch=1": true, configMaps + "?watch=false": false, configMaps: false,
		"/api/v1/namespaces/default/services/a/proxy/b?watch=1": false,
	} {
		resp, err := f.client.Do(f.request(http.MethodGet, path, nil))
		if err == nil {
			_, err = io.ReadAll(resp.Body)
			resp.Body.Close()
		}
		if (err == nil) != clean {
			t.Errorf("%s ended with %v", path, err)
		}
	}
}
