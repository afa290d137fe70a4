package main

import (
	"errors"
	"log/slog"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"

	"github.com/headway/headway/cmd/headway/internal/child"
	"github.com/headway/headway/cmd/headway/internal/proxy"
)

func newRunCommand() *cobra.Command {
	var (
		opts   proxy.RunOptions
		policy string
	)
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command with its Kubernetes requests paced",
		Long: `Run starts a private proxy, and runs the command with KUBECONFIG pointing at it.
Every context works, and what the command changes in its kubeconfig is saved in
yours. The command's streams, terminal, signals and exit status pass through.

The proxy's address changes on every run, so don't use it for a tool that stores
the cluster's address.

With HEADWAY=off the command is not paced, and with HEADWAY=shadow its requests
are only counted. The command inherits the variable.`,
		Example: `  # Apply many manifests without flooding the server
  headway run -- kubectl apply -f manifests/

  # Everything that a script starts shares one queue
  headway run --context staging -- make -j20 deploy

  # Let the server set Helm's pace, instead of Helm's own limiter
  headway run --lift-client-limits -- helm upgrade --install shop ./chart`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 && !proxy.IsHelper() {
				return errors.New(`give a command to run, as in "headway run -- kubectl get pods"`)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 0 {
				return proxy.RunHelper(cmd.Context(), cmd.OutOrStdout())
			}
			opts.Print = func(line string) { cmd.PrintErrln("headway:", line) }
			// The terminal is the command's, so the Pacer logs only errors, such as a bad policy file.
			log := logr.Discard()
			if !opts.Quiet {
				log = logr.FromSlogHandler(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
			}
			if opts.Pacer, err = newPacer(cmd.Context(), policy, log); err != nil {
				return err
			}
			exit, err := proxy.Run(cmd.Context(), opts, args)
			if start := (*child.StartError)(nil); errors.As(err, &start) {
				cmd.PrintErrln("headway:", start)
				return exitStatus(start.Status)
			}
			if err != nil {
				return err
			}
			exit.Raise()
			return exitStatus(exit.Status)
		},
	}
	addClusterFlags(cmd, &opts.Source, &policy, &opts.ClientCredentials)
	flags := cmd.Flags()
	flags.SetInterspersed(false) // Flags after the command's name are the command's.
	flags.BoolVarP(&opts.Quiet, "quiet", "q", false, "print no summary, no warnings and no reports of long waits")
	flags.BoolVar(&opts.LiftLimits, "lift-client-limits", false, "set the variables that raise the built-in limiters of Helm and Pulumi")
	flags.BoolVar(&opts.AllowPulumi, "allow-pulumi", false, "run pulumi, although it may replace resources when the cluster's address changes")
	return cmd
}
