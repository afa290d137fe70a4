package main

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/headway/headway"
)

func newPolicyCommand() *cobra.Command {
	policy := &cobra.Command{
		Use:   "policy",
		Short: "Work with policy files",
		// Without these, a mistyped "check" would print the help and pass a CI job.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	policy.AddCommand(&cobra.Command{
		Use:   "check FILE",
		Short: "Print a file's effective policy, or its errors",
		Long: `Check reads a policy file and prints the policy that a program would run with:
the file's settings, the defaults and the built-in rules. That output is itself
a policy file. If the file has errors, it prints each with its line and exits
with status 1.`,
		Example: `  headway policy check policy.yaml

  # Print the default policy
  headway policy check /dev/null`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("expected one policy file, but got %d (see %q)", len(args), cmd.CommandPath()+" --help")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return checkPolicy(cmd, args[0]) },
	})
	return policy
}

func checkPolicy(cmd *cobra.Command, path string) error {
	policy, err := headway.LoadPolicy(path)
	if err != nil {
		// Each line starts with file:line, as editors and CI annotations expect.
		cmd.PrintErrln(err)
		return exitStatus(1)
	}
	pacer, err := headway.New(policy)
	if err != nil {
		return err
	}
	for i, rule := range policy.Rules {
		for _, note := range matchNotes(rule.Match) {
			cmd.PrintErrf("%s: note: rules[%d].match: %s\n", path, i, note)
		}
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), pacer.Policy())
	return err
}

// matchNotes points out values that no Kubernetes request has. They are no
// errors, because other adapters have names of their own.
func matchNotes(m headway.Match) []string {
	verbs := []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}
	var notes []string
	note := func(values []string, odd func(string) bool, hint string) {
		if i := slices.IndexFunc(values, odd); i >= 0 {
			notes = append(notes, fmt.Sprintf("%.60q matches no Kubernetes request; %s", values[i], hint))
		}
	}
	note(m.Verbs, func(v string) bool { return v != "*" && !slices.Contains(verbs, v) },
		"the verbs are "+strings.Join(verbs, ", "))
	note(m.Groups, func(g string) bool { return g == "core" || g == "v1" || strings.Contains(g, "/") },
		`a group has no version, and the core group is ""`)
	note(m.Resources, func(r string) bool { return r != strings.ToLower(r) || strings.ContainsAny(r, "/.") },
		"a resource is a lower-case plural, without its group or subresource")
	note(slices.Concat(m.Groups, m.Resources, m.Subresources, m.Namespaces), func(v string) bool { return v != "*" && strings.Contains(v, "*") },
		`"*" works only as a whole value`)
	note(slices.Concat(m.Groups, m.Resources, m.Subresources), hasSeparator, "put each name in an item of its own, with no space")
	note(m.Namespaces, func(n string) bool { return hasSeparator(n) || n != strings.ToLower(n) || strings.HasPrefix(n, "!") },
		"each item is one namespace, in lower case, and can't be negated")
	return notes
}

// hasSeparator spots a list that was typed as one value, and invisible characters.
func hasSeparator(value string) bool {
	return strings.ContainsFunc(value, func(r rune) bool { return r == ' ' || r == ',' || r == ';' || !unicode.IsPrint(r) })
}
