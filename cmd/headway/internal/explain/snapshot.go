package explain

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/headway/headway/cmd/headway/internal/flowcontrol"
)

const (
	maxSeries = 4096
	maxLevels = 256
)

// A snapshot keeps what saved /metrics and flow-control dumps say. They describe
// one moment and not events, so they stay out of the timeline.
type snapshot struct {
	// found is set once any metric or dump was read.
	found bool
	// series holds the last line of each series that can show trouble.
	series map[seriesKey]quote

	// header is that of the dump being read, and dump counts the dumps so far.
	header flowcontrol.Header
	dump   int
	// damaged counts the lines that look like rows and don't fit their header.
	damaged int
	levels  ranking[string, level]
	// holders counts the rows of dump_requests.
	holders ranking[holder, int]
}

type seriesKey struct{ file, series string }

// A level is the worst that any one input says of a priority level.
type level struct {
	name              string
	rejected, waiting int
	// why is the reason for most rejections, and schema their FlowSchema.
	why, schema          string
	rejectedAt, queuedAt quote
	// queue counts the waiting rows of the dump with the number queueDump.
	queue, queueDump int
	// lease is a lease call that waits in the level.
	lease quote
}

type holder struct{ level, user, operation string }

func newSnapshot() snapshot {
	return snapshot{
		series: map[seriesKey]quote{},
		levels: ranking[string, level]{limit: maxLevels, own: own, weight: func(l *level) int { return l.rejected + l.waiting }},
		holders: ranking[holder, int]{
			limit: maxClients, weight: func(n *int) int { return *n },
			own: func(h holder) holder { return holder{own(h.level), own(h.user), own(h.operation)} },
		},
	}
}

// isSample reports whether text has the form of a line of Prometheus's text format.
func isSample(text string) bool {
	rest := strings.TrimLeft(text, "abcdefghijklmnopqrstuvwxyz_")
	return strings.Contains(text[:len(text)-len(rest)], "_") && (strings.HasPrefix(rest, "{") || len(strings.Fields(rest)) == 1)
}

// addMetric reports whether q is a line of /metrics.
func (s *snapshot) addMetric(q quote) bool {
	if !isSample(q.text) {
		return hasPrefix(q.text, "# HELP ", "# TYPE ")
	}
	s.found = true
	name, labels, _ := strings.Cut(q.text, "{")
	if strings.HasSuffix(name, "_rejected_requests_total") || strings.HasSuffix(name, "_current_inqueue_requests") || strings.Contains(labels, `code="429"`) {
		key := seriesKey{q.file, q.text[:strings.LastIndexByte(q.text, '}')+1]}
		if _, known := s.series[key]; len(q.text) <= keptContext && (known || len(s.series) < maxSeries) {
			s.series[key] = q
		}
	}
	return true
}

func (s *snapshot) startDump(text string) bool {
	header, ok := flowcontrol.ParseHeader(text)
	if ok {
		s.header, s.found = header, true
		s.dump++
	}
	return ok
}

func (s *snapshot) inDump() bool { return s.header.Kind != 0 }
func (s *snapshot) endDump()     { s.header = flowcontrol.Header{} }

// addRow reports whether q is a row of the current dump. Other lines may follow
// the dump, or interrupt it where a request's path has a line break.
func (s *snapshot) addRow(q quote) bool {
	first, _, isRow := strings.Cut(q.text, ",")
	if !isRow || strings.ContainsAny(first, `:"{`) || strings.Contains(q.text, "PriorityLevelName") {
		return false
	}
	row := q.text
	q.text = around(row, 0, keptContext)
	var err error
	switch s.header.Kind {
	case flowcontrol.QueuesDump:
		return false // it adds nothing to the other two
	case flowcontrol.LevelsDump:
		var l flowcontrol.Level
		if l, err = s.header.Level(row); err == nil {
			s.level(l.Name).noteRejected(l.Rejected, q)
			s.level(l.Name).noteWaiting(l.Waiting, q)
		}
	case flowcontrol.RequestsDump:
		var r flowcontrol.Request
		if r, err = s.header.Request(row); err == nil {
			s.addRequest(&r, q)
		}
	}
	if err != nil && !errors.Is(err, flowcontrol.ErrPlaceholder) {
		s.damaged++
		return false
	}
	return true
}

func (s *snapshot) addRequest(r *flowcontrol.Request, q quote) {
	if user := cmp.Or(r.User, r.Flow); user != "" {
		*s.holders.row(holder{r.Level, user, strings.TrimSpace(r.Verb + " " + r.Resource)})++
	}
	if !r.Waiting {
		return
	}
	l := s.level(r.Level)
	if l.queueDump != s.dump {
		l.queue, l.queueDump = 0, s.dump
	}
	l.queue++
	l.noteWaiting(l.queue, cmp.Or(l.queuedAt, q))
	if r.IsLease() {
		l.lease = q
	}
}

func (s *snapshot) level(name string) *level {
	l := s.levels.row(name)
	l.name = cmp.Or(l.name, own(name))
	return l
}

func (l *level) noteRejected(n int, q quote) {
	if n > l.rejected {
		l.rejected, l.rejectedAt = n, q
	}
}

func (l *level) noteWaiting(n int, q quote) {
	if n > l.waiting {
		l.waiting, l.queuedAt = n, q
	}
}

// counter returns the value of a sample with labels, or 0.
func counter(text string) int {
	value, _, _ := strings.Cut(strings.TrimSpace(text[strings.LastIndexByte(text, '}')+1:]), " ")
	n, _ := strconv.ParseFloat(value, 64)
	return whole(n)
}

// whole converts a count, and is 0 for one that can't be true.
func whole(n float64) int {
	if n > 0 && n < min(1e15, math.MaxInt) {
		return int(n)
	}
	return 0
}
