package run

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/headway/headway/cmd/headway/internal/proxy"
)

// A record says what we have changed in a process's environment. It is passed down in
// a variable, so that a shim further down can give its program the user's environment.
type record struct {
	Changes map[string]change
	// Generated is the kubeconfig that it was given, if any, and Files are the real ones.
	Generated string
	Files     []string
	// Paced says that Generated is a stand-in, and Followed that it may be renewed when Files change.
	Paced, Followed bool
}

// recordVariable differs between sessions, since one may run inside another.
func (s *session) recordVariable() string {
	return fmt.Sprintf("HEADWAY_RUN_%.4X", sha256.Sum256([]byte(s.Dir)))
}

func (s *session) putRecord(env environment, r record) {
	data, _ := json.Marshal(r) // Strings always marshal.
	env[s.recordVariable()] = string(data)
}

// undo takes our changes out of env, apart from those that the process has since
// replaced with its own. It returns their record, which is zero if there were none.
func (s *session) undo(env environment) (r record) {
	if json.Unmarshal([]byte(env[s.recordVariable()]), &r) != nil {
		return record{}
	}
	delete(env, s.recordVariable())
	if r.Generated != "" && !isGenerated(r.Generated) {
		// The process has edited its kubeconfig, and expects its children to see that.
		delete(r.Changes, "KUBECONFIG")
		r.Generated, r.Followed = "", false
	}
	for name, c := range r.Changes {
		if env.get(name) == c.Is {
			env.put(name, c.Was)
		}
	}
	if files := filepath.SplitList(env["KUBECONFIG"]); r.Generated != "" && slices.Contains(files, r.Generated) {
		env["KUBECONFIG"] = joinPaths(r.realFiles(files))
	}
	return r
}

// realFiles returns files, with the real ones in place of the one that we generated.
func (r record) realFiles(files []string) (real []string) {
	for _, file := range files {
		if file == r.Generated {
			real = append(real, r.Files...)
		} else {
			real = append(real, file)
		}
	}
	return real
}

// renew makes a process's kubeconfig again from the real files, and returns those as
// it read them. It leaves the kubeconfig as it is if they are broken or half written.
func (s *session) renew(ctx context.Context, r record, env environment) *proxy.Kubeconfig {
	real, err := proxy.ReadKubeconfig(r.Files, s.Choice.Context)
	if err != nil || len(real.Config.Contexts) == 0 || !isGenerated(r.Generated) {
		return real
	}
	config := real.Effective(s.Choice.Context, s.Choice.Namespace)
	if !r.Paced {
		s.hideOtherContexts(config)
	} else if config, err = s.standIn(ctx, config, env); err != nil {
		return real
	}
	if body, err := clientcmd.Write(*config); err == nil {
		_ = writeGenerated(r.Generated, body) // The old one still works.
	}
	return real
}

// follow renews a process's kubeconfig whenever the real files change, until ctx ends.
func (s *session) follow(ctx context.Context, r record, env environment, real *proxy.Kubeconfig) {
	const every = 50 * time.Millisecond
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(every):
		}
		if real == nil || real.Changed() {
			real = s.renew(ctx, r, env)
		}
	}
}
