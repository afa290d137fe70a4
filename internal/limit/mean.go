package limit

import "math"

// mean accumulates latencies.
type mean struct {
	n                   int
	sum, squares, least float64
}

func (m *mean) add(x float64) {
	if m.n++; m.n == 1 || x < m.least {
		m.least = x
	}
	m.sum += x
	m.squares += x * x
}

func (m *mean) value() float64 { return m.sum / float64(m.n) }

func (m *mean) spread() float64 {
	return math.Sqrt(max(m.squares/float64(m.n)-m.value()*m.value(), 0))
}

// bounds returns the mean less and plus two standard errors, so that an
// operation whose latency varies by nature isn't taken for one that queues.
func (m *mean) bounds() (low, high float64) {
	v := m.value()
	margin := 2 * m.spread() / math.Sqrt(float64(max(m.n-1, 1)))
	return v - margin, v + margin
}
