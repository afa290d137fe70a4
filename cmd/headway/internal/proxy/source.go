package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// ownName names what we add to a kubeconfig, such as a Pod's service account.
const ownName = "headway"

// A Source says where to find the clusters. Its fields are kubectl's flags.
type Source struct {
	Kubeconfig, Context, Namespace string
}

// A Kubeconfig is the user's real configuration.
type Kubeconfig struct {
	// Config is the files, merged, with absolute paths.
	Config *clientcmdapi.Config
	rules  *clientcmd.ClientConfigLoadingRules
	// pod is the Pod's service account, or nil outside a Pod.
	pod *serviceAccount
	// stamps are the versions of the files that were read.
	stamps []stamp
}

// A Current is the context that a Source chooses, for a client of our own.
type Current struct{ Config *rest.Config }

// Load returns the one context that kubectl would use.
func (s Source) Load() (*Current, error) {
	real, err := s.Read()
	if err != nil {
		return nil, err
	}
	config := real.Effective(s.Context, s.Namespace)
	if err := cmp.Or(real.checkNotEmpty(), real.checkCurrent(config)); err != nil {
		return nil, err
	}
	cfg, err := clientcmd.NewNonInteractiveClientConfig(*config, "", &clientcmd.ConfigOverrides{}, real.access()).ClientConfig()
	if err != nil {
		return nil, plain(err)
	}
	return &Current{cfg}, nil
}

// Read reads the named file, else those in $KUBECONFIG, else ~/.kube/config.
func (s Source) Read() (*Kubeconfig, error) {
	files := clientcmd.NewDefaultClientConfigLoadingRules().Precedence
	if s.Kubeconfig != "" {
		if _, err := os.Stat(s.Kubeconfig); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("the kubeconfig %q does not exist", s.Kubeconfig)
		}
		files = []string{s.Kubeconfig}
	}
	return ReadKubeconfig(files, s.Context)
}

// ReadKubeconfig merges the files that exist, and checks that they have the context,
// unless that is "". As kubectl does, it falls back on the Pod's service account.
func ReadKubeconfig(files []string, context string) (k *Kubeconfig, err error) {
	// The default rules would also copy a file from an old location to ~/.kube/config.
	k = &Kubeconfig{rules: &clientcmd.ClientConfigLoadingRules{Precedence: files}, pod: findServiceAccount(), stamps: stampsOf(files)}
	if k.Config, err = k.rules.Load(); err != nil {
		return nil, plain(err)
	}
	if context != "" && k.Config.Contexts[context] == nil {
		return nil, k.noContext(context)
	}
	return k, nil
}

// A serviceAccount is the cluster, user and namespace of the Pod that we run in.
type serviceAccount struct {
	cluster   *clientcmdapi.Cluster
	user      *clientcmdapi.AuthInfo
	namespace string
}

func findServiceAccount() *serviceAccount {
	cfg, err := rest.InClusterConfig()
	if err != nil {
		return nil
	}
	// With no files to read, the loader gives the Pod's namespace.
	namespace, _, _ := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&clientcmd.ClientConfigLoadingRules{}, &clientcmd.ConfigOverrides{}).Namespace()
	return &serviceAccount{
		&clientcmdapi.Cluster{Server: cfg.Host, CertificateAuthority: cfg.CAFile}, &clientcmdapi.AuthInfo{TokenFile: cfg.BearerTokenFile}, namespace,
	}
}

// Effective returns a copy of the configuration with the Pod's service account in it,
// and with the current context and the namespace unless they are "".
func (k *Kubeconfig) Effective(current, namespace string) *clientcmdapi.Config {
	config := k.Config.DeepCopy()
	config.CurrentContext = cmp.Or(current, config.CurrentContext)
	if k.pod != nil && config.CurrentContext == "" {
		config.CurrentContext, config.Contexts[ownName] = ownName, clientcmdapi.NewContext()
	}
	for _, context := range config.Contexts {
		// In a Pod, kubectl uses the service account for a context without a cluster.
		if k.pod != nil && k.Config.Clusters[context.Cluster] == nil {
			config.Clusters[ownName], config.AuthInfos[ownName] = k.pod.cluster, k.pod.user
			context.Cluster, context.AuthInfo, context.Namespace = ownName, ownName, cmp.Or(context.Namespace, k.pod.namespace)
		}
		context.Namespace = cmp.Or(namespace, context.Namespace)
	}
	return config
}

// Files returns the files that were looked for.
func (k *Kubeconfig) Files() []string { return k.access().GetLoadingPrecedence() }

// Changed reports whether a file has changed since it was read.
func (k *Kubeconfig) Changed() bool { return !slices.Equal(k.stamps, stampsOf(k.Files())) }

// access lets client-go's OIDC provider save a new token, as it does for kubectl. The
// old one may be good for one use only.
func (k *Kubeconfig) access() clientcmd.ConfigAccess { return fileList{k.rules} }

// A fileList keeps its order, which ModifyConfig would otherwise sort in place.
type fileList struct {
	*clientcmd.ClientConfigLoadingRules
}

func (l fileList) GetLoadingPrecedence() []string {
	return slices.Clone(l.ClientConfigLoadingRules.GetLoadingPrecedence())
}

// GetDefaultFilename says where kubectl puts a new entry.
func (l fileList) GetDefaultFilename() string {
	files := l.GetLoadingPrecedence()
	for _, file := range files {
		if stampOf(file) != (stamp{}) {
			return file
		}
	}
	return files[len(files)-1]
}

func (k *Kubeconfig) checkNotEmpty() error {
	if k.pod == nil && len(k.Config.Contexts)+len(k.Config.Clusters) == 0 {
		return fmt.Errorf("found no cluster in %q, and this is not a Pod: pass --kubeconfig, or set KUBECONFIG", joinPaths(k.Files()))
	}
	return nil
}

// checkCurrent checks that the effective configuration has a context to use.
func (k *Kubeconfig) checkCurrent(config *clientcmdapi.Config) error {
	switch name := config.CurrentContext; {
	case name == "":
		return fmt.Errorf("no current context in %q, %s: pass --context", joinPaths(k.Files()), k.listContexts())
	case config.Contexts[name] == nil:
		return k.noContext(name)
	}
	return nil
}

func (k *Kubeconfig) noContext(name string) error {
	return fmt.Errorf("no context %q in %q, %s", name, joinPaths(k.Files()), k.listContexts())
}

func (k *Kubeconfig) listContexts() string {
	const most = 8
	names := slices.Sorted(maps.Keys(k.Config.Contexts))
	switch {
	case len(names) == 0:
		return "which has none"
	case len(names) > most:
		return fmt.Sprintf("which has %q and %d more", names[:most], len(names)-most)
	default:
		return fmt.Sprintf("which has %q", names)
	}
}

func joinPaths(files []string) string { return strings.Join(files, string(os.PathListSeparator)) }

// A stamp tells one version of a file from the next. A missing file has the zero stamp.
type stamp struct{ modified, size int64 }

func stampsOf(files []string) (stamps []stamp) {
	for _, file := range files {
		stamps = append(stamps, stampOf(file))
	}
	return stamps
}

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{info.ModTime().UnixNano(), info.Size()}
}
