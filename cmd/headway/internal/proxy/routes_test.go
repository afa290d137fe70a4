package proxy

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"

	"github.com/headway/headway"
)

// echoCluster answers with its name and the token that it was sent.
func echoCluster(t *testing.T, name string) *clientcmdapi.Cluster {
	backend := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, name, " ", bearerToken(r)) }))
	t.Cleanup(backend.Close)
	return clusterOf(backend)
}

// twoClusters has contexts a and b with a user each, and a2 with a's user on b's cluster.
func twoClusters(t *testing.T) *clientcmdapi.Config {
	return &clientcmdapi.Config{
		CurrentContext: "a",
		Clusters:       map[string]*clientcmdapi.Cluster{"a": echoCluster(t, "a"), "b": echoCluster(t, "b")},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"alice": {Token: "alice-secret"}, "bob": {Token: "bob-secret"}},
		Contexts: map[string]*clientcmdapi.Context{
			"a": {Cluster: "a", AuthInfo: "alice"}, "a2": {Cluster: "b", AuthInfo: "alice"}, "b": {Cluster: "b", AuthInfo: "bob"},
		},
	}
}

func startServer(t *testing.T, opts Options) *Server {
	opts.Pacer = newPacer(headway.Policy{})
	s := must(Start(opts))
	t.Cleanup(s.Close)
	return s
}

