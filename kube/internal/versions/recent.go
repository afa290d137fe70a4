package versions

// remembered is how many of the latest keys a recent is sure to keep. It never
// holds more than twice as many.
const remembered = 25_000

// A recent is a map that forgets the keys that were put longest ago. When the
// young half is full, the old half is dropped and the young one takes its place.
type recent[V any] struct{ young, old map[uint64]V }

// get returns the zero V for a key that is unknown or forgotten.
func (r *recent[V]) get(key uint64) V {
	if v, ok := r.young[key]; ok {
		return v
	}
	return r.old[key]
}

func (r *recent[V]) put(key uint64, v V) {
	if len(r.young) >= remembered {
		clear(r.old)
		r.young, r.old = r.old, r.young
	}
	if r.young == nil {
		r.young = map[uint64]V{}
	}
	r.young[key] = v
}
