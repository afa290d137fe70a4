// Package render prints a diagnosis as text, JSON or one HTML page.
package render

import (
	"encoding/json"
	"io"
	"strings"

	"github.com/headway/headway/cmd/headway/internal/explain"
	"github.com/headway/headway/internal/english"
)

// JSON writes r as one indented object.
func JSON(w io.Writer, r *explain.Report) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// qualifiers says how much a finding matters, and how sure it is.
func qualifiers(f explain.Finding) []string {
	var list []string
	if f.Cause != explain.None && f.Impact != explain.Unknown {
		list = append(list, map[explain.Impact]string{
			explain.Failure: "calls failed", explain.Delay: "slow, but nothing failed", explain.Harmless: "harmless",
		}[f.Impact])
	}
	if f.Thin {
		list = append(list, "thin evidence")
	}
	return list
}

func inputSummary(in explain.Input) string {
	return "Read " + english.Count(in.Lines, "line") + " (" + english.Bytes(in.Bytes) + ") from " + english.Count(in.Files, "input") + "."
}

// orDash leaves a zero out of a table.
func orDash(n int) string {
	if n == 0 {
		return "-"
	}
	return english.Number(n)
}

func secondsOrDash(s float64) string {
	if s == 0 {
		return "-"
	}
	return english.Seconds(s)
}

// user names a client, and says how many a fleet has.
func user(c explain.Client) string {
	if c.Members > 0 {
		return c.User + " (" + english.Number(c.Members) + ")"
	}
	return c.User
}

// sendersPeriod says what time the table of senders covers, unless that is the whole log.
func sendersPeriod(a *explain.Audit) string {
	if a.Trouble == nil || a.Trouble.Whole {
		return ""
	}
	return " in the " + a.Trouble.String()
}

// needsTag reports whether a fix needs Headway, and doesn't show that by starting with its command.
func needsTag(fix explain.Fix) bool {
	return fix.NeedsHeadway && !strings.HasPrefix(fix.Text, "`headway ")
}
