package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/headway/headway/cmd/headway/internal/proxy"
	"github.com/headway/headway/cmd/headway/internal/top"
)

const shortestSample, defaultSample, longestSample = time.Second, 5 * time.Second, time.Hour

type topFlags struct {
	source                proxy.Source
	duration              time.Duration
	output, print, client string
	unseen                bool
}

func newTopCommand() *cobra.Command {
	var f topFlags
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show who is filling the apiserver now",
		Long: `Top shows which priority levels of the apiserver are full, who fills them, whose
leases are at risk, and which objects are rewritten without end. It needs only a
kubeconfig, and changes nothing.

On a terminal it is a live view. With --for, --output or --print, or without a
terminal, it takes a sample and prints the result.`,
		Example: `  headway top
  headway top --for 30s --output html > report.html

  # Confine the client that fills a level; read the file before you apply it
  headway top --print fence > fence.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runTop(cmd, f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.source.Kubeconfig, "kubeconfig", "", "find the cluster in `FILE`, not in $KUBECONFIG, ~/.kube/config or the Pod's service account")
	flags.StringVar(&f.source.Context, "context", "", "use the context with this `NAME`, not the current one")
	flags.DurationVar(&f.duration, "for", defaultSample, "sample for this `DURATION`, from 1s to 1h")
	flags.StringVarP(&f.output, "output", "o", "text", "`format` of the report: text, json or html")
	flags.StringVar(&f.print, "print", "", "print the YAML for `WHAT`: a \"fence\" around a client, protection for a \"lease\", or top's own \"role\"")
	flags.StringVar(&f.client, "client", "", "print the fence or the lease for this `USER`, or for the group system:serviceaccounts:NAMESPACE, not for the one that the sample finds")
	flags.BoolVar(&f.unseen, "unseen", false, "print the fence even if the sample can't confirm the name that --client gives")
	// Registering fails only for a flag that doesn't exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json", "html"}, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("print", cobra.FixedCompletions([]string{"fence", "lease", "role"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func runTop(cmd *cobra.Command, f topFlags) error {
	given, out := cmd.Flags().Changed, cmd.OutOrStdout()
	tell := func(message string) { cmd.PrintErrln("headway:", message) }
	write, err := f.writer(tell)
	switch {
	case err != nil:
		return err
	case f.duration < shortestSample || f.duration > longestSample:
		return fmt.Errorf("--for is %v: want 1s to 1h", f.duration)
	case given("output") && f.print != "":
		return errors.New("--print writes YAML, so it takes no --output")
	case given("client") && (f.client == "" || f.print != "fence" && f.print != "lease"):
		return errors.New("--client needs a user's name, and --print fence or --print lease")
	case f.unseen && f.client == "":
		return errors.New("--unseen needs --client")
	case f.print == "role":
		_, err := io.WriteString(out, top.Role())
		return err
	}

	cluster, err := f.source.Load()
	if err != nil {
		return err
	}
	sampler, err := top.Start(cluster.Config, top.Options{Flags: f.clusterArgs(), WatchObjects: f.print == "", Client: f.client, Progress: tell})
	if err != nil {
		return err
	}
	// The first signal ends the sample early, and a second ends the program.
	ctx, release := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	var report *top.Report
	if screen, ok := out.(*os.File); ok && canRedraw(screen) && !given("for") && !given("output") && f.print == "" {
		report, err = top.Live(ctx, sampler, os.Stdin, screen, textStyle(out).Colour)
	} else {
		report, err = sampler.Sample(ctx, f.duration)
	}
	release()
	sampler.Stop()
	if err != nil {
		return err
	}
	return write(out, report)
}

func (f topFlags) writer(warn func(string)) (func(io.Writer, *top.Report) error, error) {
	manifest := func(plan func(*top.Report) (top.Manifest, error)) func(io.Writer, *top.Report) error {
		return func(w io.Writer, r *top.Report) error {
			m, err := plan(r)
			if err != nil {
				return err
			}
			if m.Warning != "" {
				warn(m.Warning)
			}
			_, err = io.WriteString(w, m.YAML)
			return err
		}
	}
	switch {
	case f.print == "fence":
		return manifest(func(r *top.Report) (top.Manifest, error) { return r.Fence(f.client, f.unseen) }), nil
	case f.print == "lease":
		return manifest(func(r *top.Report) (top.Manifest, error) { return r.ProtectLeases(f.client) }), nil
	case f.print != "" && f.print != "role":
		return nil, fmt.Errorf("--print is %q: want fence, lease or role", f.print)
	case f.output == "text":
		return func(w io.Writer, r *top.Report) error {
			style := textStyle(w)
			return top.Text(w, r, top.Style{Width: style.Width, Colour: style.Colour})
		}, nil
	case f.output == "json":
		return top.JSON, nil
	case f.output == "html":
		return top.HTML, nil
	}
	return nil, fmt.Errorf("--output is %q: want text, json or html", f.output)
}

// clusterArgs returns the arguments that chose the cluster.
func (f topFlags) clusterArgs() (args []string) {
	if f.source.Kubeconfig != "" {
		args = append(args, "--kubeconfig", f.source.Kubeconfig)
	}
	if f.source.Context != "" {
		args = append(args, "--context", f.source.Context)
	}
	return args
}

// canRedraw reports whether f is a terminal that obeys escape codes. The old
// Windows console doesn't.
func canRedraw(f *os.File) bool {
	return term.IsTerminal(descriptor(f)) && os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
}
