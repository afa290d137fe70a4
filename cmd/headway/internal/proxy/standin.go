package proxy

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// A scope says how much of a kubeconfig the proxy serves, and to whom.
type scope struct {
	// only is the one context to serve, or "" for all.
	only string
	// private is for the command of "headway run", which can read the real files
	// anyway. Every entry keeps its name, so that --user and --cluster work. Contexts
	// that aren't served stay too: a script whose use-context failed would carry on
	// in the wrong cluster.
	private bool
}

// standIn starts to serve a kubeconfig's contexts, and returns a kubeconfig with
// the same names whose clusters are ports of the proxy and whose users are its
// tokens. It holds no credential of any cluster. files may be nil.
func (s *Server) standIn(config *clientcmdapi.Config, files clientcmd.ConfigAccess, sc scope) (*clientcmdapi.Config, error) {
	r := s.routes
	r.mu.Lock()
	defer r.mu.Unlock()
	out := clientcmdapi.NewConfig()
	out.CurrentContext = config.CurrentContext

	// A missing entry gets a stand-in too, so that the proxy can say what is wrong.
	addCluster := func(name string) (*cluster, error) {
		c, err := s.addClusterLocked(name, cmp.Or(config.Clusters[name], clientcmdapi.NewCluster()))
		if err == nil {
			out.Clusters[name] = s.clusterStandIn(c, sc.private)
		}
		return c, err
	}
	addUser := func(name, alias string) *user {
		u := s.addUserLocked(name, alias, cmp.Or(config.AuthInfos[name], clientcmdapi.NewAuthInfo()), files)
		out.AuthInfos[alias] = s.userStandIn(u, sc.private)
		return u
	}

	firstCluster := map[string]string{} // by user
	for _, name := range currentFirst(config) {
		served := sc.only == "" || name == sc.only
		if !served && !sc.private {
			continue
		}
		real := config.Contexts[name]
		context := &clientcmdapi.Context{Cluster: cmp.Or(real.Cluster, noEntry), AuthInfo: cmp.Or(real.AuthInfo, noEntry), Namespace: real.Namespace}
		c, err := addCluster(context.Cluster)
		if err != nil {
			return nil, err
		}
		userName := context.AuthInfo
		firstCluster[userName] = cmp.Or(firstCluster[userName], c.name)
		if sc.private {
			context.Extensions = real.Extensions
		} else if firstCluster[userName] != c.name {
			context.AuthInfo += "@" + c.name // so that its token opens no other cluster
		}
		u := addUser(userName, context.AuthInfo)
		out.Contexts[name] = context
		for _, p := range []pairing{pair(c, u.id), pair(c, "")} {
			if served {
				r.serveLocked(p, name)
			} else {
				r.withheld[p] = name
			}
		}
		delete(r.unpaired, u.id)
	}
	if !sc.private {
		return out, nil
	}

	for name := range config.Clusters {
		if _, err := addCluster(name); err != nil {
			return nil, err
		}
	}
	for name := range config.AuthInfos {
		if out.AuthInfos[name] == nil {
			r.unpaired[addUser(name, name).id] = sc.only == ""
		}
	}
	out.Preferences, out.Extensions = config.Preferences, mark(s.id)
	return out, nil
}

// noEntry stands for the cluster or user of a context that names none.
const noEntry = ownName + "-none"

// currentFirst lists the contexts. The first gets the port of --listen and the
// token of --identity.
func currentFirst(config *clientcmdapi.Config) []string {
	names := slices.Sorted(maps.Keys(config.Contexts))
	if i := slices.Index(names, config.CurrentContext); i > 0 {
		names[0], names[i] = names[i], names[0]
	}
	return names
}

func (s *Server) clusterStandIn(c *cluster, private bool) *clientcmdapi.Cluster {
	entry := &clientcmdapi.Cluster{Server: c.url(), CertificateAuthorityData: s.identity.CA, DisableCompression: c.entry.DisableCompression}
	if private {
		entry.Extensions = mark(c.id)
	}
	return entry
}

func (s *Server) userStandIn(u *user, private bool) *clientcmdapi.AuthInfo {
	// A client's --as and --token combine with these, so it has to know them.
	entry := &clientcmdapi.AuthInfo{
		Token:       u.token,
		Impersonate: u.entry.Impersonate, ImpersonateUID: u.entry.ImpersonateUID,
		ImpersonateGroups: u.entry.ImpersonateGroups, ImpersonateUserExtra: u.entry.ImpersonateUserExtra,
	}
	if private {
		entry.Extensions = mark(u.id)
		if s.opts.Helper != nil && usesPlugin(u.entry) {
			entry.Token, entry.Exec = "", s.helperConfig(u)
		}
	}
	return entry
}

// usesPlugin reports whether client-go would run the entry's exec plug-in.
func usesPlugin(u *clientcmdapi.AuthInfo) bool {
	return u.Exec != nil && u.Token+u.TokenFile+u.Username+u.ClientCertificate == "" && len(u.ClientCertificateData) == 0
}
