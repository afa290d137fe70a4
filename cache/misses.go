package cache

import (
	"math/rand/v2"
	"slices"
)

// misses remembers, for a bounded number of keys, how many listings had begun
// when each was first missed. Counting orders a miss and a listing even when
// the clock doesn't move between them.
type misses[K comparable] struct {
	limit int
	byKey map[K]miss
	keys  []K // for a fair random pick, which ranging over a map is not
}

type miss struct {
	begun uint64
	index int // in keys
}

// predate reports whether key was first missed before the listing began.
func (m *misses[K]) predate(key K, l listing) bool {
	first, ok := m.byKey[key]
	return ok && first.begun < l.number
}

func (m *misses[K]) add(key K, begun uint64) {
	if _, ok := m.byKey[key]; ok {
		return
	}
	if key != key { // A NaN could never be found or evicted.
		return
	}
	if len(m.keys) >= m.limit {
		// Oldest-first would forget every key just before its turn when a loop
		// asks for more keys than fit.
		m.remove(m.keys[rand.IntN(len(m.keys))])
	}
	m.byKey[key] = miss{begun: begun, index: len(m.keys)}
	m.keys = append(m.keys, key)
}

// restart makes key need a listing that has yet to begin.
func (m *misses[K]) restart(key K, begun uint64) {
	m.remove(key)
	m.add(key, begun)
}

func (m *misses[K]) remove(key K) {
	gone, ok := m.byKey[key]
	if !ok {
		return
	}
	end := len(m.keys) - 1
	moved := m.keys[end]
	m.keys[gone.index] = moved
	m.byKey[moved] = miss{begun: m.byKey[moved].begun, index: gone.index}
	m.keys = slices.Delete(m.keys, end, end+1)
	delete(m.byKey, key)
}
