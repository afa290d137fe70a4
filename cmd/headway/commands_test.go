package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var updateCommands = flag.Bool("update-commands", false, "rewrite the generated part of docs/commands.md")

func TestCommandsPageIsTrue(t *testing.T) {
	const (
		path   = "../../docs/commands.md"
		marker = "<!-- The rest is generated: go test ./cmd/headway -run CommandsPage -update-commands -->\n"
	)
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, got, found := strings.Cut(strings.ReplaceAll(string(data), "\r\n", "\n"), marker)
	if !found {
		t.Fatalf("%s lacks the line %s", path, marker)
	}
	var want strings.Builder
	for _, cmd := range newRootCommand().Commands() {
		describeCommand(&want, cmd)
	}
	if *updateCommands {
		if err := os.WriteFile(path, []byte(prose+marker+want.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want.String(), got); diff != "" {
		t.Errorf("%s is out of date; run this test with -update-commands (-want +got):\n%s", path, diff)
	}
}

func describeCommand(b *strings.Builder, cmd *cobra.Command) {
	if cmd.HasSubCommands() {
		for _, sub := range cmd.Commands() {
			describeCommand(b, sub)
		}
		return
	}
	text := cmd.Long
	if text == "" {
		text = cmd.Short + "."
	}
	fmt.Fprintf(b, "\n## %s\n\n```text\n%s\n```\n\n%s\n", cmd.CommandPath(), cmd.UseLine(), text)
	if cmd.HasAvailableFlags() {
		b.WriteString("\n| flag | default | meaning |\n|---|---|---|\n")
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name, fallback := "`"+strings.TrimSpace("--"+f.Name+" "+value)+"`", ""
		if f.Shorthand != "" {
			name = "`-" + f.Shorthand + "`, " + name
		}
		if f.DefValue != "" && f.DefValue != "false" && f.DefValue != "[]" {
			fallback = "`" + f.DefValue + "`"
		}
		fmt.Fprintf(b, "| %s | %s | %s |\n", name, fallback, strings.NewReplacer("|", `\|`, "$", `\$`).Replace(usage))
	})
	if cmd.Example != "" {
		fmt.Fprintf(b, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
	}
}
