package main

import (
	"errors"
	"log/slog"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"

	"github.com/headway/headway/cmd/headway/internal/child"
	"github.com/headway/headway/cmd/headway/internal/run"
)

func newRunCommand() *cobra.Command {
	var (
		opts   run.Options
		policy string
		clouds cloudFlags
	)
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command with its Kubernetes requests and cloud calls paced",
		Long: `Run starts a private proxy, and runs the command. Its streams, terminal, signals
and exit status pass through. Run never writes to your kubeconfig.

A shell, a shell script, a task runner such as make, or a wrapper such as timeout
keeps your environment. Each kubectl and helm that it starts is paced, and --pace
adds a program. Any other command is paced itself, with a read-only kubeconfig.
Terraform, OpenTofu, Terragrunt, Pulumi and argocd always get your environment.

With --kubeconfig, --context or --namespace, each process gets that choice or is
stopped.

With --cloud, the cloud calls of the command and of all that it starts, Terraform
included, share one queue. They get HTTPS_PROXY, and CA variables that add a CA
made for this run. No kubeconfig is needed.

With HEADWAY=off the command is not paced, and with HEADWAY=shadow its requests
are only counted. The command inherits the variable.`,
		Example: `  # Apply many manifests without flooding the server
  headway run -- kubectl apply -f manifests/

  # Every kubectl and helm that make starts shares one queue
  headway run --context staging -- make -j20 deploy

  # Pace a script's calls of flux too
  headway run --pace flux -- ./deploy.sh

  # Keep a boto3 script within AWS's quotas
  headway run --cloud -- python3 cleanup.py

  # Let the server set Helm's pace, instead of Helm's own limiter
  headway run --lift-client-limits -- helm upgrade --install shop ./chart`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New(`give a command to run, as in "headway run -- kubectl get pods"`)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return endAs(child.Supervise(func(supervisor *child.Supervisor) (_ child.Exit, err error) {
				opts.Print = func(line string) { cmd.PrintErrln("headway:", line) }
				// The terminal is the command's, so the Pacer logs only errors, such as a bad policy file.
				log := logr.Discard()
				if !opts.Quiet {
					log = logr.FromSlogHandler(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
				}
				if opts.Pacer, err = newPacer(cmd.Context(), policy, log); err != nil {
					return child.Exit{}, err
				}
				if err := clouds.apply(&opts); err != nil {
					return child.Exit{}, err
				}
				return run.Run(cmd.Context(), supervisor, opts, args)
			}))
		},
	}
	addClusterFlags(cmd, &opts.Source, &policy, &opts.ClientCredentials)
	clouds.add(cmd)
	flags := cmd.Flags()
	flags.SetInterspersed(false) // Flags after the command's name are the command's.
	flags.StringSliceVar(&opts.Pace, "pace", nil, "pace each program with this `NAME` that the command starts, as well as kubectl and helm")
	flags.BoolVarP(&opts.Quiet, "quiet", "q", false, "print no summary, no warnings and no reports of long waits")
	flags.BoolVar(&opts.LiftLimits, "lift-client-limits", false, "raise Helm's built-in limiter, in the processes that are paced")
	return cmd
}

// newShimCommand is what a shim of "headway run" starts. Every argument after the
// shim's own file is the real program's, so cobra must not see them.
func newShimCommand(script string, args []string) *cobra.Command {
	cmd := &cobra.Command{
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE:          func(cmd *cobra.Command, _ []string) error { return endAs(run.Shim(cmd.Context(), script, args)) },
	}
	cmd.SetArgs([]string{})
	return cmd
}

// endAs makes this program end as a command did.
func endAs(exit child.Exit, err error) error {
	if err != nil {
		return err
	}
	exit.Raise()
	return exitStatus(exit.Status)
}
