package proxy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// A Client is one process of "headway run".
type Client struct {
	// Config is its real kubeconfig. A cluster without a proxy-url is reached directly,
	// whatever the proxy's own environment says.
	Config *clientcmdapi.Config
	// Only is the one context that it may use, or "" for all.
	Only string
	// PluginEnv is how its environment differs from the proxy's, and PluginPaths has
	// the file that it would run for each exec plug-in's command.
	PluginEnv   []clientcmdapi.ExecEnvVar
	PluginPaths map[string]string
}

// Admit starts to serve a client's kubeconfig, and returns the stand-in for it.
//
// The client can read the real files anyway, so every entry keeps its name, and
// --user and --cluster work. Contexts that it may not use stay too, and are refused
// with the reason.
//
// The client keeps its exec plug-ins and runs them itself, with its own environment,
// terminal and kuberc policy. The proxy passes their tokens on. See [user.serverName]
// for one that gives a certificate.
func (s *Server) Admit(client Client) (*clientcmdapi.Config, error) {
	s.routes.mu.Lock()
	defer s.routes.mu.Unlock()
	config, out := client.Config, clientcmdapi.NewConfig()
	out.CurrentContext, out.Preferences, out.Extensions = config.CurrentContext, config.Preferences, config.Extensions

	for _, name := range currentFirst(config) {
		context := withEntries(config.Contexts[name])
		context.Extensions, out.Contexts[name] = config.Contexts[name].Extensions, context
		c, err := s.admitClusterLocked(client, context.Cluster, out)
		if err != nil {
			return nil, err
		}
		u := s.admitUserLocked(client, context.AuthInfo, out)
		served := client.Only == "" || name == client.Only
		if served {
			s.routes.serveLocked(c, u, name)
		} else {
			s.routes.withholdLocked(c, u, name)
		}
		switch {
		case out.AuthInfos[u.name].Exec == nil:
		case served && pluginNeedsRealCluster(c.entry, u.entry):
			context.Cluster += "-direct"
			out.Clusters[context.Cluster] = c.entry
		default:
			c.takesPluginTokens = c.takesPluginTokens || served && c.entry.ProxyURL == ""
			if taken := out.Clusters[c.name].TLSServerName; taken != "" && taken != u.serverName() {
				context.Cluster += "@" + u.name
				out.Clusters[context.Cluster] = s.clusterStandIn(c)
			}
			out.Clusters[context.Cluster].TLSServerName = u.serverName()
		}
	}
	for name := range config.Clusters {
		if _, err := s.admitClusterLocked(client, name, out); err != nil {
			return nil, err
		}
	}
	for name := range config.AuthInfos {
		s.admitUserLocked(client, name, out)
	}
	return out, nil
}

func (s *Server) admitClusterLocked(client Client, name string, out *clientcmdapi.Config) (*cluster, error) {
	c, err := s.addClusterLocked(name, client.Config.Clusters[name])
	if err == nil && out.Clusters[name] == nil {
		out.Clusters[name] = s.clusterStandIn(c)
	}
	return c, err
}

func (s *Server) admitUserLocked(client Client, name string, out *clientcmdapi.Config) *user {
	real := cmp.Or(client.Config.AuthInfos[name], clientcmdapi.NewAuthInfo())
	// A plug-in's token doesn't say whose it is, so a user that is left out gets one of ours.
	only := client.Config.Contexts[client.Only]
	if !usesPlugin(real) || only != nil && only.AuthInfo != name {
		u := s.addUserLocked(name, user{name: name, entry: real, anyCluster: client.Only == ""})
		out.AuthInfos[name] = userStandIn(u)
		return u
	}
	// This copy is for the proxy to run, and only if the client shows a certificate.
	entry := real.DeepCopy()
	entry.Exec.Command = cmp.Or(client.PluginPaths[entry.Exec.Command], entry.Exec.Command)
	entry.Exec.Env = slices.Concat(client.PluginEnv, entry.Exec.Env)
	entry.Exec.InteractiveMode = clientcmdapi.NeverExecInteractiveMode
	u := s.addUserLocked(name, user{name: name, entry: entry, anyCluster: client.Only == ""})
	s.routes.byServerName[hash(u.serverName())] = u
	out.AuthInfos[name] = real
	return u
}

// WhyUnpaceable says why a private proxy can't serve a cluster to a user, or
// returns "". Either may be nil.
func WhyUnpaceable(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) string {
	switch {
	case cluster == nil || user == nil:
		return ""
	case user.AuthProvider != nil:
		return fmt.Sprintf("its user has the auth-provider %q, which saves tokens in the kubeconfig", user.AuthProvider.Name)
	case usesPlugin(user) && pluginNeedsRealCluster(cluster, user):
		return "its exec plug-in depends on the cluster's real address"
	}
	return ""
}

// usesPlugin reports whether client-go would run the entry's exec plug-in.
func usesPlugin(u *clientcmdapi.AuthInfo) bool {
	return u.Exec != nil && u.Token+u.TokenFile+u.Username+u.ClientCertificate == "" && len(u.ClientCertificateData) == 0
}

// pluginNeedsRealCluster reports whether the proxy's address would change what a plug-in
// does. It may choose the user by the address, and it isn't run for a server without
// TLS. GKE's plug-in asks for the address, but gives one token for every cluster.
func pluginNeedsRealCluster(c *clientcmdapi.Cluster, u *clientcmdapi.AuthInfo) bool {
	gke := strings.HasPrefix(filepath.Base(u.Exec.Command), "gke-gcloud-auth-plugin")
	return u.Exec.ProvideClusterInfo && !gke || !strings.HasPrefix(c.Server, "https://")
}
