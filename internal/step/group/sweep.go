package group

import (
	"context"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/step"
)

// List gives the groups of the subscription that is being searched, each with whose it is.
func List(ctx context.Context, s *step.Search) ([]step.Judged[azure.Tracked], error) {
	groups, err := s.VisibleGroups(ctx)
	return step.Judge(s.Env, groups, func(group azure.Tracked) step.Found { return s.Marked(group, Shape) }), err
}

func find(ctx context.Context, s *step.Search) error {
	groups, err := List(ctx, s)
	for _, group := range groups {
		s.Remove(ctx, group.Found, func(ctx context.Context) (engine.Change, error) {
			change := engine.Change{Apply: step.Writing(func(ctx context.Context) error { return s.Azure.DeleteGroup(ctx, group.ID) })}
			s.Require(ctx, &change, need("delete", group.ID))
			return change, nil
		})
	}
	return err
}
