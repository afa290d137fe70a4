package run

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/headway/headway/cmd/headway/internal/proxy"
	"github.com/headway/headway/headwayenv"
)

// A launch is a program that is about to start.
type launch struct {
	name string // as identify returns it
	kind kind
	args arguments
	// env is the user's environment, until prepare changes it.
	env environment
	// parent is what we did to the environment of the process that starts it.
	parent record

	// prepare sets the rest.
	call   call
	record record
	real   *proxy.Kubeconfig // nil unless it has a generated kubeconfig
}

// prepare gives a program its arguments and environment. An error means that it must not start.
func (s *session) prepare(ctx context.Context, l *launch) error {
	if l.kind == excluded {
		if s.choiceFlag() != "" {
			return s.stopExcluded(l.name)
		}
		return nil
	}
	if l.kind == paced {
		l.call = parseCall(l.name, l.args, l.env)
	}
	if l.env["KUBECONFIG"] == "" && s.Choice.Kubeconfig != "" {
		l.env["KUBECONFIG"] = s.Choice.Kubeconfig
	}
	users := maps.Clone(l.env)
	if err := s.giveKubeconfig(ctx, l); err != nil {
		return err
	}
	if !l.call.known {
		s.closeOtherWays(l.env, cmp.Or(l.record.Generated, s.Choice.Kubeconfig))
	}
	if l.record.Changes = l.env.changesSince(users); len(l.record.Changes) > 0 {
		s.putRecord(l.env, l.record)
	}
	return nil
}

// giveKubeconfig points a program at a stand-in if it can be paced, else at a copy if
// our flags call for one, and else leaves it alone.
func (s *session) giveKubeconfig(ctx context.Context, l *launch) error {
	c, files := l.call, l.env.kubeconfigFiles()
	if c.kubeconfig != "" {
		files = l.parent.realFiles(absolute(c.kubeconfig))
	}
	if c.config != nil {
		asks, err := s.chooseInConfig(c.config, l.args)
		if ownFile := c.kubeconfig != "" && c.kubeconfig != l.parent.Generated; ownFile || err != nil {
			return err
		}
		if !asks {
			l.useFiles(files)
			return nil
		}
	} else if err := s.checkCall(l.name, c, files); err != nil {
		return err
	}
	if !c.known && c.kubeconfig != "" {
		// We don't know what it does with that file, so we can't swap it for another.
		if s.needsCopy() && c.kubeconfig != l.parent.Generated {
			return fmt.Errorf("stopped %s: it has its own --kubeconfig, but headway was started with %s", l.name, s.choiceFlag())
		}
		s.sayUnpaced(ctx, l, "it has its own --kubeconfig")
		return nil
	}

	pace := l.kind == paced && !c.needsRealFile && s.Proxy != nil && headwayenv.ReadMode(logr.Discard()) != headwayenv.Off
	if !pace && !s.needsCopy() {
		l.useFiles(files)
		return nil
	}
	real, err := s.read(files, c)
	if err != nil {
		if s.needsCopy() {
			return err
		}
		return nil // The program will report it in its own words.
	}
	if err := s.checkEntries(l.name, c, real); err != nil && c.config == nil {
		return err
	}
	config := real.Effective(s.Choice.Context, s.Choice.Namespace)
	if pace && s.pace(ctx, l, config, files) == nil {
		l.real = real
		return nil
	}
	if !s.needsCopy() {
		l.useFiles(files)
		return nil
	}
	l.real = real
	return s.giveCopy(l, config, files)
}

// read reads the files, unless that would take them away from the program.
func (s *session) read(files []string, c call) (*proxy.Kubeconfig, error) {
	for _, file := range files {
		info, err := os.Stat(file)
		switch {
		case err != nil && c.kubeconfig != "":
			return nil, fmt.Errorf("the kubeconfig %q does not exist", c.kubeconfig)
		case err == nil && !info.Mode().IsRegular() && file != os.DevNull:
			return nil, fmt.Errorf("can't apply %s to %q, which is not a regular file", s.choiceFlag(), file)
		}
	}
	return proxy.ReadKubeconfig(files, s.Choice.Context)
}

// useFiles takes our generated file out of a --kubeconfig "$KUBECONFIG", for a program that gets the real ones.
func (l *launch) useFiles(files []string) {
	if l.call.kubeconfig != "" && l.call.kubeconfig == l.parent.Generated {
		l.setKubeconfig(files...)
	}
}

func (l *launch) setKubeconfig(files ...string) {
	l.env["KUBECONFIG"] = joinPaths(files)
	if l.call.kubeconfig != "" {
		_, l.args = l.args.cut("--kubeconfig")
	}
}

func (s *session) giveCopy(l *launch, config *clientcmdapi.Config, files []string) error {
	var behind []string
	if context := config.Contexts[cmp.Or(l.call.context, config.CurrentContext)]; context != nil {
		// An auth-provider saves new tokens in the file that its user came from, which must be the real one.
		if user := config.AuthInfos[context.AuthInfo]; user != nil && user.AuthProvider != nil {
			delete(config.AuthInfos, context.AuthInfo)
			behind = files
		}
	}
	s.hideOtherContexts(config)
	path, err := s.store(config, files)
	if err != nil {
		return err
	}
	l.setKubeconfig(append([]string{path}, behind...)...)
	l.record = record{Generated: path, Files: files, Followed: !l.call.known && behind == nil}
	return nil
}

// pace points a program at the proxy. After an error, nothing has changed.
func (s *session) pace(ctx context.Context, l *launch, effective *clientcmdapi.Config, files []string) error {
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
	standIn, err := s.standIn(ctx, config, l.env)
	if err != nil {
		return err
	}
	standIn.CurrentContext = effective.CurrentContext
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
