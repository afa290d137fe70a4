package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauth "k8s.io/client-go/pkg/apis/clientauthentication/v1beta1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// A Helper is an exec plug-in that stands in for a user's own.
//
// Who a plug-in logs in as depends on its client's environment: a script may
// export AWS_PROFILE before it calls kubectl. The helper runs in that environment
// and tells the proxy of it. It gets back a token that stands for the real plug-in
// with that environment, which the proxy then runs.
//
// A Terraform block can also replace it with a plug-in of its own, as it could the
// real one. It couldn't replace a token.
type Helper struct {
	// Executable is this program.
	Executable string
	// Env returns the environment that the command was started with.
	Env func() environment
}

const (
	// helperVariable makes "headway run" act as the helper. It holds a helperAddress.
	helperVariable = "HEADWAY_CREDENTIAL"
	helperPath     = "/.headway/credential"
	// execInfoVariable is how client-go tells a plug-in which server it is for.
	execInfoVariable = "KUBERNETES_EXEC_INFO"
)

type helperAddress struct {
	URL, Token string
	CA         []byte
}

func (s *Server) helperConfig(u *user) *clientcmdapi.ExecConfig {
	address, _ := json.Marshal(helperAddress{s.URL(), u.token, s.identity.CA}) // Strings and bytes always marshal.
	return &clientcmdapi.ExecConfig{
		APIVersion: clientauth.SchemeGroupVersion.String(), Command: s.opts.Helper.Executable, Args: []string{"run"},
		Env:             []clientcmdapi.ExecEnvVar{{Name: helperVariable, Value: string(address)}},
		InteractiveMode: clientcmdapi.NeverExecInteractiveMode, ProvideClusterInfo: true,
	}
}

// IsHelper reports whether a client started this process as its exec plug-in.
func IsHelper() bool { return os.Getenv(helperVariable) != "" }

// RunHelper asks the proxy for a token, and writes it as an exec plug-in does.
func RunHelper(ctx context.Context, out io.Writer) error {
	var proxy helperAddress
	if err := json.Unmarshal([]byte(os.Getenv(helperVariable)), &proxy); err != nil {
		return fmt.Errorf("%s is not as headway set it: %w", helperVariable, err)
	}
	answer, err := proxy.post(ctx, helperPath, strings.Join(os.Environ(), "\x00"))
	if err != nil {
		return err
	}
	_, err = out.Write(answer)
	return err
}

// post calls one of the proxy's own paths.
func (a helperAddress) post(ctx context.Context, path, body string) ([]byte, error) {
	client, err := rest.HTTPClientFor(&rest.Config{Host: a.URL, BearerToken: a.Token, TLSClientConfig: rest.TLSClientConfig{CAData: a.CA}})
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Close = true // A shim lives as long as Terraform does.
	resp, err := client.Do(req)
	if err != nil {
		return nil, fmt.Errorf("this kubeconfig works only while its headway run lasts: %w", err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		return nil, errors.New(string(bytes.TrimSpace(answer)))
	}
	return answer, err
}

func (s *Server) answerHelper(w http.ResponseWriter, req *http.Request) {
	s.routes.mu.RLock()
	u := s.routes.byToken[hash(bearerToken(req))]
	s.routes.mu.RUnlock()
	if u == nil || u.entry.Exec == nil {
		http.Error(w, "the token is not the proxy's", http.StatusUnauthorized)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, ReplayLimit))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	env := parseEnvironment(strings.Split(string(body), "\x00"))
	credential := clientauth.ExecCredential{TypeMeta: metav1.TypeMeta{Kind: "ExecCredential", APIVersion: clientauth.SchemeGroupVersion.String()}}
	var asked clientauth.ExecCredential // Not every client says which server it is for.
	if json.Unmarshal([]byte(env[execInfoVariable]), &asked) == nil && asked.Spec.Cluster != nil && !s.listensAt(asked.Spec.Cluster.Server) {
		http.Error(w, oneLine(fmt.Sprintf("under headway run, the user %q works only with the kubeconfig's own clusters, and the client chose the server %s: "+
			"give it credentials too, or add that server to the kubeconfig", u.name, asked.Spec.Cluster.Server)), http.StatusForbidden)
		return
	}
	credential.Status = &clientauth.ExecCredentialStatus{Token: s.routes.withEnv(u, envChanges(s.opts.Helper.Env(), env)).token}
	_ = json.NewEncoder(w).Encode(credential) // The helper may be gone.
}

func (s *Server) listensAt(url string) bool {
	s.routes.mu.RLock()
	defer s.routes.mu.RUnlock()
	return s.routes.byAddr[strings.TrimPrefix(url, "https://")] != nil
}

// envChanges returns what a client has changed since the command started. A plug-in's
// variable can't be removed, so a removed one is made empty.
func envChanges(was, now environment) (changes []clientcmdapi.ExecEnvVar) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(now))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		switch name {
		case "_", "SHLVL", "PWD", "OLDPWD", helperVariable, execInfoVariable: // Every shell or client sets these.
		default:
			if was[name] != now[name] {
				changes = append(changes, clientcmdapi.ExecEnvVar{Name: name, Value: now[name]})
			}
		}
	}
	return changes
}