func clientConfig(config *clientcmdapi.Config, context string) *rest.Config {
	return must(clientcmd.NewNonInteractiveClientConfig(*config, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig())
}

// ask returns the body of the answer to a GET.
func ask(cfg *rest.Config) string {
	resp := must(must(rest.HTTPClientFor(cfg)).Get(cfg.Host + configMaps))
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

func TestATokenOpensOnlyItsOwnContext(t *testing.T) {
	for _, clientCredentials := range []bool{false, true} {
		standIn := must(startServer(t, Options{ClientCredentials: clientCredentials}).standIn(twoClusters(t), nil, ""))
		const refused = "opens only its own context"
		for _, tc := range []struct{ tokenOf, serverOf, want string }{
			{"a", "a", "a alice-secret"}, {"a2", "a2", "b alice-secret"}, {"b", "b", "b bob-secret"},
			{"a", "b", refused}, {"a2", "a", refused}, {"b", "a", refused},
		} {
			cfg := clientConfig(standIn, tc.serverOf)
			cfg.BearerToken = clientConfig(standIn, tc.tokenOf).BearerToken
			if got := ask(cfg); !strings.Contains(got, tc.want) {
				t.Errorf("%+v: got %s", tc, got)
			}
		}
	}
}

func TestAContextThatIsLeftOutTakesNoToken(t *testing.T) {
	config := twoClusters(t)
	standIn := must(startServer(t, Options{ClientCredentials: true}).Admit(Client{Config: config, Only: "a"}))
	own := clientConfig(standIn, "b")
	own.BearerToken = "own"
	for _, cfg := range []*rest.Config{clientConfig(standIn, "a2"), clientConfig(standIn, "b"), own} {
		if got := ask(cfg); !strings.Contains(got, "is not served") {
			t.Errorf("got %s", got)
		}
	}
}

func TestInAPodAContextWithoutAClusterHasTheServiceAccount(t *testing.T) {
	s := startServer(t, Options{})
	for current, want := range map[string]string{"": "pod account", "only-namespace": "pod account", "a": "a alice-secret"} {
		real := &Kubeconfig{Config: twoClusters(t), pod: &serviceAccount{echoCluster(t, "pod"), &clientcmdapi.AuthInfo{Token: "account"}, "own"}}
		real.Config.CurrentContext, real.Config.Contexts["only-namespace"] = current, &clientcmdapi.Context{Namespace: "old"}
		standIn := must(s.Admit(Client{Config: real.Effective("", "new")}))
		if got := ask(clientConfig(standIn, "")); got != want || standIn.Contexts[standIn.CurrentContext].Namespace != "new" || real.Config.Clusters[ownName] != nil {
			t.Errorf("with the current context %q, reached %q", current, got)
		}
	}
}

func TestARunningClientKeepsItsClusterWhenTheEntryIsEdited(t *testing.T) {
	s, config := startServer(t, Options{}), twoClusters(t)
	before := clientConfig(must(s.Admit(Client{Config: config.DeepCopy()})), "a")
	config.Clusters["a"], config.AuthInfos["alice"].Token = config.Clusters["b"], "new-secret"
	after := clientConfig(must(s.Admit(Client{Config: config})), "a")
	if got := ask(before) + ", " + ask(after); got != "a alice-secret, b new-secret" {
		t.Errorf("got %s", got)
	}
}

func TestAPluginsTokenNeedsTheServerNameWhereTheProxyLendsAWayIn(t *testing.T) {
	for proxyURL, want := range map[string]bool{"": true, "http://me:password@127.0.0.1:1": false} {
		s, config := startServer(t, Options{}), twoClusters(t)
		config.Clusters["a"].ProxyURL = proxyURL
		config.AuthInfos["alice"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{Command: "login"}}
		entry := must(s.Admit(Client{Config: config})).Clusters["a"]
		addr := strings.TrimPrefix(entry.Server, "https://")
		if r, refused := s.routes.find(addr, credentials{token: "own", serverName: entry.TLSServerName}, false); refused != nil || r.user != nil {
			t.Errorf("with the name, got %+v, %+v, want the client's own token to be sent", r, refused)
		}
		if r, refused := s.routes.find(addr, credentials{token: "own"}, false); (refused == nil) != want || r.user != nil {
			t.Errorf("with the proxy-url %q and no name, got %+v, %+v", proxyURL, r, refused)
		}
		if _, refused := s.routes.find(addr, credentials{certificate: true, serverName: "guess" + serverNameDomain}, true); refused == nil {
			t.Error("a certificate without the name got the user's credentials")
		}
	}
}

func TestAPrivateProxyNeverRunsAnAuthProvider(t *testing.T) {
	config := twoClusters(t)
	config.AuthInfos["bob"] = &clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{Name: "oidc"}}
	standIn := must(startServer(t, Options{}).Admit(Client{Config: config}))
	if got := ask(clientConfig(standIn, "b")); !strings.Contains(got, "saves tokens in the kubeconfig") {
		t.Errorf("got %s", got)
	}
}

func TestClientsOwnTokenGoesWithNothingOfOurs(t *testing.T) {
	cert, key, err := certutil.GenerateSelfSignedCertKey("holder", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	ours := func(c *clientcmdapi.Cluster, u *clientcmdapi.AuthInfo) {
		u.ClientCertificateData, u.ClientKeyData, u.Impersonate = cert, key, "deputy"
		withPassword(c, u)
	}
	f := start(t, setup{tweak: ours, clientCredentials: true}, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header["Authorization"], r.Header["Impersonate-User"], len(r.TLS.PeerCertificates) > 0)
	})
	if got, want := ask(f.config), "[Basic bWU6cGFzc3dvcmQ=] [deputy] true"; got != want {
		t.Errorf("with the proxy's token, got %s, want %s", got, want)
	}
	own := rest.AnonymousClientConfig(f.config)
	if got := ask(own); !strings.Contains(got, "has no token") {
		t.Errorf("without a token, got %s", got)
	}
	own.BearerToken = "own"
	if got, want := ask(own), "[Bearer own] [] false"; got != want {
		t.Errorf("with its own token, got %s, want %s", got, want)
	}
	// Upgrades take another transport.
	own.NextProtos = []string{"http/1.1"}
	req := f.request(http.MethodGet, "/api/v1/namespaces/default/pods/a/exec", nil)
	req.Header.Set("Connection", "Upgrade")
	req.Header.Set("Upgrade", "SPDY/3.1")
	resp := must(must(rest.HTTPClientFor(own)).Do(req))
	defer resp.Body.Close()
	if got, want := string(must(io.ReadAll(resp.Body))), "[Bearer own] [] false"; got != want {
		t.Errorf("an upgrade got %s, want %s", got, want)
	}
}

func TestEachReasonToRefuseIsSaidOnce(t *testing.T) {
	var lines atomic.Int32
	standIn := must(startServer(t, Options{Notify: func(line string) {
		if lines.Add(1); !strings.Contains(line, "--allow-client-credentials") || strings.Contains(line, "own-secret") {
			t.Errorf("got %q", line)
		}
	}}).standIn(twoClusters(t), nil, ""))
	cfg := clientConfig(standIn, "a")
	cfg.BearerToken = "own-secret"
	for range 3 {
		ask(cfg)
	}
	if lines.Load() != 1 {
		t.Errorf("got %d lines", lines.Load())
	}
}
