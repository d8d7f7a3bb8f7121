package memo

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnErrorLastsOneRoundAndAValueForEver(t *testing.T) {
	var cache Cache[string, int]
	loads := 0
	get := func(ctx context.Context) (int, error) {
		return cache.Get(ctx, "secret", func(context.Context) (int, error) {
			if loads++; loads == 1 {
				return 0, errors.New("not found")
			}
			return loads, nil
		})
	}
	plan := NewRound(t.Context())
	for range 2 {
		if _, err := get(plan); err == nil || loads != 1 {
			t.Fatalf("in one round: %d loads, error %v", loads, err)
		}
	}
	for range 2 {
		if got, err := get(NewRound(t.Context())); got != 2 || err != nil {
			t.Fatalf("in a later round: got %d, %v", got, err)
		}
	}
}

func TestAWaiterCanAbandonALock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks Locks
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := locks.Hold(t.Context(), "a", func() error {
			if err := locks.Hold(ctx, "b", func() error { return nil }); err != nil {
				t.Errorf("another key's lock: %v", err)
			}
			return locks.Hold(ctx, "a", func() error { return errors.New("held twice") })
		})
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}
