package main

import (
	"fmt"
	"strconv"
)

// A target is a measure of Headway, its goal and whether it was met.
type target struct {
	measure, measured, goal string
	met                     bool
}

func (t target) verdict() string {
	if t.met {
		return "met"
	}
	return "missed"
}

type targetList []target

func (l *targetList) add(measure, measured, goal string, met bool) {
	*l = append(*l, target{measure, measured, goal, met})
}

func (l *targetList) atMost(measure string, ratio, bound float64) {
	l.add(measure, fmt.Sprintf("%.3f×", ratio), fmt.Sprintf("at most %g×", bound), ratio <= bound)
}

func (l *targetList) none(measure string, n int) {
	l.add(measure, strconv.Itoa(n), "none", n == 0)
}

func (l targetList) print(row string) {
	for _, t := range l {
		fmt.Printf("%-9s %-6s %s: %s (%s)\n", row, t.verdict(), t.measure, t.measured, t.goal)
	}
}
