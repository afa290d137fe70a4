package kube_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/headway/headway/kube"
)

// slowLimiter makes every request wait long enough for a 401 to be blamed on the wait.
type slowLimiter struct{ flowcontrol.RateLimiter }

func (slowLimiter) Wait(context.Context) error {
	time.Sleep(150 * time.Millisecond)
	return nil
}

// A plug-in that gives no expiry is run again only when client-go sees a 401.
func TestExecPluginRefreshesItsTokenAfterAWait(t *testing.T) {
	for name, tc := range map[string]struct {
		wrap      func(*rest.Config) *rest.Config
		calls     int
		stillOld  bool // the plug-in has no better token
		wantError bool
	}{
		"stock":         {wrap: func(cfg *rest.Config) *rest.Config { return cfg }, calls: 1, wantError: true},
		"wrapped":       {wrap: func(cfg *rest.Config) *rest.Config { return kube.Wrap(cfg) }, calls: 3},
		"wrapped twice": {wrap: func(cfg *rest.Config) *rest.Config { return kube.Wrap(kube.Wrap(cfg)) }, calls: 1},
		"revoked":       {wrap: func(cfg *rest.Config) *rest.Config { return kube.Wrap(cfg) }, calls: 1, stillOld: true, wantError: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			credential, runs := filepath.Join(t.TempDir(), "credential"), filepath.Join(t.TempDir(), "runs")
			issue := func(token string) {
				must(t, os.WriteFile(credential, fmt.Appendf(nil,
					`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}`, token), 0o600))
			}
			var rotated atomic.Bool
			cfg := overTLS(t, 2, func(w http.ResponseWriter, r *http.Request) {
				if rotated.Load() && r.Header.Get("Authorization") != "Bearer fake-new" {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				serve(w, r)
			})
			cfg.RateLimiter = slowLimiter{flowcontrol.NewFakeAlwaysRateLimiter()}
			cfg.ExecProvider = &clientcmdapi.ExecConfig{
				APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
				Command: "sh", Args: []string{"-c", `echo >> "$1"; cat "$0"`, credential, runs},
				ProvideClusterInfo: true, Config: &runtime.Unknown{Raw: []byte(`{"audience":"test"}`)},
			}
			client := core(tc.wrap(cfg))
			issue("fake-old")
			must(t, get(t.Context(), client))

			if rotated.Store(true); !tc.stillOld {
				issue("fake-new")
			}
			together(t, tc.calls, func() error {
				if err := get(t.Context(), client); apierrors.IsUnauthorized(err) != tc.wantError || !tc.wantError && err != nil {
					return fmt.Errorf("got %v", err)
				}
				return nil
			})
			log, err := os.ReadFile(runs)
			must(t, err)
			if n := strings.Count(string(log), "\n"); n != 2 && !tc.stillOld {
				t.Errorf("the plug-in ran %d times, want once for each token", n)
			}
		})
	}
}

func TestOnlyTheConfigsOwnTokenIsRefreshedAfterAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "token")
		must(t, os.WriteFile(path, []byte("fake-old"), 0o600))
		var sent []string
		cfg := newBackend(t, func(w http.ResponseWriter, r *http.Request) {
			sent = append(sent, r.Header.Get("Authorization"))
			serve(w, r)
		}).config()
		cfg.QPS, cfg.Burst, cfg.BearerTokenFile = 0.01, 1, path
		cfg = kube.Wrap(cfg)
		other := rest.CopyConfig(cfg)
		other.BearerTokenFile, other.BearerToken = "", "fake-other"
		time.AfterFunc(10*time.Second, func() { must(t, os.WriteFile(path, []byte("fake-new"), 0o600)) })
		for _, cfg := range []*rest.Config{cfg, other} {
			client := core(cfg)
			together(t, 2, func() error { return get(t.Context(), client) })
		}
		if want := []string{"Bearer fake-old", "Bearer fake-new", "Bearer fake-other", "Bearer fake-other"}; !slices.Equal(sent, want) {
			t.Errorf("sent %q, want %q", sent, want)
		}
	})
}
