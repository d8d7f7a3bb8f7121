package deployment

import (
	"context"
	"slices"

	"github.com/azvend/azvend/internal/address"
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
	// records are ours, the newest first: what was made last may use what was made before it.
	records []*azure.Deployment
	// removedGroups are those that this run removes with all that is in them, and kept is what surviving deployments made.
	removedGroups, kept []string
}

func (all *Deployments) finder(remove func(*sweeper)) func(context.Context, *step.Search) error {
	return func(ctx context.Context, search *step.Search) error {
		s := &sweeper{Search: search}
		scopes, err := all.scopesToSearch(ctx, s)
		if err != nil {
			return err
		}
		if s.records, err = s.OwnDeployments(ctx, scopes); err != nil {
			return err
		}
		slices.SortStableFunc(s.records, func(a, b *azure.Deployment) int { return b.SystemData.CreatedAt.Compare(a.SystemData.CreatedAt) })
		for _, record := range s.records {
			if !s.Goes(s.found(record)) {
				s.kept = append(s.kept, record.Made()...)
			}
		}
		remove(s)
		return nil
	}
}

func (s *sweeper) found(record *azure.Deployment) step.Found {
	return step.Found{ID: record.ID, Key: s.KeyOf(record.Tags, address.Shape{section, address.Any}), Numbered: true}
}

func (s *sweeper) removeStacks() {
	for _, record := range s.records {
		if typeOf(record) == azure.StackType {
			s.Remove(s.found(record), s.removeStack(record), s.Added()...)
		}
	}
	for _, record := range s.records {
		if typeOf(record) != azure.StackType && within(record.ID, s.removedGroups) {
			s.Remove(s.found(record), func(context.Context) (engine.Change, error) {
				return engine.Change{Reason: "goes with its resource group", Problems: s.leftBehind(record, record.Made())}, nil
			})
		}
	}
}

func (s *sweeper) removeRecords() {
	for _, record := range s.records {
		if typeOf(record) != azure.StackType {
			s.Remove(s.found(record), s.removeRecord(record))
		}
	}
}
func within(id string, scopes []string) bool {
	return slices.ContainsFunc(scopes, func(scope string) bool { return azure.Within(id, scope) })
}

func (s *sweeper) isKept(id string) bool {
	return slices.ContainsFunc(s.kept, func(kept string) bool { return azure.SameID(id, kept) })
}

func (s *sweeper) removeStack(stack *azure.Deployment) func(context.Context) (engine.Change, error) {
	return func(ctx context.Context) (engine.Change, error) {
		var change engine.Change
		removal := *stack
		// A renamed stack holds the same resources as its successor.
		if slices.ContainsFunc(stack.Made(), s.isKept) {
			removal.Properties.ActionOnUnmanage = azure.ActionOnUnmanage{}
			change.Reason = "only the stack: another deployment has its resources"
		}
		var detached []string
		for _, id := range stack.Made() {
			if removal.Properties.ActionOnUnmanage.Deletes(id) {
				change.Differences = append(change.Differences, engine.Difference{Field: id, Action: engine.Delete})
			} else {
				detached = append(detached, id)
			}
		}
		change.Problems = s.leftBehind(stack, detached)
		s.Require(ctx, &change, diagnose.Need{Action: azure.StackType + "/delete", Scope: stack.ID, Why: "delete the stack " + stack.Name})
		change.Apply = func(ctx context.Context) (engine.Outcome, error) {
			return engine.Outcome{}, s.Azure.DeleteStack(ctx, &removal)
		}
		return change, nil
	}
}

// removeRecord leaves the resources, since a plain deployment does not say which it made and which it only changed.
func (s *sweeper) removeRecord(record *azure.Deployment) func(context.Context) (engine.Change, error) {
	return func(ctx context.Context) (engine.Change, error) {
		change := engine.Change{Reason: "only its record", Problems: s.leftBehind(record, record.Made())}
		s.Require(ctx, &change, diagnose.Need{Action: azure.DeploymentType + "/delete", Scope: record.ID, Why: "delete the record of " + record.Name})
		change.Apply = func(ctx context.Context) (engine.Outcome, error) {
			return engine.Outcome{}, s.Azure.DeleteDeployment(ctx, record.ID)
		}
		return change, nil
	}
}

func (s *sweeper) leftBehind(record *azure.Deployment, resources []string) problem.List {
	left := slices.DeleteFunc(resources, func(id string) bool { return within(id, s.removedGroups) || s.isKept(id) })
	if len(left) == 0 {
		return nil
	}
	hint := "a deployment with stack: true takes its resources with it"
	if id, _ := azure.ParseID(record.ID); id.Is(azure.StackType) {
		hint = "a stack deletes only what its actionOnUnmanage says"
	}
	return problem.List{problem.Warnf(problem.Manifest, "removing %s leaves behind what it deployed", step.Tags(record.Tags).Get(step.KeyTag)).WithDetails(left...).
		WithFix("delete these by hand if they are not wanted; %s", hint)}
}
