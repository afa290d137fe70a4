package proxy

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
)

func TestAKubeconfigWithAUsersOwnEntriesIsNeitherRemovedNorReplaced(t *testing.T) {
	s, real := startServer(t, Options{}), twoClusters(t)
	for name, tc := range map[string]struct {
		edit func(*clientcmdapi.Config)
		ours bool
	}{
		"untouched":     {func(*clientcmdapi.Config) {}, true},
		"new namespace": {func(c *clientcmdapi.Config) { c.Contexts["a"].Namespace = "team" }, true},
		"new cluster":   {func(c *clientcmdapi.Config) { c.Clusters["kind"] = real.Clusters["b"] }, false},
		"new user":      {func(c *clientcmdapi.Config) { c.AuthInfos["bob"] = real.AuthInfos["bob"] }, false},
	} {
		path, config := filepath.Join(t.TempDir(), "paced"), must(s.standIn(real, nil, "a"))
		tc.edit(config)
		if err := WriteWhole(path, must(encode(config)), 0o600); err != nil {
			t.Fatal(err)
		}
		replaceable := checkReplaceable(path) == nil
		s.removeOwn(path)
		if _, err := os.Stat(path); replaceable != tc.ours || os.IsNotExist(err) != tc.ours {
			t.Errorf("%s: replaceable: %t, and afterwards %v", name, replaceable, err)
		}
	}
}

// Version 1 of the file may hold an RSA key from client-go's generator.
func TestAStoredIdentityOpens(t *testing.T) {
	chain, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		t.Fatal(err)
	}
	certs := must(certutil.ParseCertsPEM(chain))
	const token = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	path := filepath.Join(t.TempDir(), "identity")
	data := must(json.Marshal(struct {
		Token string `json:"token"`
		CA    []byte `json:"ca"`
		Cert  []byte `json:"cert"`
		Key   []byte `json:"key"`
	}{token, must(certutil.EncodeCertificates(certs[1])), must(certutil.EncodeCertificates(certs[0])), key}))
	if err := WriteWhole(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	standIn := must(startServer(t, Options{IdentityFile: path}).standIn(twoClusters(t), nil, "a"))
	if cfg := clientConfig(standIn, "a"); ask(cfg) != "a alice-secret" || cfg.BearerToken != token || !onlyStandIns(must(encode(standIn))) {
		t.Errorf("got %s", ask(cfg))
	}
}

func TestOnlyTheDebugPageIsKeptFromTheNetwork(t *testing.T) {
	admin := startServer(t, Options{}).adminHandler()
	for _, tc := range []struct {
		peer, path string
		want       int
	}{
		{"192.0.2.1", "/debug/headway", http.StatusForbidden}, {"192.0.2.1", "/metrics", http.StatusOK}, {"192.0.2.1", "/readyz", http.StatusOK},
		{"192.0.2.1", "/debug/headway/profile", http.StatusForbidden}, {"127.0.0.1", "/debug/headway/profile", http.StatusOK},
		{"127.0.0.1", "/debug/headway", http.StatusOK}, {"::1", "/debug/headway", http.StatusOK},
	} {
		req, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, tc.path, nil), httptest.NewRecorder()
		req.RemoteAddr = net.JoinHostPort(tc.peer, "1234")
		if admin.ServeHTTP(answer, req); answer.Code != tc.want {
			t.Errorf("%+v: got %d", tc, answer.Code)
		}
	}
}
