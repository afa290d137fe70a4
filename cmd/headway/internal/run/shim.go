package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/headway/headway/cmd/headway/internal/child"
	"github.com/headway/headway/cmd/headway/internal/proxy"
)

// ShimFlag, as this program's first argument, is followed by the arguments of [Shim].
const ShimFlag = "--shim"

const shimDir = "bin"

// A shim is a script that stands in front of one program on PATH. Its second line
// is a comment with this value, so that it works after the session has gone.
type shim struct {
	Dir string // the session's
	// Name is the program's, and Path is where it was when the session began.
	Name, Path string
}

// script returns the shim's file. self is this program.
func (sh shim) script(self string) string {
	data, _ := json.Marshal(sh) // Strings always marshal.
	// Old kernels read no more of a "#!" line, and none can quote in it.
	const longestLine = 127
	if line := "#!" + self + " " + ShimFlag; len(line) <= longestLine && !strings.ContainsAny(self, " \t\n") {
		// A shell in between would drop variables such as TF_VAR_my-name.
		return fmt.Sprintf("%s\n#%s\n", line, data)
	}
	return fmt.Sprintf("#!/bin/sh\n#%s\nexec '%s' %s \"$0\" \"$@\"\n", data, strings.ReplaceAll(self, "'", `'\''`), ShimFlag)
}

func readShim(path string) (sh shim, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return sh, err
	}
	_, rest, _ := strings.Cut(string(data), "\n#")
	line, _, _ := strings.Cut(rest, "\n")
	if json.Unmarshal([]byte(line), &sh) != nil || sh.Dir == "" {
		return sh, fmt.Errorf("%q is not a shim that headway wrote", path)
	}
	return sh, nil
}

// installShims writes a shim for each of the programs that is installed, so that a
// script's test for a missing one still fails. It returns their names.
func (s *session) installShims(programs []string) (installed []string, err error) {
	if runtime.GOOS == "windows" {
		return nil, nil
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(s.path(shimDir), 0o700); err != nil {
		return nil, err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(programs))) {
		path, err := child.Find(name)
		if err != nil {
			continue
		}
		script := shim{Dir: s.Dir, Name: name, Path: absolute(path)[0]}.script(self)
		if err := os.WriteFile(filepath.Join(s.path(shimDir), name), []byte(script), 0o700); err != nil {
			return nil, err
		}
		installed = append(installed, name)
	}
	for _, name := range installed {
		if isExcluded(name) {
			continue
		}
		err = errors.Join(err, os.Mkdir(s.shimsWithout(name), 0o700))
		for _, other := range installed {
			if other != name {
				err = errors.Join(err, os.Symlink(filepath.Join("..", shimDir, other), filepath.Join(s.shimsWithout(name), other)))
			}
		}
	}
	return installed, err
}

// shimsWithout returns the folder for a shimmed program's own PATH. What we take for
// the program may be a version manager's wrapper, which looks on PATH for the next
// of that name. It must not find our shim again.
func (s *session) shimsWithout(name string) string { return s.path("without-" + name) }

// Shim runs the program that the shim in the file script stands in front of. It
// replaces this process if it can, so that even SIGKILL reaches the program.
func Shim(ctx context.Context, script string, args []string) (child.Exit, error) {
	sh, err := readShim(script)
	if err != nil {
		return child.Exit{}, err
	}
	l := &launch{args: args, env: parseEnvironment(os.Environ())}
	s, err := loadSession(sh.Dir)
	if err != nil {
		s = &session{Dir: sh.Dir} // It has no proxy, so the program runs as it is.
	}
	path := s.findBehind(sh, script, l.env["PATH"])
	l.name, l.kind = identify(path, []string{sh.Name})
	l.parent = s.undo(l.env)
	if l.kind == excluded {
		s.replaceShims(l.env)
	} else {
		s.replaceShims(l.env, s.shimsWithout(sh.Name))
	}
	if value, set := l.env[podVariable]; set {
		_ = os.Setenv(podVariable, value) // client-go looks for it in our own environment.
	}
	users := maps.Clone(l.env)
	if err := s.prepare(ctx, l); err != nil {
		return child.Exit{}, err
	}
	command := child.Command{Path: path, Args: append([]string{sh.Name}, l.args...), Env: l.env.list()}
	if !l.call.needsRealFile || !l.parent.Followed {
		return command.Exec()
	}
	// It may edit the real files, and its parent may read its own kubeconfig right after.
	defer s.renew(ctx, l.parent, users)
	return command.Run()
}

// findBehind returns the program that a search of PATH would have found after the shim.
func (s *session) findBehind(sh shim, script, searchPath string) string {
	dirs := filepath.SplitList(searchPath)
	for _, dir := range dirs[slices.IndexFunc(dirs, s.holds)+1:] {
		for _, file := range absolute(filepath.Join(dir, sh.Name)) {
			if _, err := child.Find(file); err == nil && !s.holds(file) && !proxy.SameFile(file, script) {
				return file
			}
		}
	}
	return sh.Path
}

// replaceShims puts other folders, or none, in the place of ours on PATH.
func (s *session) replaceShims(env environment, with ...string) {
	dirs := filepath.SplitList(env["PATH"])
	if i := slices.IndexFunc(dirs, s.holds); i >= 0 {
		env["PATH"] = joinPaths(slices.Insert(slices.DeleteFunc(dirs, s.holds), i, with...))
	}
}
