package headway

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/observe"
	"github.com/headway/headway/internal/observe/waste"
)

// Waste counts the requests of one operation, from one line, that were wasted in one way.
type Waste struct {
	// Kind is "unchanged_write", "timestamp_only_write", "hot_loop", "repeated_read",
	// "foreseeable_conflict", "overlapping_write" or, for any other conflict, "conflict".
	// Cure says what usually removes it.
	Operation, Kind, Cure string
	Count                 uint64
	// CallSite is the file:line in the program that made the requests, past client-go,
	// controller-runtime and Headway. Requests that came through the proxy have none.
	// Program, from their User-Agent, is then set instead.
	CallSite, Program string
	// OtherCallSite is that of the program's own write that a conflict lost to.
	OtherCallSite string
}

// A Loop is a hot loop: write after write gave an object a new version, but a state
// that it had just had, apart from timestamps and bookkeeping.
type Loop struct {
	Found           time.Time
	Host, Operation string
	// Object is "namespace/name", or the name alone.
	Object string
	// Spread says that the writes go to many objects, of which Object is one. Such a
	// loop is not held back.
	Spread bool
	// Fields are the paths that keep changing, at most eight.
	Fields []string
	// OtherManagers are the other field managers that change them.
	OtherManagers []string
	// CallSite, Program and Cure are as in [Waste]. OtherCallSite is a second line of
	// the program that writes in the loop.
	CallSite, Program, OtherCallSite, Cure string
}

func (p *Pacer) waste() (all []Waste) {
	for _, s := range observe.RankWaste(p.engine().Profile()) {
		all = append(all, Waste{
			Operation: s.Operation, Kind: string(s.Kind), Cure: s.Cure(s.Kind), Count: s.Count,
			CallSite: s.Stack.Site().String(), Program: s.Program, OtherCallSite: s.Winner.Site().String(),
		})
	}
	return all
}

func (p *Pacer) loops() (latest []Loop, found uint64) {
	loops, found := p.engine().Loops()
	for _, l := range loops {
		loop := Loop{
			Found: l.Found, Host: l.Host, Operation: l.Operation, Object: l.Object, Spread: l.Spread,
			Fields: slices.Clone(l.Fields), OtherManagers: slices.Clone(l.Managers),
			CallSite: l.Stack.Site().String(), OtherCallSite: l.Other.Site().String(), Cure: l.Cure(waste.HotLoop),
		}
		if loop.CallSite == "" {
			loop.Program = l.Program
		}
		latest = append(latest, loop)
	}
	return latest, found
}
