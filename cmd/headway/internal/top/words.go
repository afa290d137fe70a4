package top

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/headway/headway/cmd/headway/internal/mask"
	"github.com/headway/headway/internal/english"
)

func quote(name string) string { return `"` + name + `"` }

// errorText hides any credential that a plug-in or a gateway put in an error.
func errorText(err error) string { return mask.Text(err.Error()) }

// amount writes a mean or a rate: "0.4", "3", "1,250".
func amount(v float64) string {
	if v < 9.95 {
		return strings.TrimSuffix(fmt.Sprintf("%.1f", v), ".0")
	}
	return english.Number(int(math.Round(v)))
}

// percent never rounds a part up to the whole.
func percent(share float64) string { return fmt.Sprintf("%d%%", int(100*share+1e-9)) }

// sentences joins those that aren't empty.
func sentences(list ...string) string {
	return strings.Join(slices.DeleteFunc(list, func(s string) bool { return s == "" }), " ")
}

// shellLine quotes each argument for a POSIX shell, if it needs that.
func shellLine(args []string) string {
	plain := regexp.MustCompile(`^[\w@:./-]+$`)
	quoted := make([]string, len(args))
	for i, arg := range args {
		if quoted[i] = arg; !plain.MatchString(arg) {
			quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func (l Lease) id() string {
	if l.Name == "" {
		return l.Namespace + "/(new)"
	}
	return l.Namespace + "/" + l.Name
}

// qualifiers says how much a finding matters, and how sure it is.
func qualifiers(f Finding) []string {
	var list []string
	switch f.Impact {
	case Failure:
		list = append(list, "requests are rejected")
	case Delay:
		list = append(list, "requests are delayed")
	}
	if f.Thin {
		list = append(list, "thin evidence")
	}
	return list
}

func sampleSummary(s Sample) string {
	summary := fmt.Sprintf("Sampled %s for %s.", s.Server, english.Seconds(s.Seconds))
	if s.Requests > 0 {
		summary += fmt.Sprintf(" The ranking of users is a sample: %s in %s.", english.Count(s.Requests, "row"), english.Count(s.Dumps, "dump"))
	}
	return summary
}
