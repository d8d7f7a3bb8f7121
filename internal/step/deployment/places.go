package deployment

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/step"
	"github.com/azvend/azvend/internal/step/group"
)

// places are the scopes that the manifest names at a site.
type places struct {
	// scopes has IDs, and groups the names of the subscription's resource groups.
	scopes, groups []string
	// idle has the names of the groups in which the manifest puts nothing, and "" for a subscription with no deployment.
	idle []string
}

func (all *Deployments) notePlaces(b *step.Builder) {
	all.places[address.Address{}] = placesAt(b, step.Site{Tree: b.Root})
	for _, at := range b.Sites {
		all.places[at.Address] = placesAt(b, at)
	}
}

func placesAt(b *step.Builder, at step.Site) (found places) {
	for _, item := range at.Tree.Get(section).All() {
		if id, _ := item.Value.Get("resourceGroup").Scalar(); strings.Contains(id, "/") {
			found.scopes = append(found.scopes, azure.CleanID(id))
		}
		if name, named := item.Value.Get("managementGroup").Scalar(); named {
			found.scopes = append(found.scopes, azure.ManagementGroupScope(name))
		}
	}
	used := map[address.Address]bool{}
	for _, node := range b.NodesIn(at.Address) {
		for reference := range node.Input.References {
			if slices.Contains(reference.Path, "place") && !node.ID.Within(reference.Step) {
				used[reference.Step] = true
			}
		}
	}
	for _, node := range b.NodesIn(at.Address) {
		if node.Kind == group.Kind {
			name := path.Base(b.Env.PathOf(node.ID))
			if found.groups = append(found.groups, name); !used[node.ID] {
				found.idle = append(found.idle, name)
			}
		}
	}
	if len(at.Tree.Get(section).All()) == 0 {
		found.idle = append(found.idle, "")
	}
	return found
}

// scopesToSearch says where to look. Azure lists deployments one scope at a time, so a plain apply looks only
// where the manifest deploys and where it has left a place empty; a plan looks further, and a removal everywhere.
func (all *Deployments) scopesToSearch(ctx context.Context, s *sweeper) ([]string, error) {
	scopes, named := slices.Clone(all.scopes.Get(s.Site)), all.places[s.Site]
	everywhere := s.Removes() || s.Recheck == step.Drift
	thorough, groups := everywhere || s.Previews(), named.idle
	if thorough {
		scopes, groups = append(scopes, named.scopes...), append(slices.Clip(named.groups), "")
	}
	var more []string
	var err error
	if s.Subscription != "" {
		more, err = s.scopesInSubscription(ctx, groups, thorough)
	} else if everywhere {
		more, err = s.Azure.ManagementGroupScopes(ctx)
		more = append(more, "/")
	}
	if azure.IsForbidden(err) {
		err = nil
	}
	scopes = append(scopes, more...)
	slices.SortFunc(scopes, func(a, b string) int { return strings.Compare(azure.IDKey(a), azure.IDKey(b)) })
	return slices.CompactFunc(scopes, azure.SameID), err
}

func (s *sweeper) scopesInSubscription(ctx context.Context, named []string, thorough bool) ([]string, error) {
	var scopes []string
	if slices.Contains(named, "") {
		scopes = append(scopes, s.Scope)
	}
	groups, err := group.List(ctx, s.Search)
	for _, listed := range groups {
		goes := s.Goes(ctx, listed.Found)
		if goes {
			s.removedGroups = append(s.removedGroups, listed.ID)
		}
		isNamed := slices.ContainsFunc(named, func(name string) bool { return strings.EqualFold(name, listed.Item.Name) })
		// An entry that has moved to another subscription still names the groups that it used here.
		isNamed = isNamed || s.Departed.Has(s.Site) && s.NamesGroup(listed.Item.Name)
		if s.Removes() || goes || isNamed || thorough && !listed.Key.IsZero() {
			scopes = append(scopes, listed.ID)
		}
	}
	return scopes, err
}
