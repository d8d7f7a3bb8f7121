package memo

import (
	"cmp"
	"sync"
)

// Map is what steps that run at once record for each other. Its zero value is ready for use.
type Map[K comparable, V any] struct {
	mutex  sync.Mutex
	values map[K]V
}

// Get gives the key's value, or the zero value.
func (m *Map[K, V]) Get(key K) V {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.values[key]
}

// Set stores a value.
func (m *Map[K, V]) Set(key K, value V) { m.Update(key, func(V) V { return value }) }

// Update stores what change makes of the key's value, and gives that.
func (m *Map[K, V]) Update(key K, change func(V) V) V {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.values == nil {
		m.values = map[K]V{}
	}
	m.values[key] = change(m.values[key])
	return m.values[key]
}

// Claim stores a value unless the key has one other than zero, and gives the one that it has then.
func Claim[K, V comparable](m *Map[K, V], key K, value V) V {
	return m.Update(key, func(held V) V { return cmp.Or(held, value) })
}
