package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// summary returns the generated part of performance.md.
func summary(results []rowResult, plots []plot) string {
	var lines [][]string
	var machines, servers []string
	for _, r := range results {
		var missed []string
		for _, t := range r.figures().targets() {
			if !t.met {
				missed = append(missed, "**"+t.measure+"**")
			}
		}
		runs, text := r.figures().headline()
		link := fmt.Sprintf("[%s](%s#%[1]s)", r.Name, rowsFile)
		lines = append(lines, []string{link, strconv.Itoa(runs), text, cmp.Or(strings.Join(missed, ", "), "none")})
		machines = append(machines, r.Machine)
		if r.Server != "" {
			servers = append(servers, ", kube-apiserver "+r.Server)
		}
	}
	var b strings.Builder
	if len(results) > 0 {
		b.WriteString(table([]string{"row", "runs", "Headway", "targets missed"}, lines...))
		if bursts := burstTargets(results); len(bursts) > 0 {
			b.WriteString("The bursts are judged together:\n\n" + bursts.table())
		}
		fmt.Fprintf(&b, "Measured on %s%s.\n\n", strings.Join(distinct(machines), "; and on "), strings.Join(distinct(servers), ""))
	}
	var absent []string
	for _, r := range rows() {
		if !slices.ContainsFunc(results, func(result rowResult) bool { return result.Name == r.name }) {
			absent = append(absent, r.name)
		}
	}
	if len(absent) > 0 {
		fmt.Fprintf(&b, "Not measured with this control law: %s.\n\n", strings.Join(absent, ", "))
	}
	return b.String() + image(plots, timePlotFile)
}

// rowsPage returns all of performance-rows.md.
func rowsPage(results []rowResult, plots []plot) string {
	var b strings.Builder
	fmt.Fprintf(&b, "# Performance, row by row\n\n`make bench` writes this page from [%s](%[1]s). [Performance](%s) has the summary and the method.\n\n", resultsFile, pageFile)
	b.WriteString("A figure is the median of that client's runs, with the lowest and highest in brackets. 429s, failures and lost leases are over all runs. " +
		"† marks a shortened job: for a QPS limit, the whole job's time is projected at that rate. Calls that are cut off count as failed.\n\n")
	b.WriteString(image(plots, leasePlotFile))
	for _, r := range results {
		fmt.Fprintf(&b, "## %s\n\n%s\n\n%s", r.Name, rows()[rowIndex(r.Name)].about, r.figures().tables())
		b.WriteString(r.figures().targets().table())
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func (l targetList) table() string {
	var lines [][]string
	for _, t := range l {
		outcome := t.verdict()
		if !t.met {
			outcome = "**" + outcome + "**"
		}
		lines = append(lines, []string{t.measure, t.measured, t.goal, outcome})
	}
	return table([]string{"measure", "Headway", "target", "outcome"}, lines...)
}

// image shows the plot with that file name, if there is one.
func image(plots []plot, file string) string {
	for _, p := range plots {
		if p.file == file {
			return fmt.Sprintf("![%s](%s)\n\n", p.title, p.file)
		}
	}
	return ""
}

func table(header []string, lines ...[]string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "| %s |\n|%s\n", strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, line := range lines {
		fmt.Fprintf(&b, "| %s |\n", strings.Join(line, " | "))
	}
	return b.String() + "\n"
}

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }
