package group

import (
	"context"
	"strings"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/step"
)

// Found gives a listed group as a sweep judges it.
func Found(s *step.Search, group azure.Tracked) step.Found {
	return step.Found{ID: group.ID, Key: s.KeyOf(group.Tags, Shape)}
}

func find(ctx context.Context, s *step.Search) error {
	groups, err := s.VisibleGroups(ctx)
	for _, group := range groups {
		s.Remove(Found(s, group), func(ctx context.Context) (engine.Change, error) {
			change := engine.Change{Apply: step.Writing(func(ctx context.Context) error { return s.Azure.DeleteGroup(ctx, group.ID) })}
			s.Require(ctx, &change, need("delete", group.ID))
			err := inspect(ctx, s, &change, group)
			return change, err
		})
	}
	return err
}

// inspect lists what goes with a group, and refuses one that holds anything that is to stay.
func inspect(ctx context.Context, s *step.Search, change *engine.Change, group azure.Tracked) error {
	contents, err := s.Azure.Contents(ctx, group.ID)
	if err != nil {
		return step.IgnoreAbsent(err)
	}
	var staying []string
	isLibrary := false
	for _, resource := range contents {
		tags := step.Tags(resource.Tags)
		deployed, err := s.IsDeployed(ctx, s.Subscription, resource.ID, resource.ManagedBy)
		switch key := tags.Get(step.KeyTag); {
		case err != nil:
			return err
		case s.IsRemoved(resource.ID) || s.IsVacated(ctx, resource.ID):
		case deployed:
			change.Differences = append(change.Differences, engine.Difference{Field: resource.ID, Action: engine.Delete})
		case strings.Contains(azure.IDKey(resource.ID), "/providers/microsoft.resources/templatespecs/"):
			isLibrary = true
		case s.Owns(tags):
			staying = append(staying, resource.ID+" is still wanted by "+key)
		default:
			staying = append(staying, resource.ID)
		}
	}
	if isLibrary && staying == nil {
		*change = engine.Change{Action: engine.Keep, Reason: "it holds template specs"}
		change.Problems.Add(problem.Warnf(problem.Conflict, "left behind: the resource group %s holds template specs, which are never removed", group.Name).
			WithFix("delete it by hand once nothing deploys them"))
	}
	if staying == nil {
		return nil
	}
	const mostShown = 20
	return problem.Errorf(problem.Conflict, "the resource group %s holds resources that are not this manifest's to remove (%d)", group.Name, len(staying)).
		WithDetails(staying[:min(len(staying), mostShown)]...).
		WithFix("move or delete them first; to keep the group, remove its %s tag", step.OwnerTag)
}
