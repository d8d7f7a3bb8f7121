// Package memo is how concurrent steps share work: a cache that loads each key once, and a lock that a waiter can abandon.
package memo

import (
	"context"
	"reflect"
	"sync"
)

// Cache loads each key once, however many ask at the same time. Its zero value is ready for use.
type Cache[K comparable, V any] struct{ entries table[K, entry[V]] }

type entry[V any] struct {
	lock   Lock
	loaded bool
	round  *round
	value  V
	err    error
}

// round is told from others by its pointer, so it must have a size.
type round struct{ _ byte }

type roundKey struct{}

// NewRound starts a stretch of work in which every cache loads again what failed before. So a plan's "not found" is not
// the answer in the apply, which may have made the thing by then.
func NewRound(ctx context.Context) context.Context {
	return context.WithValue(ctx, roundKey{}, new(round))
}

// Get gives what load gave for the key. An error is kept for the rest of the round, unless the load was cancelled.
func (c *Cache[K, V]) Get(ctx context.Context, key K, load func(context.Context) (V, error)) (V, error) {
	e := c.entries.at(key)
	if err := e.lock.Take(ctx); err != nil {
		var none V
		return none, err
	}
	defer e.lock.Release()
	now, _ := ctx.Value(roundKey{}).(*round)
	if !e.loaded || e.err != nil && e.round != now {
		e.value, e.err = load(ctx)
		e.loaded, e.round = e.err == nil || ctx.Err() == nil, now
	}
	return e.value, e.err
}

// Forget makes the next Get of the key load again.
func (c *Cache[K, V]) Forget(key K) {
	c.entries.mutex.Lock()
	defer c.entries.mutex.Unlock()
	delete(c.entries.rows, key)
}

// Mixed is a Cache for values of several types. Keys of different types never clash.
type Mixed struct{ cache Cache[mixedKey, any] }

type mixedKey struct {
	of  reflect.Type
	key string
}

// Get is Cache.Get for a Mixed.
func Get[V any](ctx context.Context, m *Mixed, key string, load func(context.Context) (V, error)) (V, error) {
	loaded, err := m.cache.Get(ctx, mixedKey{reflect.TypeFor[V](), key}, func(ctx context.Context) (any, error) { return load(ctx) })
	value, _ := loaded.(V)
	return value, err
}

// table makes a zero row for each key that is asked for.
type table[K comparable, Row any] struct {
	mutex sync.Mutex
	rows  map[K]*Row
}

func (t *table[K, Row]) at(key K) *Row {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.rows == nil {
		t.rows = map[K]*Row{}
	}
	if t.rows[key] == nil {
		t.rows[key] = new(Row)
	}
	return t.rows[key]
}
