package explain

import (
	"cmp"
	"slices"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain/logs"
	"github.com/headway/headway/cmd/headway/internal/explain/message"
)

// maxCells bounds the memory of one kind of event. It has to be well above
// maxSources, since merging can't go below one cell a source.
const maxCells = 1024

// A moment orders events: by the clock, and then by their place in the input.
// A time of 0 is unknown.
type moment struct {
	time logs.Time
	seq  int
}

func (m moment) compare(o moment) int {
	return cmp.Or(cmp.Compare(m.time, o.time), cmp.Compare(m.seq, o.seq))
}

func (m moment) before(o moment) bool { return m.compare(o) < 0 }

// A sighting is an event where it was seen.
type sighting struct {
	message.Event
	quote
	stamp         logs.Stamp
	seq           int
	source        string
	timed, fenced bool
}

func (s *sighting) cell(source int) cell {
	at := moment{s.stamp.Time, s.seq}
	return cell{
		kind: s.Kind, source: source, count: 1, repeats: max(s.Repeats-1, 0), first: at, last: at,
		at: at.time, zone: s.stamp.Zone, whole: s.stamp.Whole, eitherOrder: s.stamp.Order == logs.EitherOrder,
		delay: s.Delay, detail: s.Detail, lease: s.Lease, quote: s.quote,
	}
}

// A cell sums up the events of one kind and source in a stretch of time.
type cell struct {
	kind   message.Kind
	source int
	// count is of lines, and repeats of the further events that they say they stand for.
	count, repeats int
	first, last    moment
	// The rest describes one of the events: the longest wait, or else the first.
	at   logs.Time
	zone logs.Zone
	// whole and eitherOrder say what its time leaves open; see [logs.Stamp].
	whole, eitherOrder bool
	lease              string
	// writer is the source of a witness, whose source field stands for its Lease.
	writer int
	delay  time.Duration
	detail string
	// host is where the call went, for a throttle whose sender isn't in the table.
	host  string
	quote quote
}

func (c *cell) merge(o *cell) {
	c.count += o.count
	c.repeats += o.repeats
	if o.delay > c.delay || o.delay == c.delay && o.first.before(c.first) {
		c.at, c.zone, c.delay, c.detail, c.lease, c.quote = o.at, o.zone, o.delay, o.detail, o.lease, o.quote
	}
	if o.first.before(c.first) {
		c.first = o.first
	}
	if c.last.before(o.last) {
		c.last = o.last
	}
}

// near reports whether two cells of one source are within gap of each other.
// An unknown time is near any other.
func (c *cell) near(o *cell, gap time.Duration) bool {
	return c.source == o.source && (c.first.time == 0 || o.first.time == 0 ||
		c.first.time-o.last.time <= logs.Time(gap) && o.first.time-c.last.time <= logs.Time(gap))
}

// distance is how far apart two cells are in the input.
func (c *cell) distance(o *cell) int { return max(c.first.seq-o.first.seq, o.first.seq-c.first.seq) }

// A series holds one kind of event. Each event starts in a cell of its own.
// Whenever there are too many cells, each comes to cover twice the time, so a
// short log keeps every detail and a long one takes no more memory.
type series struct {
	index map[cellKey]int
	cells []cell
	// shift is the logarithm of a stretch, in nanoseconds, or 0 before any merging.
	shift uint
}

type cellKey struct {
	source  int
	stretch logs.Time
}

func (s *series) add(c *cell) {
	if s.shift == 0 {
		s.cells = append(s.cells, *c)
	} else {
		s.merge(c)
	}
	for len(s.cells) > maxCells {
		s.coarsen()
	}
}

func (s *series) merge(c *cell) {
	key := s.key(c)
	i, ok := len(s.cells)-1, true // most logs are in order
	if i < 0 || s.key(&s.cells[i]) != key {
		i, ok = s.index[key]
	}
	if ok {
		s.cells[i].merge(c)
		return
	}
	s.index[key] = len(s.cells)
	s.cells = append(s.cells, *c)
}

func (s *series) key(c *cell) cellKey { return cellKey{c.source, c.first.time >> s.shift} }

func (s *series) coarsen() {
	old := s.cells
	s.shift++
	s.cells = old[:0]
	if s.index == nil {
		s.index = map[cellKey]int{}
	}
	clear(s.index)
	for _, c := range old {
		s.merge(&c)
	}
}

func (s *series) group() group {
	g := make(group, len(s.cells))
	for i := range s.cells {
		g[i] = &s.cells[i]
	}
	return g
}

// A group is some cells, earliest first.
type group []*cell

func sorted(groups ...group) group {
	g := slices.Concat(groups...)
	slices.SortFunc(g, func(a, b *cell) int { return a.first.compare(b.first) })
	return g
}

func (g group) where(keep func(*cell) bool) group {
	var kept group
	for _, c := range g {
		if keep(c) {
			kept = append(kept, c)
		}
	}
	return kept
}

func (g group) of(kinds ...message.Kind) group {
	return g.where(func(c *cell) bool { return slices.Contains(kinds, c.kind) })
}

func (g group) near(to *cell, gap time.Duration) group {
	return g.where(func(c *cell) bool { return c.near(to, gap) })
}

func (g group) count() (n int) {
	for _, c := range g {
		n += c.count
	}
	return n
}

// events counts the lines and their repeats.
func (g group) events() (n int) {
	for _, c := range g {
		n += c.count + c.repeats
	}
	return n
}

// early returns the first cells, as many as are worth reading again.
func (g group) early() group { return g[:min(len(g), 50)] }

// first, last and longest return a group of one cell, or of none.
func (g group) first() group { return g[:min(len(g), 1)] }
func (g group) last() group  { return g[max(len(g)-1, 0):] }

func (g group) longest() group {
	if len(g) == 0 {
		return nil
	}
	return group{slices.MaxFunc(g, func(a, b *cell) int { return cmp.Compare(a.delay, b.delay) })}
}

func (g group) maxDelay() (longest time.Duration) {
	for _, c := range g {
		longest = max(longest, c.delay)
	}
	return longest
}

// detail returns the most frequent detail, the earlier one if two are equal.
func (g group) detail() (most string) {
	counts := map[string]int{}
	for _, c := range g {
		if c.detail != "" {
			if counts[c.detail] += c.count; counts[c.detail] > counts[most] {
				most = c.detail
			}
		}
	}
	return most
}
