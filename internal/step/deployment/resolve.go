package deployment

import (
	"context"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/diagnose"
	"github.com/azvend/azvend/internal/problem"
)

// The ranks after those of the libraries above a target, which are their distances from it.
const (
	rankUngrouped = math.MaxInt - 1
	rankElsewhere = math.MaxInt
)

// resolve finds what the deployment deploys.
func (d *deployer) resolve(ctx context.Context) (source, error) {
	if d.in.Spec == "" {
		return source{Template: d.Template, label: filepath.Base(d.in.Template)}, nil
	}
	r, p := ParseReference(d.in.Spec)
	if p == nil {
		p = d.catalog.Check(r)
	}
	if p != nil {
		return source{}, p
	}
	if r.Group != "" {
		return d.shelfAt(r.Group).fetch(ctx, r)
	}
	shelves := d.shelves(r.Library)
	if len(shelves) == 1 {
		return shelves[0].fetch(ctx, r)
	}
	nearest, err := d.nearest(ctx, shelves, r)
	if err != nil {
		return source{}, err
	}
	found, err := nearest.fetch(ctx, r)
	found.library = nearest.Key
	return found, err
}

func (d *deployer) shelves(key string) []shelf {
	var shelves []shelf
	for _, library := range d.catalog.named(key) {
		s := shelf{Library: library, env: d.env}
		group, _ := d.in.Libraries[library.Key].Get()
		if id, err := azure.ParseID(group); err == nil {
			s.group = id.String()
		}
		shelves = append(shelves, s)
	}
	return shelves
}

// libraryNeeds are the rights to read the spec in each library that may hold it.
func (d *deployer) libraryNeeds() (needs []diagnose.Need) {
	r, _ := ParseReference(d.in.Spec) // Resolving reports a bad one.
	if r.Group != "" {
		return []diagnose.Need{readNeed(r.Group, "")}
	}
	for _, s := range d.shelves(r.Library) {
		needs = append(needs, readNeed(s.group, ""))
	}
	return needs
}

// shelfAt gives the library in a resource group, with what the manifest publishes there.
func (d *deployer) shelfAt(group string) shelf {
	merged := shelf{group: group, env: d.env}
	for _, s := range d.shelves("") {
		if azure.SameID(s.group, group) {
			merged.Offers = append(merged.Offers, s.Offers...)
		}
	}
	return merged
}

// nearest gives the best-ranked library that holds a spec of that name, whatever its versions.
func (d *deployer) nearest(ctx context.Context, shelves []shelf, r Reference) (shelf, error) {
	ranked := map[int][]shelf{}
	for _, s := range shelves {
		rank, err := d.rank(ctx, s)
		if err != nil {
			return shelf{}, d.env.Explain(ctx, err, "spec")
		}
		ranked[rank] = append(ranked[rank], s)
	}
	for _, rank := range slices.Sorted(maps.Keys(ranked)) {
		holders, err := holding(ctx, ranked[rank], r.Name)
		switch {
		case err != nil:
			return shelf{}, err
		case len(holders) == 1:
			return holders[0], nil
		case len(holders) > 1:
			return shelf{}, problem.Errorf(problem.Conflict, "the libraries %s and %s both hold %s, and neither is nearer to this deployment", holders[0].Key, holders[1].Key, r.Name).
				In("spec").WithFix("name the library, as in %s/%s", holders[0].Key, r)
		}
	}
	return shelf{}, problem.Errorf(problem.NotFound, "there is no template spec %s", r.Name).In("spec").
		WithDetails("looked in the libraries " + strings.Join(d.catalog.keys(), ", ")).WithFix(`correct the name ("azvend specs" lists them), or publish it`)
}

func holding(ctx context.Context, shelves []shelf, name string) ([]shelf, error) {
	var holders []shelf
	for _, s := range shelves {
		versions := s.offered(name)
		if versions == nil {
			var err error
			if versions, err = s.versions(ctx, name); err != nil {
				return nil, err
			}
		}
		if len(versions) > 0 {
			holders = append(holders, s)
		}
	}
	return holders, nil
}

// rank orders libraries: those above the target, nearest first, then those with no group, and last the others.
func (d *deployer) rank(ctx context.Context, s shelf) (int, error) {
	if s.ManagementGroup == "" {
		return rankUngrouped, nil
	}
	target, known := d.in.scope()
	if place := d.in.Place; place != nil && place.ManagementGroup != "" {
		// The subscription may not have been vended or moved yet.
		target, known = azure.ManagementGroupScope(place.ManagementGroup), true
	} else if id, err := azure.ParseID(target); err == nil && id.Subscription != "" {
		target = azure.SubscriptionScope(id.Subscription)
	}
	if !known {
		return rankElsewhere, nil
	}
	if azure.SameID(target, azure.ManagementGroupScope(s.ManagementGroup)) {
		return 0, nil
	}
	hierarchy, err := d.env.Azure.Hierarchy(ctx, s.ManagementGroup)
	if depth, below := hierarchy.Depth(target); below || err != nil {
		return depth, err
	}
	return rankElsewhere, nil
}
