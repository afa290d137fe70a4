package explain

import (
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain/logs"
	"github.com/headway/headway/cmd/headway/internal/explain/message"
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
	witnesses  witnesses
	snapshot   snapshot
	// logged is set if any line looks like a program's log.
	logged bool
	// order is how the input writes a date such as 03/04/2025, if it has one.
	order logs.DateOrder
	// date is a time with a year, to date those without.
	date logs.Time
	// cutEvents counts the audit events that stop before their answer.
	cutEvents int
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
		audit:     newAuditTally(),
		witnesses: witnesses{ids: map[string]int{}},
		snapshot:  newSnapshot(),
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
	t.noteDate(s.stamp.Time)
	c := s.cell(t.source(s.source))
	t.series[s.Kind].add(&c)
	if s.Lease != "" && isRejection(s.Kind) && s.Kind != message.LeaseRejected {
		t.witnesses.add(c, c.source)
	}
	switch {
	case s.Kind == message.WaitUnclear:
		if group := s.Operation.Subresource; group != "" && len(t.groups) < 2 && (t.groups == nil || t.groups[0] != group) {
			t.groups = append(t.groups, own(group))
		}
	case s.Operation.Resource == "":
	case isWait(&c):
		o := t.operations.row(s.Operation)
		o.waits++
		o.longest = max(o.longest, s.Delay)
	case isRejection(s.Kind) && s.Kind != message.HeldAfter429:
		t.operations.row(s.Operation).rejections++
	}
}

func isRejection(k message.Kind) bool {
	switch k {
	case message.Rejected, message.Retried, message.RejectedUnclear, message.RejectedUnnamed, message.HeldAfter429,
		message.EvictionBlocked, message.CloudThrottled, message.APIThrottled, message.Unexplained429, message.LeaseRejected:
		return true
	}
	return false
}

// isWait reports whether c is time spent in client-go's limiter or in Headway's queue.
func isWait(c *cell) bool {
	return c.kind.IsWait() || (c.kind == message.Held || c.kind == message.HeldAfter429) && c.delay > 0
}

func (t *tally) source(name string) int {
	id, ok := t.sources[name]
	if !ok && len(t.sources) < maxSources {
		id = len(t.sources) + 1
		t.sources[own(name)] = id
	}
	return id
}

// cells returns the cells of every kind, and the witnesses, earliest first. It ends the tally.
func (t *tally) cells() (all, witnesses group) {
	for kind := range t.series {
		all = append(all, t.series[kind].group()...)
	}
	witnesses = t.witnesses.group()
	t.settleTimes(slices.Concat(all, witnesses))
	return sorted(all), sorted(witnesses)
}
