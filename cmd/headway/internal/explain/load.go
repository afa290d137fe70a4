package explain

import (
	"cmp"
	"slices"

	"github.com/headway/headway/cmd/headway/internal/explain/logs"
)

// maxSteps bounds the memory of one history.
const maxSteps = 512

// A history counts requests over time, in whatever order they come. Its steps
// start one second wide, and double whenever there are too many.
type history struct {
	// steps are in order of time, and leave out those without a request.
	steps []step
	// shift is the logarithm of a step's width in seconds.
	shift uint8
	// total includes the requests that have no time.
	total int
}

// A step starts at a second since 1970 that is a multiple of its width.
type step struct{ start, count uint32 }

func (h *history) add(at logs.Time) {
	h.total++
	if at <= 0 {
		return
	}
	start := uint32(at/second) >> h.shift << h.shift
	i, found := len(h.steps)-1, true // most logs are in order
	if i < 0 || h.steps[i].start != start {
		i, found = slices.BinarySearchFunc(h.steps, start, func(s step, start uint32) int { return cmp.Compare(s.start, start) })
	}
	if !found {
		h.steps = slices.Insert(h.steps, i, step{start: start})
	}
	h.steps[i].count++
	for len(h.steps) >= maxSteps {
		h.widen()
	}
}

func (h *history) widen() {
	h.shift++
	merged := h.steps[:0]
	for _, s := range h.steps {
		s.start = s.start >> h.shift << h.shift
		if n := len(merged); n > 0 && merged[n-1].start == s.start {
			merged[n-1].count += s.count
		} else {
			merged = append(merged, s)
		}
	}
	h.steps = merged
}

func (h *history) width() uint32 { return 1 << h.shift }

// A period is the seconds from start up to end. The zero period is all time.
type period struct{ start, end uint32 }

func (p period) seconds() float64 { return float64(p.end - p.start) }

// in counts the requests of a period. It is exact if the period starts and ends
// on a step of a history that has these requests and more.
func (h *history) in(p period) (n int) {
	if p == (period{}) {
		return h.total
	}
	for _, s := range h.steps {
		if p.start <= s.start && s.start < p.end {
			n += int(s.count)
		}
	}
	return n
}

// worstPeriod returns the unbroken stretch of trouble with the most requests in
// it, and how many stretches there are. It starts and ends on steps of width.
func worstPeriod(trouble *history, width uint32) (worst period, stretches int) {
	const (
		// gap is the calm, in seconds, that ends a stretch.
		gap = 60
		// lead takes in the requests that fill the queues before the first is rejected.
		lead = 10
	)
	var current period
	count, most := 0, 0
	for _, s := range trouble.steps {
		if stretches == 0 || s.start > current.end+gap {
			current, count = period{start: s.start}, 0
			stretches++
		}
		current.end, count = s.start+trouble.width(), count+int(s.count)
		if count > most {
			worst, most = current, count
		}
	}
	if stretches == 0 {
		return period{}, 0
	}
	return period{(max(worst.start, lead) - lead) / width * width, (worst.end + width - 1) / width * width}, stretches
}
