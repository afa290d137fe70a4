package run

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/headway/headway/cmd/headway/internal/child"
	"github.com/headway/headway/cmd/headway/internal/proxy"
)

// We generate two kinds of kubeconfig. A stand-in leads to the proxy. A copy has the
// real clusters, with --context and -n applied, for a process that isn't paced.
//
// Both are read-only. That doesn't stop root, so the first line has a checksum, by
// which we know a file that has been edited.

const (
	generatedDir = "kubeconfigs"
	header       = "# Written by headway run, and removed when it ends. Edit your own kubeconfig instead."
)

func withHeader(body []byte) []byte {
	return fmt.Appendf(nil, "%s %x\n%s", header, sha256.Sum256(body), body)
}

// isGenerated reports whether a file is as some "headway run" wrote it.
func isGenerated(path string) bool {
	if !isRegular(path) {
		return false
	}
	data, err := os.ReadFile(path)
	_, body, _ := bytes.Cut(data, []byte("\n"))
	return err == nil && bytes.Equal(data, withHeader(body))
}

// store writes a kubeconfig that was made from files, and returns its path. Calls
// that get the same one share it, so a script's loop doesn't fill the folder.
func (s *session) store(config *clientcmdapi.Config, files []string) (string, error) {
	body, err := clientcmd.Write(*config)
	if err != nil {
		return "", err
	}
	path := filepath.Join(s.path(generatedDir), fmt.Sprintf("%.10x", sha256.Sum256(fmt.Appendf(nil, "%q%s", files, body))))
	if isRegular(path) && !isGenerated(path) {
		path += "-" + rand.Text()
	}
	return path, writeGenerated(path, body)
}

func writeGenerated(path string, body []byte) error {
	data := withHeader(body)
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return proxy.WriteWhole(path, data, 0o400)
}

// keepEdited copies the generated files that were edited out of the session's folder,
// and returns the copies. An edit may be the only record of a new cluster's credentials.
func (s *session) keepEdited() (kept []string) {
	entries, _ := os.ReadDir(s.path(generatedDir)) // The command may have removed it.
	for _, entry := range entries {
		path := filepath.Join(s.path(generatedDir), entry.Name())
		if entry.Name()[0] == '.' || !isRegular(path) || isGenerated(path) {
			continue
		}
		data, _ := os.ReadFile(path)
		copied := s.Dir + "-edited-" + entry.Name()
		if len(data) > 0 && proxy.WriteWhole(copied, data, 0o600) == nil {
			kept = append(kept, copied)
		}
	}
	return kept
}

// standIn has the proxy serve config to a process with the user's environment env.
func (s *session) standIn(ctx context.Context, config *clientcmdapi.Config, env environment) (*clientcmdapi.Config, error) {
	config = config.DeepCopy()
	for _, cluster := range config.Clusters {
		cluster.ProxyURL = cmp.Or(cluster.ProxyURL, httpProxyFor(cluster.Server))
	}
	a := admission{Kubeconfig: jsonConfig{config}, PluginPaths: map[string]string{}}
	for _, user := range config.AuthInfos {
		if user.Exec == nil {
			continue
		}
		a.Env = env
		if path, err := child.Find(user.Exec.Command); err == nil {
			a.PluginPaths[user.Exec.Command] = absolute(path)[0]
		}
	}
	standIn, err := s.Proxy.admit(ctx, a)
	if err != nil {
		return nil, err
	}
	// Plug-ins keep their logins beside the kubeconfig or in kubectl's cache, and must find them.
	own := []clientcmdapi.ExecEnvVar{
		{Name: "KUBECONFIG", Value: cmp.Or(env["KUBECONFIG"], clientcmd.RecommendedHomeFile)},
		{Name: "KUBECACHEDIR", Value: cmp.Or(env["KUBECACHEDIR"], filepath.Join(clientcmd.RecommendedConfigDir, "cache"))},
	}
	for _, user := range standIn.AuthInfos {
		if user.Exec != nil {
			user.Exec.Env = slices.Concat(own, user.Exec.Env)
		}
	}
	return standIn, nil
}

// httpProxyFor returns the HTTP proxy that client-go would use in this process, or "".
func httpProxyFor(server string) string {
	req, err := http.NewRequest(http.MethodGet, server, nil)
	if err != nil {
		return ""
	}
	through, err := utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)(req)
	if err != nil || through == nil {
		return ""
	}
	// To Go the two are the same, and a kubeconfig takes only the second.
	return strings.Replace(through.String(), "socks5h://", "socks5://", 1)
}
