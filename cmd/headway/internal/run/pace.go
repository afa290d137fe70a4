package run

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/headway/headway/cmd/headway/internal/proxy"
	"github.com/headway/headway/headwayenv"
)

// pace points a program at the proxy. After an error, nothing has changed.
func (s *session) pace(ctx context.Context, l *launch, effective *clientcmdapi.Config, files []string) error {
	if user := l.call.user; user != "" && effective.AuthInfos[user] == nil {
		return fmt.Errorf("no user %q", user) // A stand-in would make one up.
	}
	// The proxy is given the context that the flags make up as the current one.
	config := effective.DeepCopy()
	config.CurrentContext = cmp.Or(l.call.context, config.CurrentContext)
	if context := config.Contexts[config.CurrentContext]; context != nil {
		context.Cluster, context.AuthInfo = cmp.Or(l.call.cluster, context.Cluster), cmp.Or(l.call.user, context.AuthInfo)
	}
	if reason := s.whyUnpaced(l, config); reason != "" {
		s.sayUnpaced(ctx, l, reason)
		return fmt.Errorf("not paced, because %s", reason)
	}
	if err := s.checkUsable(l.call, config); err != nil {
		return err
	}
	current := effective.CurrentContext
	// kubectl uses one context. Leaving out the rest keeps its shim quick with a large kubeconfig.
	if l.name == "kubectl" && clientcmdapi.MinifyConfig(config) == nil {
		current = config.CurrentContext
	}
	standIn, err := s.standIn(ctx, config, l.env)
	if err != nil {
		return err
	}
	standIn.CurrentContext = current
	path, err := s.store(standIn, files)
	if err != nil {
		return err
	}
	l.setKubeconfig(path)
	l.record = record{Generated: path, Files: files, Paced: true, Followed: !l.call.known}
	l.env["KUBECACHEDIR"] = s.path("cache")
	l.env.exemptLoopback()
	if s.LiftLimits && headwayenv.ReadMode(logr.Discard()) != headwayenv.Shadow {
		l.env.liftLimits()
	}
	return nil
}

// currentEntries returns the cluster and user of the current context. They are empty if they are missing.
func currentEntries(config *clientcmdapi.Config) (*clientcmdapi.Cluster, *clientcmdapi.AuthInfo) {
	context := cmp.Or(config.Contexts[config.CurrentContext], clientcmdapi.NewContext())
	return cmp.Or(config.Clusters[context.Cluster], clientcmdapi.NewCluster()), cmp.Or(config.AuthInfos[context.AuthInfo], clientcmdapi.NewAuthInfo())
}

func hasCredentials(u *clientcmdapi.AuthInfo) bool {
	return u.Token+u.TokenFile+u.Username+u.ClientCertificate != "" || len(u.ClientCertificateData) > 0 || u.Exec != nil || u.AuthProvider != nil
}

// whyUnpaced says why a program's requests would not be the same through the proxy, or returns "".
func (s *session) whyUnpaced(l *launch, config *clientcmdapi.Config) string {
	cluster, user := currentEntries(config)
	// The server prefers a certificate to a token, and the proxy sends a client's token without one.
	tokenPasses := s.ClientCredentials && user.ClientCertificate == "" && len(user.ClientCertificateData) == 0 && strings.HasPrefix(cluster.Server, "https://")
	switch c := l.call; {
	case c.server != "" || c.connection != "":
		return "it has " + cmp.Or(c.server, c.connection)
	case c.token != "" && !s.ClientCredentials:
		return fmt.Sprintf("it has %s, and headway wasn't started with --allow-client-credentials", c.token)
	case c.token != "" && !tokenPasses:
		return "it has " + c.token
	case l.name == "kubectl" && c.token == "" && strings.HasPrefix(cluster.Server, "https://") && !hasCredentials(user):
		return "its user has no credentials, so it would ask for a password"
	case cluster.CertificateAuthority == "" && len(cluster.CertificateAuthorityData) == 0 && l.env.trustedRoots() != s.TrustedRoots:
		return "it has its own SSL_CERT_FILE or SSL_CERT_DIR"
	}
	return proxy.WhyUnpaceable(cluster, user)
}

// checkUsable returns an error for a kubeconfig that the program should see for
// itself: it is broken, or leads to the proxy already.
func (s *session) checkUsable(c call, config *clientcmdapi.Config) error {
	if cluster, _ := currentEntries(config); bytes.Equal(cluster.CertificateAuthorityData, s.Proxy.CA) {
		return fmt.Errorf("the context %q is paced already", config.CurrentContext)
	}
	// A program that we don't know may choose another context than the current one.
	contexts := []string{config.CurrentContext}
	if !c.known {
		contexts = slices.AppendSeq(contexts, maps.Keys(config.Contexts))
	}
	var err error
	for _, name := range contexts {
		var cfg *rest.Config
		if cfg, err = clientcmd.NewNonInteractiveClientConfig(*config, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig(); err == nil {
			if _, err = rest.TLSConfigFor(cfg); err == nil {
				break
			}
		}
	}
	return err
}

func (s *session) sayUnpaced(ctx context.Context, l *launch, reason string) {
	if s.Proxy != nil {
		s.Proxy.notify(ctx, fmt.Sprintf("%s is not paced, because %s", l.name, reason))
	}
}
