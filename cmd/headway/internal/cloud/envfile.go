package cloud

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// envHeader starts the file, and marks it as one that may be replaced.
const envHeader = "# Written by headway proxy, and removed when it stops. It holds the proxy's token.\n"

// An EnvFile is a shell script that sets a proxy's variables.
type EnvFile struct {
	// Dir is a new folder beside the file, for [Options.Dir]. Whoever is given the
	// file's folder, as a container may be, then has the roots too.
	Dir string

	path    string
	written []byte
}

// NewEnvFile prepares to write at path. It won't replace a file of the user's.
func NewEnvFile(path string) (*EnvFile, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Lstat(path); err == nil && !replaceable(path, info) {
		return nil, fmt.Errorf("won't replace %q, which headway proxy didn't write: remove it, or name another file", path)
	}
	dir, err := os.MkdirTemp(filepath.Dir(path), filepath.Base(path)+".roots-")
	if cause := (*fs.PathError)(nil); errors.As(err, &cause) {
		return nil, fmt.Errorf("can't write %q: %w", path, cause.Err)
	}
	return &EnvFile{Dir: dir, path: path}, err
}

func replaceable(path string, info fs.FileInfo) bool {
	if !info.Mode().IsRegular() {
		return false
	}
	text, err := os.ReadFile(path)
	return err == nil && (len(text) == 0 || bytes.HasPrefix(text, []byte(envHeader)))
}

// Write makes the file appear whole, and readable only by its owner.
func (f *EnvFile) Write(environ []string) error {
	f.written = []byte(envHeader)
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		f.written = fmt.Appendf(f.written, "export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
	draft := filepath.Join(f.Dir, "env")
	if err := os.WriteFile(draft, f.written, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, f.path)
}

// Withdraw removes the file, unless a newer proxy has replaced it.
func (f *EnvFile) Withdraw() {
	if text, err := os.ReadFile(f.path); err == nil && f.written != nil && bytes.Equal(text, f.written) {
		_ = os.Remove(f.path)
	}
}

// Close removes the roots too, which clients read until their last call.
func (f *EnvFile) Close() {
	f.Withdraw()
	_ = os.RemoveAll(f.Dir)
}
