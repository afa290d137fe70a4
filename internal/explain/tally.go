package explain

import (
	"strings"
	"time"

	"github.com/headway/headway/internal/explain/logs"
	"github.com/headway/headway/internal/explain/message"
)

const (
	// maxSources bounds the pods or files that are told apart. The rest count as one.
	maxSources    = 256
	maxOperations = 512
	// maxName bounds a name from a log that is kept.
	maxName = 256
)

// A tally is all that is remembered of the input.
type tally struct {
	series     [message.Kinds]series
	sources    map[string]int
	operations ranking[message.Operation, operationTally]
	audit      auditTally
	// date is a time with a year, to date those without.
	date logs.Time
	// groups are up to two API groups among the waits whose URL may be cut.
	groups []string
}

type operationTally struct {
	waits, rejections int
	longest           time.Duration
}

func newTally() *tally {
	return &tally{
		sources: map[string]int{},
		operations: ranking[message.Operation, operationTally]{
			limit: maxOperations, own: ownOperation,
			weight: func(o *operationTally) int { return o.waits + o.rejections },
		},
		audit: newAuditTally(),
	}
}

func own(s string) string {
	if len(s) > maxName {
		return s[:maxName] + "…"
	}
	return strings.Clone(s)
}

func ownOperation(o message.Operation) message.Operation {
	return message.Operation{Verb: own(o.Verb), Resource: own(o.Resource), Subresource: own(o.Subresource)}
}

func (t *tally) add(s *sighting) {
	t.noteDate(s.time)
	t.series[s.Kind].add(&cell{
		kind: s.Kind, source: t.source(s.source), count: 1, first: s.moment, last: s.moment,
		at: s.time, delay: s.Delay, detail: s.Detail, quote: s.quote,
	})
	switch {
	case s.Kind == message.WaitUnclear:
		if group := s.Operation.Subresource; group != "" && len(t.groups) < 2 && (t.groups == nil || t.groups[0] != group) {
			t.groups = append(t.groups, own(group))
		}
	case s.Operation.Resource == "":
	case s.Kind.IsWait():
		o := t.operations.row(s.Operation)
		o.waits++
		o.longest = max(o.longest, s.Delay)
	case isRejection(s.Kind):
		t.operations.row(s.Operation).rejections++
	}
}

func isRejection(k message.Kind) bool {
	return k == message.Rejected || k == message.Retried || k == message.RejectedUnclear ||
		k == message.EvictionBlocked || k == message.CloudThrottled || k == message.LeaseRejected
}

func (t *tally) source(name string) int {
	id, ok := t.sources[name]
	if !ok && len(t.sources) < maxSources {
		id = len(t.sources) + 1
		t.sources[own(name)] = id
	}
	return id
}

func (t *tally) noteDate(at logs.Time) {
	if t.date == 0 && at.HasYear() {
		t.date = at
	}
}

// cells returns every cell, earliest first. It ends the tally.
func (t *tally) cells() group {
	var all group
	for kind := range t.series {
		for i := range t.series[kind].cells {
			c := &t.series[kind].cells[i]
			c.first.time, c.last.time, c.at = c.first.time.Near(t.date), c.last.time.Near(t.date), c.at.Near(t.date)
			all = append(all, c)
		}
	}
	return sorted(all)
}
