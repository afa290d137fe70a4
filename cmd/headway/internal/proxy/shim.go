package proxy

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/headway/headway/cmd/headway/internal/child"
	"github.com/headway/headway/cmd/headway/internal/proxy/terraform"
)

// Which kubeconfig is safe for Terraform depends on the folder that it runs in, and
// a script may run it in any. So a script finds a shim first on its PATH. The shim
// calls "headway run" again, which then starts no proxy: it only makes that choice.

// shimVariable tells "headway run" that a shim called it. It holds a shimSetup.
const shimVariable = "HEADWAY_TERRAFORM"

// settlePath is answered once the command's edits are in the real files. It needs no
// token: the answer is empty, and any refused request waits for the same.
const settlePath = "/.headway/settle"

type shimSetup struct {
	terraform.Setup
	Proxy helperAddress
	Dir   string
	Quiet bool
}

// addShims puts a shim in front of each of Terraform and OpenTofu that is installed.
func (r *run) addShims(setup terraform.Setup) error {
	programs := slices.DeleteFunc(terraform.Programs(), func(name string) bool {
		_, err := exec.LookPath(name)
		return err != nil
	})
	if len(programs) == 0 || r.executable == "" || runtime.GOOS == "windows" {
		return nil
	}
	dir := filepath.Join(r.dir, "bin")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return plain(err)
	}
	data, _ := json.Marshal(r.shimSetup(setup, dir)) // Strings always marshal.
	for _, name := range programs {
		script := fmt.Sprintf("#!/bin/sh\nexport %s=%s\nexec %s run -- %s \"$@\"\n", shimVariable, shellQuote(string(data)), shellQuote(r.executable), name)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700); err != nil {
			return plain(err)
		}
	}
	r.env["PATH"] = dir + string(os.PathListSeparator) + r.env["PATH"]
	return nil
}

func (r *run) shimSetup(setup terraform.Setup, dir string) shimSetup {
	return shimSetup{Setup: setup, Proxy: helperAddress{URL: r.server.URL(), CA: r.server.identity.CA}, Dir: dir, Quiet: r.Quiet}
}

// prepare makes the choice. Both it and Terraform may read the real files, which must
// first get an edit such as the "use-context" on the script's line before.
func (s shimSetup) prepare(ctx context.Context, args []string, env environment) (warning string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*settleTimeout)
	defer cancel()
	_, _ = s.Proxy.post(ctx, settlePath, "") // A block with its own cluster needs no proxy.
	s.Lifted = slices.DeleteFunc(s.Lifted, func(name string) bool { return env[name] != liftedLimit })
	return s.Prepare(args, env)
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// runShim runs the program that a shim stands in front of.
func runShim(ctx context.Context, opts RunOptions, command []string) (child.Exit, error) {
	var setup shimSetup
	if err := json.Unmarshal([]byte(os.Getenv(shimVariable)), &setup); err != nil {
		return child.Exit{}, fmt.Errorf("%s is not as headway set it: %w", shimVariable, err)
	}
	// A version manager's own shim may search PATH too, and must not find ours again.
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return sameFile(dir, setup.Dir) })
	if err := os.Setenv("PATH", joinPaths(dirs)); err != nil {
		return child.Exit{}, err
	}
	process, err := child.Find(command)
	if err != nil {
		return child.Exit{}, err
	}
	env := parseEnvironment(os.Environ())
	delete(env, shimVariable)
	warning, err := setup.prepare(ctx, command[1:], env)
	if err != nil {
		return child.Exit{}, plain(err)
	}
	opts.Quiet = setup.Quiet
	opts.warn(warning)
	defer process.CatchSignals()()
	return process.Run(env.list())
}
