package proxy

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// noEntry stands for the cluster or user of a context that names none.
const noEntry = ownName + "-none"

// standIn starts to serve the context only, or every context if only is "". It
// returns a kubeconfig with the same names, whose clusters are ports of the proxy and
// whose users are its tokens. That holds no credential of any cluster. files may be nil.
func (s *Server) standIn(config *clientcmdapi.Config, files clientcmd.ConfigAccess, only string) (*clientcmdapi.Config, error) {
	s.routes.mu.Lock()
	defer s.routes.mu.Unlock()
	out := clientcmdapi.NewConfig()
	out.CurrentContext = config.CurrentContext
	firstCluster := map[string]string{} // by user
	for _, name := range currentFirst(config) {
		if only != "" && name != only {
			continue
		}
		context := withEntries(config.Contexts[name])
		c, err := s.addClusterLocked(context.Cluster, config.Clusters[context.Cluster])
		if err != nil {
			return nil, err
		}
		userName := context.AuthInfo
		firstCluster[userName] = cmp.Or(firstCluster[userName], c.name)
		if firstCluster[userName] != c.name {
			context.AuthInfo += "@" + c.name // so that its token opens no other cluster
		}
		u := s.addUserLocked(context.AuthInfo, user{name: userName, entry: config.AuthInfos[userName], files: files})
		out.Contexts[name], out.Clusters[c.name], out.AuthInfos[context.AuthInfo] = context, s.clusterStandIn(c), userStandIn(u)
		s.routes.serveLocked(c, u, name)
	}
	return out, nil
}

// withEntries returns a copy of a context that names a cluster and a user. A missing
// entry gets a stand-in too, so that the proxy can say what is wrong.
func withEntries(real *clientcmdapi.Context) *clientcmdapi.Context {
	return &clientcmdapi.Context{Cluster: cmp.Or(real.Cluster, noEntry), AuthInfo: cmp.Or(real.AuthInfo, noEntry), Namespace: real.Namespace}
}

// currentFirst lists the contexts. The first gets the port of --listen and the
// token of --identity.
func currentFirst(config *clientcmdapi.Config) []string {
	names := slices.Sorted(maps.Keys(config.Contexts))
	if i := slices.Index(names, config.CurrentContext); i > 0 {
		names[0], names[i] = names[i], names[0]
	}
	return names
}

func (s *Server) clusterStandIn(c *cluster) *clientcmdapi.Cluster {
	return &clientcmdapi.Cluster{Server: c.url(), CertificateAuthorityData: s.identity.CA, DisableCompression: c.entry.DisableCompression}
}

func userStandIn(u *user) *clientcmdapi.AuthInfo {
	// A client's --as and --token combine with these, so it has to know them.
	return &clientcmdapi.AuthInfo{
		Token:       u.token,
		Impersonate: u.entry.Impersonate, ImpersonateUID: u.entry.ImpersonateUID,
		ImpersonateGroups: u.entry.ImpersonateGroups, ImpersonateUserExtra: u.entry.ImpersonateUserExtra,
	}
}
