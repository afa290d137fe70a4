package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
)

// marker starts every kubeconfig that we write, and lets us replace no other.
const marker = "# Written by headway. It works only while that proxy runs.\n"

func encode(config *clientcmdapi.Config) ([]byte, error) {
	data, err := clientcmd.Write(*config)
	return append([]byte(marker), data...), err
}

// checkReplaceable keeps us from overwriting someone's real kubeconfig.
func checkReplaceable(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return plain(err)
	case !info.Mode().IsRegular():
		return fmt.Errorf("can't write the kubeconfig to %q: it is not a regular file", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return plain(err)
	}
	if len(data) > 0 && (!bytes.HasPrefix(data, []byte(marker)) || !onlyStandIns(data)) {
		return fmt.Errorf("won't overwrite %q, which holds what headway didn't write: remove it, or name another file", path)
	}
	return nil
}

// onlyStandIns reports whether nobody has added a cluster or a user to a kubeconfig
// of ours, as "aws eks update-kubeconfig" does to whichever file it is given.
func onlyStandIns(data []byte) bool {
	config, err := clientcmd.Load(data)
	if err != nil {
		return false
	}
	for _, c := range config.Clusters {
		if certs, err := certutil.ParseCertsPEM(c.CertificateAuthorityData); err != nil || !isProxyCA(certs[0]) {
			return false
		}
	}
	for _, u := range config.AuthInfos {
		if !isProxyToken(u.Token) {
			return false
		}
	}
	return true
}

// WriteWhole makes a file appear all at once.
func WriteWhole(path string, data []byte, mode fs.FileMode) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".headway-*")
	if err == nil {
		_, err = f.Write(data)
		if err = errors.Join(err, f.Chmod(mode), f.Close()); err == nil {
			err = os.Rename(f.Name(), path)
		}
		if err == nil {
			return nil
		}
		_ = os.Remove(f.Name())
	}
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		err = pathErr.Err // The temporary name would only confuse.
	}
	return plain(fmt.Errorf("can't write %q: %w", path, err))
}

// removeOwn removes a kubeconfig unless a newer proxy has replaced it, or it has
// become a user's own. Clients may have changed its namespace, so it is known by its token.
func (s *Server) removeOwn(path string) {
	if data, err := os.ReadFile(path); err == nil && bytes.Contains(data, []byte(s.identity.Token)) && onlyStandIns(data) {
		_ = os.Remove(path)
	}
}

// removeDiscoveryCache removes what kubectl and its like have cached under the
// proxy's random ports, which nobody will use again. The first port may be fixed.
func (s *Server) removeDiscoveryCache() {
	roots := []string{os.Getenv("KUBECACHEDIR")}
	if home, err := os.UserHomeDir(); err == nil {
		roots = append(roots, filepath.Join(home, ".kube", "cache"))
	}
	s.routes.mu.RLock()
	defer s.routes.mu.RUnlock()
	for addr := range s.routes.byAddr {
		if fixedPort(s.opts.Listen) && addr == s.listener.Addr().String() {
			continue
		}
		name := strings.NewReplacer(":", "_", "[", "_", "]", "_").Replace(addr)
		for _, root := range roots {
			if root != "" {
				_ = os.RemoveAll(filepath.Join(root, "discovery", name))
			}
		}
	}
}

// SameFile reports whether two paths name one file.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
