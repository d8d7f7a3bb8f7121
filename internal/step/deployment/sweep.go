package deployment

import (
	"context"
	"slices"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/diagnose"
	"github.com/azvend/azvend/internal/engine"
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
		if removal.Properties.ActionOnUnmanage, err = sparing(ctx, s.Env, stack.ID, action, stack.Made()); err != nil {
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
		err = s.leave(ctx, &change, stack, "a stack deletes only what its actionOnUnmanage says, and nothing while any of it is wanted",
			func(ctx context.Context) error { return s.Azure.DeleteStack(ctx, &removal) })
		return change, err
	}
}

// removeRecord leaves the resources, since a plain deployment does not say which it made and which it only changed.
func (s *sweeper) removeRecord(plain *azure.Deployment) func(context.Context) (engine.Change, error) {
	return func(ctx context.Context) (engine.Change, error) {
		change := engine.Change{Reason: "only its record"}
		err := s.leave(ctx, &change, plain, "a deployment with stack: true takes its resources with it",
			func(ctx context.Context) error { return s.Azure.DeleteDeployment(ctx, plain.ID) })
		if s.IsLost(ctx, plain.ID) {
			change.Reason, change.Apply = "goes with its resource group", nil
		} else {
			s.Require(ctx, &change, diagnose.Need{Action: azure.DeploymentType + "/delete", Scope: plain.ID, Why: "delete the record of " + plain.Name})
		}
		return change, err
	}
}
