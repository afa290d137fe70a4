package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	// kubectl has this provider too.
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"
)

const (
	// connectTimeout is how long the server has to take a connection at the start.
	connectTimeout = 15 * time.Second
	// answerTimeout is how long its first answer is awaited. A server that is too
	// busy to give one is the reason to use the proxy, not a reason to stop.
	answerTimeout = 2 * time.Second
)

// A Source says where to find the cluster. Its fields are kubectl's flags.
type Source struct {
	Kubeconfig, Context, Namespace string
}

// An Upstream is the cluster behind the proxy.
type Upstream struct {
	Config *rest.Config
	// ContextName and Context keep their values in the written kubeconfig, so that
	// a script that names its context still works.
	ContextName string
	Context     clientcmdapi.Context
	// Files are the kubeconfig files that were looked for.
	Files []string
}

// Load finds the cluster as kubectl does: in the named file, else in $KUBECONFIG,
// else in ~/.kube/config, else from the Pod's service account.
func (s Source) Load() (*Upstream, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.WarnIfAllMissing = s.Kubeconfig, false
	files := rules.GetLoadingPrecedence()
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{
		CurrentContext: s.Context,
		Context:        clientcmdapi.Context{Namespace: s.Namespace},
	})
	raw, err := loader.RawConfig()
	switch {
	case s.Kubeconfig != "" && errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the kubeconfig %q does not exist", s.Kubeconfig)
	case err != nil:
		return nil, plain(err)
	}
	name := cmp.Or(s.Context, raw.CurrentContext)
	if name != "" && raw.Contexts[name] == nil {
		return nil, fmt.Errorf("no context %q in %q, %s", name, joinPaths(files), listContexts(raw))
	}

	up := &Upstream{ContextName: cmp.Or(name, "headway"), Files: files}
	up.Config, err = loader.ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err) && name == "" && len(raw.Contexts) > 0:
		return nil, fmt.Errorf("no current context in %q, %s: pass --context", joinPaths(files), listContexts(raw))
	case clientcmd.IsEmptyConfig(err):
		return nil, fmt.Errorf("found no cluster in %q, and this is not a Pod: pass --kubeconfig, or set KUBECONFIG", joinPaths(files))
	case err != nil:
		return nil, plain(err)
	}
	if c := raw.Contexts[name]; c != nil {
		up.Context = clientcmdapi.Context{Cluster: c.Cluster, AuthInfo: c.AuthInfo, Namespace: cmp.Or(s.Namespace, c.Namespace)}
	} else if up.Context.Namespace, _, err = loader.Namespace(); err != nil {
		return nil, plain(err)
	}
	up.Context.Cluster = cmp.Or(up.Context.Cluster, "headway")
	up.Context.AuthInfo = cmp.Or(up.Context.AuthInfo, "headway")
	return up, nil
}

func joinPaths(files []string) string { return strings.Join(files, string(os.PathListSeparator)) }

func listContexts(raw clientcmdapi.Config) string {
	const most = 8
	names := slices.Sorted(maps.Keys(raw.Contexts))
	switch {
	case len(names) == 0:
		return "which has none"
	case len(names) > most:
		return fmt.Sprintf("which has %q and %d more", names[:most], len(names)-most)
	default:
		return fmt.Sprintf("which has %q", names)
	}
}

// reads reports whether path is one of the files that the cluster came from.
func (u *Upstream) reads(path string) bool {
	return slices.ContainsFunc(u.Files, func(file string) bool { return sameFile(file, path) })
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (u *Upstream) url() (*url.URL, error) {
	target, _, err := rest.DefaultServerUrlFor(u.Config)
	if err != nil {
		return nil, plain(err)
	}
	target.Path, target.RawPath = strings.TrimRight(target.Path, "/"), strings.TrimRight(target.RawPath, "/")
	return target, nil
}

// address is the server's URL without a password.
func address(target *url.URL) string { return target.Scheme + "://" + target.Host + target.Path }

// reach checks that the server takes a connection. It also runs an exec plug-in
// while the terminal is still ours. Any answer will do: the client can explain a
// 401 or a 403 better than we can.
func reach(ctx context.Context, rt http.RoundTripper, target *url.URL) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The clock starts with the connection, since a plug-in may wait for a login.
	timer := time.AfterFunc(time.Hour, func() { cancel(errors.New("timed out")) })
	defer timer.Stop()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { timer.Reset(connectTimeout) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true); timer.Reset(answerTimeout) },
	})
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address(target)+"/version", nil)
	if err != nil {
		return plain(err)
	}
	req.Header.Set("User-Agent", "headway")
	resp, err := rt.RoundTrip(req)
	switch {
	case err == nil:
		_ = resp.Body.Close()
		return nil
	case ctx.Err() == nil:
	case connected.Load():
		return nil
	default:
		err = context.Cause(ctx)
	}
	return plain(fmt.Errorf("can't reach the server at %s: %w", address(target), err))
}
