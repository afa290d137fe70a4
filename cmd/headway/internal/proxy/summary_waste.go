package proxy

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/english"
	"github.com/headway/headway/internal/observe/waste"
)

// summaryWaste is how many findings of waste a summary names, and how many loops.
const summaryWaste = 3

// wasteLines returns the summary's lines on waste, the largest counts.
func wasteLines(findings []headway.Waste) (lines []string) {
	for _, w := range findings[:min(len(findings), summaryWaste)] {
		what := fmt.Sprintf("%s in %s", english.Count(w.Count, waste.Kind(w.Kind).Noun()), w.Operation)
		lines = append(lines, oneLine("waste: "+what)+". "+w.Cure)
	}
	return lines
}

// loopLines returns the summary's lines on hot loops, the first that were found.
func loopLines(loops []headway.Loop) (lines []string) {
	for _, l := range loops[:min(len(loops), summaryWaste)] {
		line := fmt.Sprintf("hot loop: %s keeps rewriting %s (%s)", cmp.Or(l.Program, "a client"), l.Object, l.Operation)
		if l.Spread {
			line += " and other objects"
		}
		if len(l.Fields) > 0 {
			line += "; fields: " + strings.Join(l.Fields, ", ")
		}
		if len(l.OtherManagers) > 0 {
			line += "; other field managers: " + strings.Join(l.OtherManagers, ", ")
		}
		lines = append(lines, oneLine(line))
	}
	return lines
}
