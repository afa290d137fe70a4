package kube_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

func TestContextErrorsBlameNoLimiter(t *testing.T) {
	t.Parallel()
	c := server(t)
	// The one token is spent, so whatever comes back did not wait for the next.
	spent := func() *rest.Config {
		cfg := c.User()
		cfg.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(1.0/3600, 1)
		cfg.RateLimiter.Accept()
		return cfg
	}
	cause := errors.New("the user pressed stop")
	for _, tc := range []struct {
		name    string
		context func() (context.Context, context.CancelFunc)
		want    []error
	}{
		{"cancelled before", func() (context.Context, context.CancelFunc) {
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			return ctx, cancel
		}, []error{context.Canceled}},
		{"expired before", func() (context.Context, context.CancelFunc) {
			return context.WithTimeout(t.Context(), -time.Second)
		}, []error{context.DeadlineExceeded}},
		{"cancelled in the queue", func() (context.Context, context.CancelFunc) {
			ctx, cancel := context.WithCancelCause(t.Context())
			time.AfterFunc(time.Second, func() { cancel(cause) })
			return ctx, func() {}
		}, []error{context.Canceled, cause}},
		{"expires in the queue", func() (context.Context, context.CancelFunc) {
			return context.WithTimeout(t.Context(), time.Second)
		}, []error{context.DeadlineExceeded}},
	} {
		get := func(cfg *rest.Config) error {
			client := clientFor(cfg)
			ctx, cancel := tc.context()
			defer cancel()
			return getNamespace(ctx, client)
		}
		if err := get(spent()); err == nil || !strings.Contains(err.Error(), "rate") && !errors.Is(err, tc.want[0]) {
			t.Errorf("%s: the stock client gave %v", tc.name, err)
		} else if tc.name == "expires in the queue" && errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: the stock client's error passes errors.Is, so the scenario shows nothing: %v", tc.name, err)
		}
		err := get(kube.Wrap(spent()))
		t.Logf("%s: %v", tc.name, err)
		for _, want := range tc.want {
			if !errors.Is(err, want) || strings.Contains(strings.ToLower(err.Error()), "limiter") {
				t.Errorf("%s: got %v, want %v and no word of a limiter", tc.name, err, want)
			}
		}
	}
}

// withPlugin makes cfg get its token from an exec plug-in, and returns how to
// change that token. client-go keeps one that has no expiry until it sees a 401.
func withPlugin(t *testing.T, cfg *rest.Config) (issue func(token string, expired bool)) {
	const version = "client.authentication.k8s.io/v1"
	file := filepath.Join(t.TempDir(), "credential.json")
	cfg.BearerToken = ""
	cfg.ExecProvider = &clientcmdapi.ExecConfig{APIVersion: version, Command: "cat", Args: []string{file}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode}
	return func(token string, expired bool) {
		expiry := ""
		if expired {
			expiry = `,"expirationTimestamp":"2020-01-01T00:00:00Z"`
		}
		must(t, os.WriteFile(file, fmt.Appendf(nil, `{"apiVersion":%q,"kind":"ExecCredential","status":{"token":%q%s}}`, version, token, expiry), 0o600))
	}
}

func TestRequestOutwaitsItsToken(t *testing.T) {
	t.Parallel()
	const n = 10
	for name, renewed := range map[string]bool{"a fresh token succeeds": true, "a bad token still gets 401": false} {
		t.Run(name, func(t *testing.T) {
			c := server(t)
			ns, cfg, queue, pacer := namespace(t, c, 0), c.User(), newGate(), newPacer(t, headway.Policy{})
			cfg.RateLimiter = queue
			var wire scenario.Wire
			wire.Tap(cfg)
			issue := withPlugin(t, cfg)
			issue("one that the server no longer takes", true)

			job, _ := backlog(t, n, scenario.Creates(clientFor(kube.Wrap(cfg, kube.WithPacer(pacer))), ns))
			eventually(t, "all wait with the old token", func() bool { return mainLane(pacer).Waiting == n })
			if renewed {
				issue(c.User().BearerToken, false)
			}
			time.Sleep(200 * time.Millisecond) // a wait too short to matter gets the 401
			close(queue.open)

			result := job.Wait()
			objects, err := scenario.CountObjects(t.Context(), clientFor(c.Admin()), ns)
			must(t, err)
			if renewed && (result.Failed > 0 || objects != n) || !renewed && (result.Failed != n || !apierrors.IsUnauthorized(result.Err)) {
				t.Errorf("got %+v and %d objects", result, objects)
			}
			// Once one has got the fresh token, those after it need no second try.
			if sent := wire.Requests(); sent > 2*n || !renewed && sent != 2*n {
				t.Errorf("sent %d requests, want each of %d twice at most", sent, n)
			}
		})
	}
}
