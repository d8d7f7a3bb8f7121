package engine

import (
	"context"
	"slices"

	"github.com/azvend/azvend/internal/address"
)

// Follows reports whether this step starts only once the step with that address has ended.
func Follows(ctx context.Context, id address.Address) bool {
	r := current(ctx)
	r.walk.mutex.Lock()
	defer r.walk.mutex.Unlock()
	seen := map[*task]bool{}
	var follows func(*task) bool
	follows = func(t *task) bool {
		if t == nil || seen[t] {
			return false
		}
		seen[t] = true
		isOrFollows := func(earlier *task) bool { return earlier.node.ID == id || follows(earlier) }
		return slices.ContainsFunc(t.needs, isOrFollows) || slices.ContainsFunc(t.after, isOrFollows) || follows(t.parent)
	}
	return follows(r.task)
}
