package step

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/memo"
	"github.com/azvend/azvend/internal/value"
)

// Search is one sweep of one site. It alone decides which of the things that a kind finds are to go.
type Search struct {
	*Env
	Site address.Address
	// Subscription is the site's GUID, and Scope its ID. At the top level there is only the Sweep's own Scope.
	Subscription, Scope string
	// Change is the sweep's result, whose Then holds the removals.
	Change engine.Change

	kind     engine.Kind
	sweep    address.Address
	adopted  []string
	reserved map[address.Address]bool
}

// Found is something that a sweep has come upon.
type Found struct {
	// ID is empty for what is not in Resource Manager.
	ID string
	// Key is the step that made it, and zero if it is not ours.
	Key address.Address
	// Claim is what a step that wants it adds to Claims. The default is the ID's key.
	Claim string
	// Address replaces the address that its removal would have.
	Address address.Address
	// Numbered tells it by an index, and not by its name, from another resource with the same key.
	Numbered bool
}

// former gives the nth choice, from 1, of an address for a thing whose key is taken.
func (f Found) former(n int) address.Address {
	switch named := f.Key.Former(path.Base(f.ID)); {
	case f.Numbered:
		return f.Key.Index(n)
	case n == 1:
		return named
	default:
		return named.Index(n - 1)
	}
}

// judge gives the address that a thing goes by, and whether it is to be removed.
func (s *Search) judge(f Found) (address.Address, bool) {
	var declared address.Address
	if s.Subscription != "" && azure.Within(f.ID, s.Scope) {
		declared = s.Declared(s.Site, f.ID)
	}
	keyMeansAnother := s.Claims.MadeBy(f.Key) || s.PathOf(f.Key) != "" && f.Key.Within(s.Site)
	switch {
	case f.Key.IsZero() || s.Claims.Has(cmp.Or(f.Claim, f.identity())):
		return declared, false
	case !declared.IsZero():
		return declared, s.ShouldRemove(declared)
	case keyMeansAnother:
		return f.former(1), s.Covers(f.former(1)) || s.ShouldRemove(f.Key)
	default:
		return f.Key, s.ShouldRemove(f.Key)
	}
}

// Goes reports whether a thing is to be removed: as an orphan, or because its entry is destroyed.
func (s *Search) Goes(f Found) bool {
	_, goes := s.judge(f)
	return goes
}

// Remove adds the step that deletes a thing, if it is to go. Unless the run removes, that step only reports an orphan.
// plan is called only for a real deletion, and need not set the action or the resource ID.
func (s *Search) Remove(f Found, plan func(context.Context) (engine.Change, error), after ...address.Address) {
	at, goes := s.judge(f)
	if !goes {
		if f.Key.IsZero() && !at.IsZero() && s.ShouldRemove(at) {
			s.adopted = append(s.adopted, f.ID)
		}
		return
	}
	if at = s.reserve(f, cmp.Or(f.Address, at)); at.IsZero() {
		return
	}
	removal := New(s.Env, func(ctx context.Context, _ struct{}) (engine.Change, error) {
		if !s.Removes() {
			return engine.Change{Action: engine.Delete, Orphan: true, ResourceID: f.ID}, nil
		}
		change, err := plan(ctx)
		change.Action, change.ResourceID = cmp.Or(change.Action, engine.Delete), f.ID
		if id, _ := azure.ParseID(f.ID); err == nil && id.Subscription == s.Subscription && id.Parent != "/" && s.Subscription != "" && !id.Is(azure.LockType) {
			err = s.unlock(ctx, &change, f.ID)
		}
		return change, err
	})
	s.Add(&engine.Node{ID: at, Kind: s.kind, Step: removal, Input: value.Object(nil), After: after})
}

// Add has further steps run after the sweep.
func (s *Search) Add(nodes ...*engine.Node) { s.Change.Then = append(s.Change.Then, nodes...) }

// Added gives the addresses of the steps so far, for a removal that must come after them.
func (s *Search) Added() []address.Address {
	ids := make([]address.Address, len(s.Change.Then))
	for i, node := range s.Change.Then {
		ids[i] = node.ID
	}
	return ids
}

// removals gives each thing that goes one step, with the same address in the plan and in the apply.
type removals struct {
	// sweeps has the sweep that first found each thing, and things the thing that has each printed address.
	sweeps memo.Map[string, address.Address]
	things memo.Map[string, string]
}

func (f Found) identity() string {
	if f.ID == "" {
		return f.Key.String()
	}
	return azure.IDKey(f.ID)
}

// reserve gives a free address for a thing's removal, or zero if it has a step already.
func (s *Search) reserve(f Found, preferred address.Address) address.Address {
	if memo.Claim(&s.removals.sweeps, f.identity(), s.sweep) != s.sweep {
		return address.Address{}
	}
	for n, at := 1, preferred; ; n++ {
		inUse := s.HasStep(at.String()) && !s.ShouldRemove(at)
		switch {
		case inUse || memo.Claim(&s.removals.things, at.String(), f.identity()) != f.identity():
		case s.reserved[at]:
			return address.Address{}
		default:
			s.reserved[at] = true
			return at
		}
		at = f.former(n)
	}
}

// IsRemoved reports whether a sweep of this run has a step that deletes the resource.
func (e *Env) IsRemoved(resourceID string) bool {
	return !e.removals.sweeps.Get(azure.IDKey(resourceID)).IsZero()
}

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
