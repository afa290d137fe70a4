package explain

import "slices"

// A ranking keeps the heaviest keys of a stream in bounded memory. When it is
// full it forgets the lighter half, so a count may be low for a key that was
// rare at first, and is never high.
type ranking[K comparable, V any] struct {
	rows   map[K]*V
	limit  int
	weight func(*V) int
	// own copies a key, which may point into a line that is otherwise garbage.
	own func(K) K
	// drops counts the times that it has forgotten rows.
	drops int
}

func (r *ranking[K, V]) row(key K) *V {
	if v, ok := r.rows[key]; ok {
		return v
	}
	if r.rows == nil {
		r.rows = map[K]*V{}
	}
	if len(r.rows) >= r.limit {
		r.forget()
	}
	v := new(V)
	r.rows[r.own(key)] = v
	return v
}

func (r *ranking[K, V]) forget() {
	weights := make([]int, 0, len(r.rows))
	for _, v := range r.rows {
		weights = append(weights, r.weight(v))
	}
	slices.Sort(weights)
	r.drops++
	for key, v := range r.rows {
		if r.weight(v) <= weights[len(weights)/2] {
			delete(r.rows, key)
		}
	}
}
