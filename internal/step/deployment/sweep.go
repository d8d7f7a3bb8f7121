package deployment

import (
	"context"
	"slices"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/diagnose"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/step"
)

// Stacks go before resource groups. Plain deployments' records go after them, being the evidence that their resources are ours.
func (all *Deployments) sweeps(at step.Site) []step.Sweep {
	return []step.Sweep{
		{Name: "stacks", Last: at.Address.IsZero(), Find: all.finder((*sweeper).removeStacks)},
		{Name: section, Last: true, Find: all.finder((*sweeper).removeRecords)},
	}
}

type sweeper struct {
	*step.Search
	// stacks and plain are ours, the newest first: what was made last may use what was made before it.
	stacks, plain []record
	// removedGroups are those that this run removes with all that is in them.
	removedGroups []string
}

type record = step.Judged[*azure.Deployment]

func (all *Deployments) finder(remove func(*sweeper, context.Context)) func(context.Context, *step.Search) error {
	return func(ctx context.Context, search *step.Search) error {
		s := &sweeper{Search: search}
		scopes, err := all.scopesToSearch(ctx, s)
		if err != nil {
			return err
		}
		records, err := s.OwnDeployments(ctx, scopes)
		if err != nil {
			return err
		}
		slices.SortStableFunc(records, func(a, b *azure.Deployment) int { return b.SystemData.CreatedAt.Compare(a.SystemData.CreatedAt) })
		s.stacks, s.plain = s.judge(records, azure.StackType), s.judge(records, azure.DeploymentType)
		remove(s, ctx)
		return nil
	}
}

func (s *sweeper) judge(records []*azure.Deployment, resourceType string) []record {
	ofType := slices.DeleteFunc(slices.Clone(records), func(listed *azure.Deployment) bool { return typeOf(listed) != resourceType })
	return step.Judge(s.Env, ofType, func(listed *azure.Deployment) step.Found {
		found := s.MarkedDeployment(listed)
		if resourceType == azure.StackType {
			found.Holds = slices.DeleteFunc(listed.Made(), func(id string) bool { return !actionOf(listed).Deletes(id) })
		}
		return found
	})
}

func (s *sweeper) removeStacks(ctx context.Context) {
	// One that deletes a group comes after those that may be in it.
	var first, last []record
	for _, stack := range s.stacks {
		if slices.ContainsFunc(stack.Holds, func(id string) bool { return azure.SameID(id, azure.Container(id)) }) {
			last = append(last, stack)
		} else {
			first = append(first, stack)
		}
	}
	for _, stack := range append(first, last...) {
		s.Remove(ctx, stack.Found, s.removeStack(stack.Item), s.Added()...)
	}
}

func (s *sweeper) removeRecords(ctx context.Context) {
	for _, plain := range s.plain {
		s.Remove(ctx, plain.Found, s.removeRecord(plain.Item))
	}
}

func within(id string, scopes []string) bool {
	return slices.ContainsFunc(scopes, func(scope string) bool { return azure.Within(id, scope) })
}

func (s *sweeper) removeStack(stack *azure.Deployment) func(context.Context) (engine.Change, error) {
	return func(ctx context.Context) (change engine.Change, err error) {
		removal, action := *stack, actionOf(stack)
		// A renamed stack holds the same resources as its successor.
		if removal.Properties.ActionOnUnmanage, err = sparingWanted(ctx, s.Env, action, stack.Made()); err != nil {
			return change, err
		}
		if removal.Properties.ActionOnUnmanage != action {
			change.Reason = "only the stack: another deployment has its resources"
		}
		for _, id := range stack.Made() {
			if removal.Properties.ActionOnUnmanage.Deletes(id) {
				change.Deletes, change.Differences = append(change.Deletes, id), append(change.Differences, engine.Difference{Field: id, Action: engine.Delete})
			}
		}
		s.Require(ctx, &change, diagnose.Need{Action: azure.StackType + "/delete", Scope: stack.ID, Why: "delete the stack " + stack.Name})
		stays := slices.DeleteFunc(s.madeBy(ctx, stack), func(id string) bool { return within(id, change.Deletes) })
		change.Apply = step.Writing(func(ctx context.Context) error {
			if err := s.noteOnGroups(ctx, stays); err != nil {
				return err
			}
			return s.Azure.DeleteStack(ctx, &removal)
		})
		err = s.warnOfLeft(ctx, &change, stack, stays, "a stack deletes only what its actionOnUnmanage says, and nothing while any of it is wanted")
		return change, err
	}
}

// removeRecord leaves the resources, since a plain deployment does not say which it made and which it only changed.
func (s *sweeper) removeRecord(plain *azure.Deployment) func(context.Context) (engine.Change, error) {
	return func(ctx context.Context) (engine.Change, error) {
		change := engine.Change{Reason: "goes with its resource group"}
		if !s.IsLost(ctx, plain.ID) {
			change.Reason = "only its record"
			s.Require(ctx, &change, diagnose.Need{Action: azure.DeploymentType + "/delete", Scope: plain.ID, Why: "delete the record of " + plain.Name})
			change.Apply = step.Writing(func(ctx context.Context) error { return s.Azure.DeleteDeployment(ctx, plain.ID) })
		}
		err := s.warnOfLeft(ctx, &change, plain, s.madeBy(ctx, plain), "a deployment with stack: true takes its resources with it")
		return change, err
	}
}

// noteOnGroups has each group that is to go remember what a stack leaves in it. The stack is the only other evidence
// that those are ours, and the run may be killed between the two.
func (s *sweeper) noteOnGroups(ctx context.Context, left []string) error {
	for _, group := range s.removedGroups {
		inside := slices.DeleteFunc(slices.Clone(left), func(id string) bool { return !azure.Within(id, group) })
		if len(inside) == 0 {
			continue
		}
		have, err := s.Azure.Tags(ctx, group)
		if err != nil {
			return err
		}
		added := step.ChangedTags(step.Tags(have).Lacking(step.MadeIn(have).With(inside...).Onto(have)))
		// A precaution is not worth a right of its own.
		if err := step.IgnoreAbsent(s.WriteTags(azure.Impatient(ctx), group, nil, added)); err != nil && !step.IsUnseen(err) {
			return err
		}
	}
	return nil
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

// warnOfLeft names those of a deployment's resources that stay, and that no other deployment takes on.
func (s *sweeper) warnOfLeft(ctx context.Context, change *engine.Change, gone *azure.Deployment, made []string, hint string) error {
	var left []string
	for _, id := range made {
		demand, err := s.DemandFor(ctx, id)
		if err != nil {
			return err
		}
		isTakenOn := demand.Strength == step.HasDeployed || demand.Strength == step.WillDeploy && s.Runs(demand.Step)
		if !isTakenOn && !within(id, s.removedGroups) && !s.IsLost(ctx, id) {
			left = append(left, id)
		}
	}
	if left != nil {
		warning := problem.Warnf(problem.Manifest, "removing %s leaves behind what it deployed", step.Tags(gone.Tags).Get(step.KeyTag)).
			WithDetails(left...).WithFix("delete these by hand if they are not wanted; %s", hint)
		// Two records can have one key, and each has a list of its own.
		warning.MergeKey = "left by " + azure.IDKey(gone.ID)
		change.Problems.Add(warning)
	}
	return nil
}
