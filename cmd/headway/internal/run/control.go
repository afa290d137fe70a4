package run

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/tools/clientcmd/api/latest"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/headway/headway/cmd/headway/internal/proxy"
)

// This file is how a shim talks to the proxy.

const (
	admitPath  = proxy.ControlPath + "admit"
	notifyPath = proxy.ControlPath + "notify"
	// controlTimeout is how long a shim waits for a proxy that someone has stopped.
	controlTimeout = 10 * time.Second
)

// An admission asks the proxy to serve one process.
type admission struct {
	// Kubeconfig is the real one.
	Kubeconfig jsonConfig
	// Env and PluginPaths are sent only if the kubeconfig has an exec plug-in.
	Env         environment
	PluginPaths map[string]string
}

// A jsonConfig is a kubeconfig on its way to or from the proxy. clientcmd's own encoding
// goes through YAML, which is slow enough to show in each call of a shim.
type jsonConfig struct{ Config *clientcmdapi.Config }

func (c jsonConfig) MarshalJSON() ([]byte, error) {
	var versioned clientcmdv1.Config
	if err := latest.Scheme.Convert(c.Config, &versioned, nil); err != nil {
		return nil, err
	}
	return json.Marshal(versioned)
}

func (c *jsonConfig) UnmarshalJSON(data []byte) error {
	var versioned clientcmdv1.Config
	if err := json.Unmarshal(data, &versioned); err != nil {
		return err
	}
	c.Config = clientcmdapi.NewConfig()
	return latest.Scheme.Convert(&versioned, c.Config, nil)
}

// A controlClient calls the proxy. With TLS, it tells nothing to another program that
// has taken the port of a proxy that is gone.
type controlClient struct {
	URL, Token string
	CA         []byte
}

func (c *controlClient) admit(ctx context.Context, a admission) (*clientcmdapi.Config, error) {
	body, err := json.Marshal(a)
	if err != nil {
		return nil, err
	}
	answer, err := c.post(ctx, admitPath, body)
	if err != nil {
		return nil, err
	}
	var standIn jsonConfig
	err = json.Unmarshal(answer, &standIn)
	return standIn.Config, err
}

// notify shows a line on the standard error of "headway run". A script may be
// capturing that of the shim.
func (c *controlClient) notify(ctx context.Context, line string) {
	_, _ = c.post(ctx, notifyPath, []byte(line)) // Without a proxy there is nobody to tell.
}

func (c *controlClient) post(ctx context.Context, path string, body []byte) ([]byte, error) {
	client, err := rest.HTTPClientFor(&rest.Config{
		Host: c.URL, BearerToken: c.Token, Timeout: controlTimeout,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.CA, NextProtos: []string{"http/1.1"}},
	})
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Close = true
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s", bytes.TrimSpace(answer))
	}
	return answer, err
}

// A controlHandler answers a controlClient.
type controlHandler struct {
	token string
	// only is the value of --context.
	only string
	// server returns the proxy, once it has started.
	server func() *proxy.Server
}

func (h controlHandler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if subtle.ConstantTimeCompare([]byte(req.Header.Get("Authorization")), []byte("Bearer "+h.token)) != 1 {
		http.Error(w, "the token is not the proxy's", http.StatusUnauthorized)
		return
	}
	body, err := io.ReadAll(req.Body)
	var answer []byte
	switch {
	case err != nil:
	case req.URL.Path == notifyPath:
		h.server().Notify(string(body))
	default:
		answer, err = h.admit(body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_, _ = w.Write(answer) // The shim may have been killed.
}

func (h controlHandler) admit(body []byte) ([]byte, error) {
	var a admission
	if err := json.Unmarshal(body, &a); err != nil {
		return nil, err
	}
	standIn, err := h.server().Admit(proxy.Client{Config: a.Kubeconfig.Config, Only: h.only, PluginEnv: pluginEnv(a.Env), PluginPaths: a.PluginPaths})
	if err != nil {
		return nil, err
	}
	return json.Marshal(jsonConfig{standIn})
}

// pluginEnv returns the variables that turn the proxy's environment into a client's.
// client-go can't remove a plug-in's variable, so a removed one is made empty.
func pluginEnv(client environment) (vars []clientcmdapi.ExecEnvVar) {
	changes := client.changesSince(parseEnvironment(os.Environ()))
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		// Every shell sets these, and each new set of variables is a new user to the proxy.
		if !slices.Contains([]string{"_", "SHLVL", "PWD", "OLDPWD"}, name) {
			vars = append(vars, clientcmdapi.ExecEnvVar{Name: name, Value: changes[name].Is.Value})
		}
	}
	return vars
}
