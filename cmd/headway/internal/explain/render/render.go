// Package render prints a diagnosis as text, JSON or one HTML page.
package render

import (
	"encoding/json"
	"io"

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
	if f.Cause != explain.None {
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
