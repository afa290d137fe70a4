package cloud

import (
	"maps"
	"sync"
	"time"
)

const (
	// rememberFor lets a long-running proxy recover from one job's fault, or from a
	// server's. maxRemembered bounds what clients can make it keep.
	rememberFor   = 10 * time.Minute
	maxRemembered = 4096
)

// A memory is a map whose entries expire. The zero value is ready.
type memory[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]remembered[V]
}

type remembered[V any] struct {
	value V
	at    time.Time
}

func (r remembered[V]) expired() bool { return time.Since(r.at) > rememberFor }

func (m *memory[K, V]) get(key K) (value V, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if entry, ok := m.entries[key]; ok && !entry.expired() {
		return entry.value, true
	}
	return value, false
}

// obtain returns the key's value, and first makes one if there is none.
func (m *memory[K, V]) obtain(key K, create func() V) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	if entry, ok := m.entries[key]; !ok || entry.expired() {
		m.putLocked(key, create())
	}
	return m.entries[key].value
}

func (m *memory[K, V]) put(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.putLocked(key, value)
}

func (m *memory[K, V]) putLocked(key K, value V) {
	if len(m.entries) >= maxRemembered {
		maps.DeleteFunc(m.entries, func(_ K, entry remembered[V]) bool { return entry.expired() })
	}
	if m.entries == nil || len(m.entries) >= maxRemembered {
		m.entries = map[K]remembered[V]{}
	}
	m.entries[key] = remembered[V]{value, time.Now()}
}

func (m *memory[K, V]) forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}
