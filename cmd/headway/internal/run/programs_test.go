//go:build unix

package run

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestIdentifyKnowsAProgramByItsNameLinkOrInterpreter(t *testing.T) {
	const binary = "\x7fELF"
	for _, tc := range []struct {
		file, content, link, name string
		kind                      kind
	}{
		{"kubectl", "#!/bin/sh\n", "", "kubectl", paced},
		{"kubectl-1.30", binary, "k", "kubectl", paced},
		{"helm3", binary, "", "helm", paced},
		{"helmfile", binary, "", "helmfile", paced},
		{"deploy.py", "#!/usr/bin/env python3\n", "", "deploy.py", paced},
		{"wanted", "#!/bin/sh\n", "", "wanted", paced},
		{"mise", binary, "flux", "flux", paced},
		{"terraform-docs", binary, "", "terraform-docs", paced},
		{"bash-5.2", binary, "", "bash-5.2", launcher},
		{"busybox", binary, "applet", "applet", launcher},
		{"deploy", "#! /usr/bin/env -S LANG=C bash -eu\r\n", "", "deploy", launcher},
		{"rules", "#!/usr/bin/make -f", "", "rules", launcher},
		{"argocd-bootstrap.sh", "#!/bin/bash\n", "", "argocd-bootstrap.sh", launcher},
		{"terraform", "#!/bin/bash\n", "tf", "tf", excluded},
		{"terraform_1.9.2", binary, "", "terraform_1.9.2", excluded},
		{"argocd-linux-amd64", binary, "", "argocd-linux-amd64", excluded},
		{"Pulumi.exe", strings.Repeat("x", 10_000), "", "pulumi", excluded},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, tc.file)
		writeFile(t, path, tc.content)
		if tc.link != "" {
			path = filepath.Join(dir, tc.link)
			if err := os.Symlink(tc.file, path); err != nil {
				t.Fatal(err)
			}
		}
		if name, kind := identify(path, []string{"wanted"}); name != tc.name || kind != tc.kind {
			t.Errorf("%s: got %s of kind %d, want %s of kind %d", tc.file, name, kind, tc.name, tc.kind)
		}
	}
}
