package deployment

import (
	"context"
	"slices"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/step"
	"github.com/azvend/azvend/internal/step/group"
)

// leave plans a deployment's removal around those of its resources that stay, and that no other deployment takes on.
// It names them, and has their groups remember them before remove takes the only other evidence that they are ours.
func (s *sweeper) leave(ctx context.Context, change *engine.Change, gone *azure.Deployment, hint string, remove func(context.Context) error) error {
	var left, noted []string
	for _, id := range s.madeBy(ctx, gone) {
		demand, err := s.DemandFor(ctx, id)
		if err != nil {
			return err
		}
		isTakenOn := demand.Strength == step.HasDeployed || demand.Strength == step.WillDeploy && s.Runs(demand.Step)
		switch {
		case within(id, change.Deletes) || s.IsLost(ctx, id):
		case !isTakenOn:
			left, noted = append(left, id), append(noted, id)
		case demand.Strength == step.WillDeploy && demand.Step.Subscription() != s.Site:
			// This sweep does not wait for another subscription's steps, which may fail.
			noted = append(noted, id)
		}
	}
	if staying := slices.DeleteFunc(left, func(id string) bool { return within(id, s.removedGroups) }); len(staying) > 0 {
		warning := problem.Warnf(problem.Manifest, "removing %s leaves behind what it deployed", step.Tags(gone.Tags).Get(step.KeyTag)).
			WithDetails(staying...).WithFix("delete these by hand if they are not wanted; %s", hint)
		// Two records can have one key, and each has a list of its own.
		warning.MergeKey = "left by " + azure.IDKey(gone.ID)
		change.Problems.Add(warning)
	}
	change.Apply = step.Writing(func(ctx context.Context) error {
		byGroup := map[string][]string{}
		for _, resourceID := range noted {
			if id, _ := azure.ParseID(resourceID); id.ResourceGroup != "" && !id.Is(azure.GroupType) {
				key := azure.IDKey(azure.Container(resourceID))
				byGroup[key] = append(byGroup[key], resourceID)
			}
		}
		for key, ids := range byGroup {
			// A note is not worth a right of its own.
			if err := s.Turns.Hold(ctx, key, func() error { return s.noteOn(azure.Impatient(ctx), key, ids) }); err != nil && !step.IsUnseen(err) {
				return err
			}
		}
		return remove(ctx)
	})
	return nil
}

func (s *sweeper) noteOn(ctx context.Context, groupID string, left []string) error {
	have, err := s.Azure.Tags(ctx, groupID)
	if err != nil || s.Marked(azure.Tracked{ID: groupID, Tags: have}, group.Shape).Key.IsZero() {
		return err
	}
	added := step.ChangedTags(step.Tags(have).Lacking(step.MadeIn(have).With(left...).Onto(have)))
	return step.IgnoreAbsent(s.WriteTags(ctx, groupID, nil, added))
}

// madeBy lists what a deployment, or an earlier version of it, made.
func (s *sweeper) madeBy(ctx context.Context, gone *azure.Deployment) []string {
	made, earlier := gone.Made(), step.MadeIn(gone.Tags)
	if id, _ := azure.ParseID(gone.ID); len(earlier) > 0 && id.Subscription != "" && !s.IsLost(ctx, gone.ID) {
		contents, _ := s.Azure.Contents(ctx, id.Parent) // They were named when they were dropped.
		for _, resource := range contents {
			if earlier.Has(resource.ID) && !azure.HasID(made, resource.ID) {
				made = append(made, resource.ID)
			}
		}
	}
	return made
}
