package run

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/headway/headway/cmd/headway/internal/proxy"
)

// A session is what the processes of one "headway run" share. Its folder holds:
//
//	session.json   this value
//	bin/           the shims
//	without-NAME/  all shims but NAME's, for NAME's own PATH
//	kubeconfigs/   the kubeconfigs that we generate
//	cache/         what paced programs cache about the proxy
//	switched       the context that the script last switched to, under --context
type session struct {
	Dir string
	// Choice is our own flags. Its Kubeconfig is an absolute path.
	Choice proxy.Source
	// Files is the kubeconfig that the command started with.
	Files []string
	// Proxy is nil with HEADWAY=off.
	Proxy                         *controlClient
	LiftLimits, ClientCredentials bool
	// TrustedRoots is that of the proxy's environment.
	TrustedRoots [2]string
}

const sessionFile = "session.json"

func (s *session) save() error {
	data, _ := json.Marshal(s) // Strings and bytes always marshal.
	return proxy.WriteWhole(s.path(sessionFile), data, 0o600)
}

func loadSession(dir string) (*session, error) {
	data, err := os.ReadFile(filepath.Join(dir, sessionFile))
	if err != nil {
		return nil, err
	}
	s := &session{}
	return s, json.Unmarshal(data, s)
}

func (s *session) path(name string) string { return filepath.Join(s.Dir, name) }

// holds reports whether a path is in the session's folder.
func (s *session) holds(path string) bool {
	return strings.HasPrefix(path, s.Dir+string(os.PathSeparator))
}
