package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/headway/headway/cmd/headway/internal/explain"
	"github.com/headway/headway/cmd/headway/internal/explain/render"
)

// findingStatus is the exit status that --fail-on asks for. An error is 1.
const findingStatus exitStatus = 2

const anyCause = "any"

func newExplainCommand() *cobra.Command {
	var (
		output string
		failOn []string
	)
	cmd := &cobra.Command{
		Use:   "explain [FILE...]",
		Short: "Say from logs who is throttling whom",
		Long: `Explain reads a program's logs, or an apiserver's logs, saved metrics and
flow-control dumps, and prints a verdict, the evidence and what to change. The
program needn't use Headway.

It reads files, folders, gzip, and standard input ("-", or no FILE). The exit
status is 0 if the input was read, 1 if not, and 2 if --fail-on matched. Input
that was cut matches every --fail-on.`,
		Example: `  kubectl logs deploy/my-operator --previous | headway explain
  headway explain --output html /var/log/pods > report.html
  headway explain --output json --fail-on lease-starved,server-429 test.log`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			write, err := explainWriter(output)
			if err != nil {
				return err
			}
			for _, cause := range failOn {
				if !slices.Contains(failOnChoices(), cause) {
					return fmt.Errorf("--fail-on is %q: want one of %s", cause, strings.Join(failOnChoices(), ", "))
				}
			}
			report, err := readLogs(cmd, paths)
			if err != nil {
				return err
			}
			if err := write(cmd.OutOrStdout(), report); err != nil {
				return fmt.Errorf("writing the report: %w", err)
			}
			if failsOn(report, failOn) {
				return findingStatus
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "text", "`format` of the report: text, json or html")
	cmd.Flags().StringSliceVar(&failOn, "fail-on", nil, "exit with 2 on a finding with one of these `causes`; \"any\" is any that isn't harmless")
	// Registering fails only for a flag that doesn't exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json", "html"}, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("fail-on", cobra.FixedCompletions(failOnChoices(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// failsOn reports whether a report has a finding with one of the causes. Input
// that was cut can't show that it has none.
func failsOn(report *explain.Report, causes []string) bool {
	return len(causes) > 0 && report.Input.Incomplete || slices.ContainsFunc(report.Findings(), func(f explain.Finding) bool {
		return slices.Contains(causes, string(f.Cause)) || slices.Contains(causes, anyCause) && f.Impact != explain.Harmless
	})
}

func failOnChoices() []string {
	choices := []string{anyCause}
	for _, cause := range explain.Causes() {
		choices = append(choices, string(cause))
	}
	return choices
}

func explainWriter(output string) (func(io.Writer, *explain.Report) error, error) {
	switch output {
	case "text":
		return func(w io.Writer, r *explain.Report) error { return render.Text(w, r, textStyle(w)) }, nil
	case "json":
		return render.JSON, nil
	case "html":
		return render.HTML, nil
	}
	return nil, fmt.Errorf("--output is %q: want text, json or html", output)
}

func readLogs(cmd *cobra.Command, paths []string) (*explain.Report, error) {
	opts := explain.Options{Paths: paths, Stdin: cmd.InOrStdin()}
	if in, ok := opts.Stdin.(*os.File); ok && len(paths) == 0 && term.IsTerminal(descriptor(in)) {
		return nil, errors.New(`nothing to read: name a file or folder, pipe logs in, or give "-" to paste them`)
	}
	if stderr, ok := cmd.ErrOrStderr().(*os.File); ok && term.IsTerminal(descriptor(stderr)) {
		progress := render.NewProgress(stderr)
		defer progress.Done()
		opts.Progress = progress.Update
	}
	return explain.Run(cmd.Context(), opts)
}

func textStyle(w io.Writer) render.Style {
	const narrowest, plain, widest = 40, 80, 100
	style := render.Style{Width: plain}
	if f, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(descriptor(f)); err == nil {
			if width > 0 {
				style.Width = min(max(width, narrowest), widest)
			}
			// The old Windows console prints escape codes as they are.
			capable := runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != ""
			style.Colour = capable && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		}
	}
	return style
}

func descriptor(f *os.File) int { return int(f.Fd()) }
