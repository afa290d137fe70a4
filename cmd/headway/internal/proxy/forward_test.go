package proxy

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestRequestPassesUnchangedButForItsCredentials(t *testing.T) {
	const uri = configMaps + "/a%2Fb?fieldManager=x&odd=a;b"
	f := start(t, setup{tweak: func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { c.Server += "/gateway/" }}, func(w http.ResponseWriter, r *http.Request) {
		h := r.Header
		w.Header().Add("Warning", `299 - "old"`)
		w.Header().Set("Location", "https://"+r.Host+"/gateway/openapi/v3?hash=1")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintln(w, r.Method, r.RequestURI, h["Authorization"], h["User-Agent"], h["Impersonate-User"], h["X-Forwarded-For"], string(must(io.ReadAll(r.Body))))
	})
	req := f.request(http.MethodPatch, uri, strings.NewReader("body"))
	req.Header.Set("User-Agent", "tool/1")
	req.Header.Set("Impersonate-User", "someone")
	resp := must(f.client.Do(req))
	defer resp.Body.Close()
	got := []string{resp.Status, resp.Header.Get("Warning"), resp.Header.Get("Location"), string(must(io.ReadAll(resp.Body)))}
	want := []string{"201 Created", `299 - "old"`, f.server.URL() + "/openapi/v3?hash=1",
		"PATCH /gateway" + uri + " [Bearer " + upstreamToken + "] [tool/1] [someone] [] body\n"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestBodyIsReplayedUpToTheLimit(t *testing.T) {
	for _, tc := range []struct {
		size           int
		chunked        bool
		code, attempts int
	}{
		{0, true, 200, 2},
		{ReplayLimit, false, 200, 2},
		{ReplayLimit, true, 200, 2},
		{ReplayLimit + 1, false, 429, 1},
		{ReplayLimit + 100_000, true, 429, 1},
	} {
		t.Run(fmt.Sprint(tc.size, tc.chunked), func(t *testing.T) {
			data := make([]byte, tc.size)
			must(rand.Read(data))
			var attempts atomic.Int32
			f := start(t, setup{policy: quickRetries(5)}, func(w http.ResponseWriter, r *http.Request) {
				if got, err := io.ReadAll(r.Body); err != nil || !bytes.Equal(got, data) {
					t.Errorf("the server got %d bytes, %v", len(got), err)
				}
				if attempts.Add(1) == 1 {
					reject(w)
				}
			})
			var body io.Reader = bytes.NewReader(data)
			if tc.chunked {
				body = struct{ io.Reader }{body}
			}
			if resp := f.do(http.MethodPost, configMaps, body); resp.StatusCode != tc.code || int(attempts.Load()) != tc.attempts {
				t.Errorf("got %s after %d attempts, want %d after %d", resp.Status, attempts.Load(), tc.code, tc.attempts)
			}
		})
	}
}

func TestClientRetriesDontMultiplyOurs(t *testing.T) {
	var attempts atomic.Int32
	f := start(t, setup{policy: quickRetries(3)}, func(w http.ResponseWriter, _ *http.Request) {
		attempts.Add(1)
		reject(w)
	})
	_, err := f.clientset().CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{}, metav1.CreateOptions{})
	if !apierrors.IsTooManyRequests(err) || attempts.Load() != 3 {
		t.Errorf("got %v after %d attempts, want a 429 after 3", err, attempts.Load())
	}
}

func TestShedRequestsRetryAfterGrowsWithTheQueue(t *testing.T) {
	retryAfter := func(queue int) int {
		var hold atomic.Bool
		f := start(t, setup{policy: oneAtATime(queue)}, func(_ http.ResponseWriter, r *http.Request) {
			if hold.Load() {
				<-r.Context().Done()
			}
			time.Sleep(100 * time.Millisecond)
		})
		for range 3 {
			f.do(http.MethodPost, configMaps, nil)
		}
		hold.Store(true)
		for range queue + 1 {
			go func() {
				if resp, err := f.client.Do(f.request(http.MethodPost, configMaps, nil)); err == nil {
					resp.Body.Close()
				}
			}()
		}
		f.awaitWaiting(queue)
		resp := f.do(http.MethodPost, configMaps, nil)
		if status := statusOf(t, resp); status.Code != http.StatusTooManyRequests || !strings.Contains(status.Message, "headway") {
			t.Errorf("got %+v", status)
		}
		return must(strconv.Atoi(resp.Header.Get("Retry-After")))
	}
	if short, long := retryAfter(2), retryAfter(400); short < 1 || long <= short {
		t.Errorf("Retry-After is %d behind 2 requests and %d behind 400", short, long)
	}
}

// rotating attaches whichever token is current, above the queue, as an exec plug-in does.
type rotating struct{ token *atomic.Value }

func (rotating) Login() error { return nil }

func (r rotating) WrapTransport(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if req.Header.Get("Authorization") == "" {
			req.Header.Set("Authorization", r.token.Load().(string))
		}
		return next.RoundTrip(req)
	})
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestCredentialsThatExpireInTheQueueAreRenewed(t *testing.T) {
	var token atomic.Value
	token.Store("old")
	provider := rand.Text()
	err := rest.RegisterAuthProviderPlugin(provider, func(string, map[string]string, rest.AuthProviderConfigPersister) (rest.AuthProvider, error) {
		return rotating{&token}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	var first sync.Once
	arrived, release := make(chan struct{}), make(chan struct{})
	tweak := func(_ *clientcmdapi.Cluster, u *clientcmdapi.AuthInfo) {
		u.Token, u.AuthProvider = "", &clientcmdapi.AuthProviderConfig{Name: provider}
	}
	f := start(t, setup{policy: oneAtATime(0), tweak: tweak}, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != token.Load() {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		first.Do(func() { close(arrived); <-release })
		must(io.Copy(w, r.Body))
	})
	answers := make(chan string)
	for range 2 {
		go func() {
			resp := f.do(http.MethodPost, configMaps, strings.NewReader("body"))
			answers <- resp.Status + " " + string(must(io.ReadAll(resp.Body)))
		}()
	}
	<-arrived
	f.awaitWaiting(1)
	time.Sleep(150 * time.Millisecond) // long enough for the 401 to be our doing
	token.Store("new")
	close(release)
	for range 2 {
		if got := <-answers; got != "200 OK body" {
			t.Errorf("got %q", got)
		}
	}
}

func TestLostConnectionIsExplainedAndNoWriteRepeats(t *testing.T) {
	var (
		f        *fixture
		attempts atomic.Int32
	)
	f = start(t, setup{}, func(_ http.ResponseWriter, r *http.Request) {
		if attempts.Add(1) <= 2 {
			go f.backend.CloseClientConnections()
			<-r.Context().Done()
		}
	})
	client := f.clientset().CoreV1()
	_, err := client.ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{}, metav1.CreateOptions{})
	if err == nil || !strings.Contains(err.Error(), "may or may not have taken effect") || attempts.Load() != 1 {
		t.Errorf("a create got %v after %d attempts", err, attempts.Load())
	}
	// As without a proxy, client-go repeats a read.
	if err := client.RESTClient().Get().AbsPath(configMaps).Do(t.Context()).Error(); err != nil || attempts.Load() != 3 {
		t.Errorf("a list got %v, and the server saw %d requests", err, attempts.Load())
	}
}

func withPassword(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
	c.Server = strings.Replace(c.Server, "//", "//me:password@", 1)
}

func TestServerThatIsDown(t *testing.T) {
	f := start(t, setup{tweak: withPassword}, func(http.ResponseWriter, *http.Request) {})
	f.backend.CloseClientConnections()
	f.backend.Close()
	f.do(http.MethodGet, configMaps, nil) // uses up the dead connection
	for _, tc := range []struct {
		method, path string
		code         int32
	}{{"POST", configMaps, 503}, {"GET", configMaps, 503}, {"GET", configMaps + "?watch=true", 429}} {
		resp := f.do(tc.method, tc.path, nil)
		status := statusOf(t, resp)
		if status.Code != tc.code || !strings.Contains(status.Message, f.backend.URL) || strings.Contains(status.Message, "password") || resp.Header.Get("Retry-After") != "" {
			t.Errorf("%s %s: got %+v, %v", tc.method, tc.path, status, resp.Header)
		}
	}
}
