package main

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headway/headway"
	"github.com/headway/headway/cmd/headway/internal/proxy"
	"github.com/headway/headway/headwayenv"
)

func newProxyCommand() *cobra.Command {
	var (
		opts   proxy.ServeOptions
		policy string
		clouds cloudFlags
	)
	cmd := &cobra.Command{
		Use:   "proxy [--write-kubeconfig FILE] [--cloud --write-env FILE]",
		Short: "Pace many processes through one long-running proxy",
		Long: `Proxy serves one context on loopback, and writes a kubeconfig for its clients.
The file appears when the proxy is ready. On SIGTERM or Ctrl-C the proxy removes
it and finishes the requests that it has; a second signal stops it at once.

With --cloud it paces cloud calls, as well or instead, and writes the variables
that lead to it into a file for the jobs to source.

With HEADWAY=off it forwards without pacing. With HEADWAY=shadow it only counts.`,
		Example: `  # One queue for every job on a CI machine
  rm -f paced.yaml
  headway proxy --write-kubeconfig paced.yaml &
  while [ ! -e paced.yaml ] && kill -0 $! 2>/dev/null; do sleep 0.1; done
  [ -e paced.yaml ] && KUBECONFIG=paced.yaml kubectl get pods

  # One queue for the cloud calls of every job that runs ". ./cloud.env"
  headway proxy --cloud --write-env cloud.env

  # With a policy that can be edited while it runs, and metrics
  headway proxy --write-kubeconfig paced.yaml --policy policy.yaml --admin-listen 127.0.0.1:9090`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := clouds.checkProxyFlags(cmd, opts); err != nil {
				return err
			}
			opts.Log = logr.FromSlogHandler(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			if opts.Pacer, err = newPacer(cmd.Context(), policy, opts.Log); err != nil {
				return err
			}
			if opts.Cloud, err = clouds.options(opts.Pacer); err != nil {
				return err
			}
			first, second, release := twoSignals(cmd.Context())
			defer release()
			return proxy.Serve(first, second, opts)
		},
	}
	addClusterFlags(cmd, &opts.Source, &policy, &opts.ClientCredentials)
	flags := cmd.Flags()
	flags.StringVar(&opts.WriteKubeconfig, "write-kubeconfig", "", "write the clients' kubeconfig to `FILE`; required without --cloud")
	clouds.add(cmd)
	flags.StringVar(&opts.WriteEnv, "write-env", "", "write the variables of --cloud to `FILE`, for a shell to source")
	flags.BoolVar(&opts.AllContexts, "all-contexts", false, "serve every context, to whoever can read the written kubeconfig")
	cmd.MarkFlagsMutuallyExclusive("all-contexts", "context")
	flags.StringVar(&opts.Listen, "listen", "127.0.0.1:0", "serve the cluster, or else the cloud, on this loopback `ADDRESS`; port 0 is a random one")
	flags.StringVar(&opts.AdminListen, "admin-listen", "", "serve health, metrics and the debug page on `ADDRESS`, over plain HTTP")
	flags.StringVar(&opts.IdentityFile, "identity", "", "keep the proxy's token and TLS key in `FILE`, so that clients outlive a restart")
	flags.DurationVar(&opts.DrainTimeout, "drain-timeout", 25*time.Second, "give requests this `DURATION` to finish after a signal")
	return cmd
}

// addClusterFlags adds the flags that run and proxy share.
func addClusterFlags(cmd *cobra.Command, source *proxy.Source, policy *string, clientCredentials *bool) {
	flags := cmd.Flags()
	flags.StringVar(&source.Kubeconfig, "kubeconfig", "", "find the cluster in `FILE`, not in $KUBECONFIG, ~/.kube/config or the Pod's service account")
	flags.StringVar(&source.Context, "context", "", "serve only the context with this `NAME`")
	flags.StringVarP(&source.Namespace, "namespace", "n", "", "give clients this default `NAMESPACE`, not the context's")
	flags.StringVar(policy, "policy", "", "pace by the policy in `FILE`, and follow its changes; the default is $HEADWAY_POLICY")
	flags.BoolVar(clientCredentials, "allow-client-credentials", false, "send a client's own token to the cluster, in place of your credentials")
	// It fails only for a flag that doesn't exist.
	_ = cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = source.Kubeconfig
		config, err := rules.Load()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
}

// newPacer follows the file of the --policy flag, or else that of HEADWAY_POLICY.
func newPacer(ctx context.Context, policyFile string, log logr.Logger) (*headway.Pacer, error) {
	headwayenv.ReadMode(log) // so that this log, not klog, gets what there is to say about it
	if policyFile == "" {
		return headwayenv.NewPacer(log), nil
	}
	pacer, err := headway.New(headway.Policy{}, headway.WithLogger(log))
	if err != nil {
		return nil, err
	}
	return pacer, pacer.WatchPolicy(ctx, policyFile)
}

// twoSignals returns a context that ends at the first signal to stop, and a
// channel that is closed at the second.
func twoSignals(parent context.Context) (first context.Context, second <-chan struct{}, release func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	first, cancel := context.WithCancel(parent)
	again := make(chan struct{})
	go func() {
		<-signals
		cancel()
		<-signals
		close(again)
	}()
	return first, again, func() {
		signal.Stop(signals)
		close(signals)
	}
}
