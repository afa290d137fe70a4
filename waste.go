package headway

import "github.com/headway/headway/internal/observe"

// Waste counts the requests of one operation that were wasted in one way.
type Waste struct {
	// Kind is "unchanged_write", "repeated_read", "foreseeable_conflict" or, for
	// any other conflict, "conflict". Cure says what usually removes it.
	Operation, Kind, Cure string
	Count                 uint64
}

func (p *Pacer) waste() (all []Waste) {
	for _, f := range p.engine().Waste().Ranked() {
		all = append(all, Waste{observe.Name(f.Verb, f.Group, f.Resource, f.Subresource), string(f.Kind), f.Kind.Cure(), f.Count})
	}
	return all
}
