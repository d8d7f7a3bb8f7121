package memo

import (
	"context"
	"sync"
)

// Lock may be held across a request, because a waiter gives up when its context ends. Its zero value is unlocked.
type Lock struct {
	once sync.Once
	held chan struct{}
}

// Take waits for the lock. If it gives no error, the caller must call Release.
func (l *Lock) Take(ctx context.Context) error {
	l.once.Do(func() { l.held = make(chan struct{}, 1) })
	select {
	case l.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release lets the next waiter in.
func (l *Lock) Release() { <-l.held }

// Locks is a Lock for each key. Its zero value is ready for use.
type Locks struct{ locks table[string, Lock] }

// Hold calls work while it holds the key's lock.
func (l *Locks) Hold(ctx context.Context, key string, work func() error) error {
	lock := l.locks.at(key)
	if err := lock.Take(ctx); err != nil {
		return err
	}
	defer lock.Release()
	return work()
}
