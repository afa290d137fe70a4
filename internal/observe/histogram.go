package observe

import "time"

// A Histogram counts durations. The root's Histogram documents the fields.
type Histogram struct {
	Count   uint64
	Seconds float64
	AtMost  map[time.Duration]uint64
}

// histogramBounds include leader election's usual 2 s between renewals, and its
// 10 s to renew.
var histogramBounds = [histogramBuckets]time.Duration{ms, 5 * ms, 25 * ms, 100 * ms, 250 * ms, 500 * ms, sec, 2 * sec, 5 * sec, 10 * sec, 30 * sec, 60 * sec, 300 * sec}

const (
	histogramBuckets = 13
	ms, sec          = time.Millisecond, time.Second
)

type histogram struct {
	count   uint64
	seconds float64
	buckets [histogramBuckets]uint64
}

func (h *histogram) observe(d time.Duration) {
	h.count++
	h.seconds += d.Seconds()
	for i, bound := range &histogramBounds {
		if d <= bound {
			h.buckets[i]++
			return
		}
	}
}

func (h *histogram) snapshot() Histogram {
	s := Histogram{Count: h.count, Seconds: h.seconds, AtMost: make(map[time.Duration]uint64, histogramBuckets)}
	var sum uint64
	for i, bound := range &histogramBounds {
		sum += h.buckets[i]
		s.AtMost[bound] = sum
	}
	return s
}
