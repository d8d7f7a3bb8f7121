package step

import (
	"context"
	"slices"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/value"
)

// Sweep is one kind's search of a site for what it made there.
type Sweep struct {
	// Name ends the sweep's address.
	Name string
	// Last puts it after the sweeps that lack the flag, for what those need as evidence or as a right.
	Last bool
	// After lists steps outside the site that must have run first.
	After []address.Address
	// Scope is an ID that Find needs, which may refer to a step.
	Scope *value.Value
	// Find lists the kind's resources, and offers each to Search.Remove.
	Find func(context.Context, *Search) error
}

type sweepInput struct {
	// Place is absent at the top level.
	Place *Place             `json:"place"`
	Scope value.Late[string] `json:"scope"`
}

// Sweeps gives the quiet steps that search a site, one after the other, in the reverse order of the table of kinds.
func (e *Env) Sweeps(at Site) []*engine.Node {
	var first, last []*engine.Node
	for _, kind := range slices.Backward(e.Kinds) {
		if kind.Sweeps == nil {
			continue
		}
		for _, sweep := range kind.Sweeps(at) {
			if node := e.sweepNode(at, kind.Name, sweep); sweep.Last {
				last = append(last, node)
			} else {
				first = append(first, node)
			}
		}
	}
	nodes := append(first, last...)
	for i := 1; i < len(nodes); i++ {
		nodes[i].Needs = []address.Address{nodes[i-1].ID}
	}
	return nodes
}

// InSubscriptions gives a Kind.Sweeps that searches each subscription, and not the top level.
func InSubscriptions(sweeps ...Sweep) func(Site) []Sweep {
	return func(at Site) []Sweep {
		if at.Address.IsZero() {
			return nil
		}
		return sweeps
	}
}

func (e *Env) sweepNode(at Site, kind engine.Kind, sweep Sweep) *engine.Node {
	var search engine.Step = New(e, func(ctx context.Context, in sweepInput) (engine.Change, error) {
		scope, known := in.Scope.Get()
		if !known || in.Place != nil && in.Place.Pending() {
			return engine.Change{}, nil
		}
		s := &Search{Env: e, Site: at.Address, Scope: scope, kind: kind, deferredFor: e.deferred.In(ctx).Get(at.Address), added: map[address.Address]bool{}}
		if in.Place != nil {
			s.Subscription = in.Place.Subscription.Must()
			s.Scope = azure.SubscriptionScope(s.Subscription)
		}
		err := sweep.Find(ctx, s)
		// A stack whose template has it too may have taken it.
		if s.adopted = slices.DeleteFunc(s.adopted, func(id string) bool { return e.IsLost(ctx, id) }); len(s.adopted) > 0 {
			s.Change.Problems.Add(problem.Warnf(problem.Conflict, "left behind in %s, since they were adopted and not made by this manifest:", at.Address.Child(sweep.Name)).
				WithDetails(s.adopted...).WithFix("delete them by hand if they are to go"))
		}
		return s.Change, err
	})
	if !e.Removes() {
		search = orphanReport{search}
	}
	return &engine.Node{
		ID: at.Address.Child("removal", sweep.Name), Kind: kind, Step: search, After: sweep.After, Quiet: true, PlanOnly: !e.Removes(),
		Input: value.Wire(value.Empty(at.Tree.Where()), func(in *sweepInput) value.Wires {
			return value.Wires{&in.Place: at.Place, &in.Scope: sweep.Scope}
		}),
	}
}

// orphanReport keeps a sweep from failing a run that was not asked to remove anything.
type orphanReport struct{ engine.Step }

func (s orphanReport) Plan(ctx context.Context, input *value.Value) engine.Change {
	change := s.Step.Plan(azure.Impatient(ctx), input)
	var warnings problem.List
	for _, p := range change.Problems {
		if p.Severity == problem.Error {
			p = problem.Warnf(p.Cause, "could not look for orphans everywhere").WithDetails(p.Message)
			p.MergeKey = p.Message
		}
		warnings.Add(p)
	}
	change.Problems = warnings
	return change
}
