package headway

import "github.com/headway/headway/internal/admit"

// A Class says how urgent a request is. The zero value leaves the choice to the
// next source: first the context, then the policy's rules, then the adapter, and
// last Normal.
type Class string

const (
	// Critical requests have a lane of their own, go first under a ceiling, and
	// are never paused. By default they are single Leases and Node status.
	Critical Class = "critical"
	// Normal requests share the main lane.
	Normal Class = "normal"
	// Background requests yield to Normal ones, but get one turn in ten. By
	// default they are Events.
	Background Class = "background"
)

func (c Class) valid() bool { return c == Critical || c == Normal || c == Background }

func (c Class) priority() admit.Class {
	switch c {
	case Critical:
		return admit.Critical
	case Background:
		return admit.Background
	default:
		return admit.Normal
	}
}
