package step

import (
	"context"
	"maps"
	"slices"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
)

// VisibleGroups lists the subscription's resource groups, or for a caller who has rights on those alone, the declared ones.
func (s *Search) VisibleGroups(ctx context.Context) ([]azure.Tracked, error) {
	groups, err := s.Groups(ctx, s.Subscription)
	if !azure.IsForbidden(err) {
		return groups, err
	}
	return engine.Shared(ctx, "declared groups of "+s.Scope, func() ([]azure.Tracked, error) {
		for _, resourcePath := range slices.Sorted(maps.Keys(s.names[s.Site])) {
			if id, _ := azure.ParseID(s.Scope + resourcePath); id.Is(azure.GroupType) {
				if group, _ := s.Azure.Group(ctx, id.String()); group != nil {
					groups = append(groups, *group)
				}
			}
		}
		return groups, nil
	})
}

// Everywhere lists a kind of resource in the whole subscription, or else in each group that allows it.
func Everywhere[T any](ctx context.Context, s *Search, list func(context.Context, string) ([]T, error)) ([]T, error) {
	all, err := list(ctx, s.Scope)
	if !azure.IsForbidden(err) {
		return all, err
	}
	groups, err := s.VisibleGroups(ctx)
	for _, group := range groups {
		some, refusal := list(azure.Impatient(ctx), group.ID)
		if refusal != nil && !azure.IsForbidden(refusal) {
			return nil, refusal
		}
		all = append(all, some...)
	}
	return all, err
}
