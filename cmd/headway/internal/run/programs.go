package run

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A kind says what environment a program gets. The package's comment describes them.
type kind int

const (
	paced kind = iota
	launcher
	excluded
)

// pacedByDefault are the programs that get a shim without --pace.
func pacedByDefault() []string { return []string{"kubectl", "helm"} }

// excludedPrograms store the cluster's address, or mix a kubeconfig with settings of their own.
func excludedPrograms() []string {
	return []string{"terraform", "tofu", "opentofu", "terragrunt", "pulumi", "argocd"}
}

// launchers are programs whose job is to start others.
func launchers() []string {
	return strings.Fields(`
		sh bash dash ash zsh ksh mksh csh tcsh fish nu xonsh elvish yash osh busybox toybox pwsh powershell cmd
		make gmake bmake just task go-task mage rake invoke inv doit nox tox ninja bazel bazelisk gradle gradlew mvn mvnw ant
		npm npx yarn pnpm mise asdf direnv devbox nix nix-shell earthly bats
		env timeout gtimeout time nice ionice nohup setsid stdbuf chrt taskset flock xargs parallel find watch entr
		sudo doas su runuser chronic unbuffer script expect strace ltrace retry tini dumb-init tmux screen caffeinate
		aws-vault op doppler sops dotenv envchain chamber
		cdktf terramate terraspace atmos tfenv tofuenv tenv
		headway kubectl-headway`)
}

// programName returns the name by which we know a command.
func programName(command string) string {
	return strings.TrimSuffix(strings.ToLower(filepath.Base(command)), ".exe")
}

// releaseSuffix is what a download or a package adds to a program's name, as in
// terraform_1.9.2, argocd-linux-amd64 and helm3.
var releaseSuffix = regexp.MustCompile(`([-_.]?v?\d[\d.]*)?([-_](linux|darwin|windows)[-_]\w+)?([-.](bin|real))?$`)

func isAmong(name string, programs []string) bool {
	return slices.Contains(programs, releaseSuffix.ReplaceAllString(name, ""))
}

func isExcluded(name string) bool { return isAmong(name, excludedPrograms()) }

// identify returns the name and kind of the program in a file. pace has the names of
// those that get a shim.
func identify(path string, pace []string) (string, kind) {
	name, target := programName(path), ""
	if real, err := filepath.EvalSymlinks(path); err == nil {
		target = programName(real) // for a link such as tf or k
	}
	if isExcluded(name) || isExcluded(target) {
		return name, excluded
	}
	for _, candidate := range []string{name, target} {
		if isAmong(candidate, []string{"kubectl", "oc", "helm"}) {
			return releaseSuffix.ReplaceAllString(candidate, ""), paced
		}
	}
	switch {
	case slices.ContainsFunc(pace, func(other string) bool { return programName(other) == name }):
		return name, paced
	case isAmong(name, launchers()) || isAmong(interpreter(path), launchers()) || slices.Contains([]string{".bat", ".cmd"}, filepath.Ext(name)):
		return name, launcher
	case isAmong(target, launchers()) && target != "mise": // mise links every tool to itself.
		return name, launcher
	}
	return name, paced
}

// interpreter returns the name of the program in a script's "#!" line, or "".
func interpreter(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	line, _ := bufio.NewReader(f).ReadSlice('\n') // A file without a short first line is no script.
	rest, found := strings.CutPrefix(string(line), "#!")
	if !found {
		return ""
	}
	for _, word := range strings.Fields(rest) {
		if name := programName(word); name != "env" && !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
			return name
		}
	}
	return "env"
}

// checkPace checks the names that were given to --pace.
func checkPace(names []string) error {
	for _, name := range names {
		switch {
		case name == "" || name == "." || name == ".." || strings.ContainsAny(name, `/\`):
			return fmt.Errorf("--pace takes the name of a program on PATH, and %q is not one", name)
		case isExcluded(programName(name)):
			return fmt.Errorf("won't pace %s, which could store the proxy's address or reach the wrong cluster; for Terraform, see headway proxy", name)
		}
	}
	return nil
}
