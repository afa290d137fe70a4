package main

import (
	"fmt"
	"slices"
)

// A spread summarises one measure over the runs.
type spread struct{ low, median, high float64 }

func spreadOf[R any](runs []R, measure func(R) float64) spread {
	if len(runs) == 0 {
		return spread{}
	}
	values := make([]float64, len(runs))
	for i, r := range runs {
		values[i] = measure(r)
	}
	return spread{low: slices.Min(values), median: median(values), high: slices.Max(values)}
}

func (s spread) format(one func(float64) string) string {
	if s.low == s.high {
		return one(s.median)
	}
	return fmt.Sprintf("%s (%s to %s)", one(s.median), one(s.low), one(s.high))
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// jain is Jain's fairness index: 1 for equal shares, 1/n if one takes all.
func jain(shares []int) float64 {
	var sum, squares float64
	for _, share := range shares {
		sum += float64(share)
		squares += float64(share * share)
	}
	if squares == 0 {
		return 0
	}
	return sum * sum / (float64(len(shares)) * squares)
}

func duration(seconds float64) string {
	switch {
	case seconds < 0.0001:
		return fmt.Sprintf("%.1f µs", seconds*1e6)
	case seconds < 0.01:
		return fmt.Sprintf("%.0f µs", seconds*1e6)
	case seconds < 1:
		return fmt.Sprintf("%.0f ms", seconds*1e3)
	case seconds < 100:
		return fmt.Sprintf("%.2f s", seconds)
	}
	return fmt.Sprintf("%.0f s", seconds)
}

func times(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }

func count(n float64) string { return fmt.Sprintf("%.0f", n) }

// sumOf is for failures, where a median would hide a rare one.
func sumOf[R any](runs []R, measure func(R) int) (sum int) {
	for _, r := range runs {
		sum += measure(r)
	}
	return sum
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
