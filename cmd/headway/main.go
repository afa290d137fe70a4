// Headway paces the API clients of Kubernetes tools, and finds out from logs or a
// live apiserver who throttles whom. Run "headway --help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/headway/headway/cmd/headway/internal/child"
	"github.com/headway/headway/cmd/headway/internal/run"
)

// version is set by a release build, with -ldflags "-X main.version=v1.2.3".
var version string

// exitStatus is an error that ends the program with that status and prints
// nothing: whatever there was to say has been said.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	if len(os.Args) > 2 && os.Args[1] == run.ShimFlag {
		os.Exit(execute(context.Background(), newShimCommand(os.Args[2], os.Args[3:])))
	}
	os.Exit(execute(context.Background(), nameAfter(os.Args[0], newRootCommand())))
}

// execute runs root and returns the program's exit status.
func execute(ctx context.Context, root *cobra.Command) int {
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	var status exitStatus
	if errors.As(err, &status) {
		return int(status)
	}
	root.PrintErrln("headway:", err)
	var start *child.StartError
	if errors.As(err, &start) {
		return start.Status
	}
	return 1
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "headway",
		Short: "Pace Kubernetes API clients, and find out who is throttling whom",
		Example: `  # Find out why a controller is slow, or lost its lease
  kubectl logs deploy/my-operator --previous | headway explain

  # Find out who is filling the apiserver now
  headway top

  # Pace a tool that you can't rebuild
  headway run -- kubectl apply -f manifests/`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("headway {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %q)", err, cmd.CommandPath()+" --help")
	})
	root.AddCommand(newPolicyCommand())
	root.AddCommand(newExplainCommand(), newTopCommand())
	root.AddCommand(newVersionCommand())
	root.AddCommand(newRunCommand(), newProxyCommand())
	return root
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "headway", buildVersion())
			return err
		},
	}
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
