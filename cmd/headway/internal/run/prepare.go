package run

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"

	"github.com/go-logr/logr"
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
		if asks, err := s.chooseInConfig(c.config, l.args, files); !asks {
			l.useFiles(files)
			return err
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
