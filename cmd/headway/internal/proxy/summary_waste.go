package proxy

import (
	"fmt"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/english"
	"github.com/headway/headway/internal/waste"
)

// summaryWaste is how many findings of waste a summary names, the largest.
const summaryWaste = 3

// wasteLines returns the summary's lines on waste.
func wasteLines(findings []headway.Waste) (lines []string) {
	for _, w := range findings[:min(len(findings), summaryWaste)] {
		lines = append(lines, fmt.Sprintf("waste: %s in %s. %s", english.Count(w.Count, waste.Kind(w.Kind).Noun()), oneLine(w.Operation), w.Cure))
	}
	return lines
}
