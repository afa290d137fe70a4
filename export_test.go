package headway

import "math/rand/v2"

// DrawJitterFrom makes a new Pacer's jitter repeat from run to run.
func (p *Pacer) DrawJitterFrom(source rand.Source) { p.chance = rand.New(source).Float64 }
