package observe

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/observe/waste"
)

const (
	// maxOrigins bounds a profile. Past it, requests are counted without their caller.
	maxOrigins = 8192
	// maxProgram bounds a name from a User-Agent, in bytes.
	maxProgram = 64
)

// An Origin is where requests of one operation come from. If it has a Kind, it
// stands for those of them that were wasted in that way.
type Origin struct {
	Operation string
	waste.Finding
}

// A Sample has the totals of an Origin.
type Sample struct {
	Origin
	Count  uint64
	Waited time.Duration
}

// A profile counts ended calls, their waits and their waste by call stack.
type profile struct {
	samples map[Origin]*Sample
}

func (p *profile) note(e *Event) {
	origin := Origin{Operation: e.Operation.name}
	switch {
	case e.Kind == Wasted:
		origin.Finding = *e.Waste
		origin.Program = origin.Program[:min(len(origin.Program), maxProgram)]
	case e.Kind.ends():
		origin.Stack = e.Stack
	default:
		return
	}
	s := p.samples[origin]
	if s == nil {
		s = p.add(origin)
	}
	s.Count++
	s.Waited = max(s.Waited, s.Waited+e.Waited) // It stops short of overflowing.
}

func (p *profile) add(origin Origin) *Sample {
	if p.samples == nil {
		p.samples = map[Origin]*Sample{}
	}
	if len(p.samples) >= maxOrigins {
		origin.Finding = waste.Finding{Kind: origin.Kind}
	}
	if p.samples[origin] == nil {
		origin.Program = strings.Clone(origin.Program)
		p.samples[origin] = &Sample{Origin: origin}
	}
	return p.samples[origin]
}

// Profile returns a copy of each sample, in no order.
func (o *Observers) Profile() []Sample {
	samples := make([]Sample, 0, len(o.profile.samples))
	for _, s := range o.profile.samples {
		samples = append(samples, *s)
	}
	return samples
}

// RankWaste adds up a profile's waste by operation, kind and line, the largest count
// first. It looks up the names of stacks, so call it outside the lock.
func RankWaste(profile []Sample) []Sample {
	type line struct{ operation, kind, site, winner, program string }
	sums := map[line]Sample{}
	for _, s := range profile {
		if s.Kind == "" {
			continue
		}
		if s.Stack.Site().File != "" {
			s.Program = ""
		}
		key := line{s.Operation, string(s.Kind), s.Stack.Site().String(), s.Winner.Site().String(), s.Program}
		// A line that is reached in several ways gets the same cure each time.
		sum, known := sums[key]
		if !known || s.Stack.ThroughControllerRuntime() {
			sum.Origin = s.Origin
		}
		sum.Count += s.Count
		sums[key] = sum
	}
	keys := make([]line, 0, len(sums))
	for key := range sums {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b line) int {
		return cmp.Or(cmp.Compare(sums[b].Count, sums[a].Count), cmp.Compare(a.operation, b.operation), cmp.Compare(a.kind, b.kind),
			cmp.Compare(a.site, b.site), cmp.Compare(a.winner, b.winner), cmp.Compare(a.program, b.program))
	})
	var ranked []Sample
	for _, key := range keys {
		ranked = append(ranked, sums[key])
	}
	return ranked
}
