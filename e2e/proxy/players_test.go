package proxy

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// play makes the test binary act as a tool that isn't installed. Most roles find a
// kubeconfig as that tool does, and print the answer to one request.
func play(role string) (status int) {
	env, home := os.Getenv, clientcmd.RecommendedHomeFile
	var file string
	switch role {
	case "environment":
		fmt.Println(strings.Join(slices.Sorted(slices.Values(os.Environ())), "\n"))
		return 0
	case "kubectl provider": // gavinbunney/kubectl and alekc/kubectl look in this order.
		file = cmp.Or(env("KUBE_CONFIG"), env("KUBECONFIG"), env("KUBE_CONFIG_PATH"), home)
	case "helm provider": // Version 3 puts the variable's file ahead of config_paths.
		file = cmp.Or(env("KUBE_CONFIG_PATH"), env("BLOCK_CONFIG_PATHS"))
	case "kubernetes backend":
		file = env("KUBE_CONFIG_PATH")
	default:
		file = cmp.Or(env("KUBECONFIG"), home)
	}
	answer, err := askThrough(file)
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		return 1
	}
	fmt.Println(answer)
	return 0
}

func askThrough(file string) (string, error) {
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(file)}
	cfg, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: os.Getenv("USE_CONTEXT")}).ClientConfig()
	if err != nil {
		return "", err
	}
	if allowed := os.Getenv("KUBERC_ALLOWS"); allowed != "" && cfg.ExecProvider != nil {
		// kubectl 1.35 and later put the kuberc's policy here.
		cfg.ExecProvider.PluginPolicy = clientcmdapi.PluginPolicy{
			PolicyType: clientcmdapi.PluginPolicyAllowlist, Allowlist: []clientcmdapi.AllowlistEntry{{Name: allowed}},
		}
	}
	cfg.UserAgent = rest.DefaultKubernetesUserAgent()
	client, err := rest.HTTPClientFor(cfg)
	if err != nil {
		return "", err
	}
	resp, err := client.Get(cfg.Host + "/who")
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", resp.Status, body)
	}
	return string(body), err
}
