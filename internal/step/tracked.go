package step

import (
	"context"
	"regexp"
	"slices"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/value"
)

// TrackedSettings are the keys that a resource group and an identity share.
type TrackedSettings struct {
	Name     string           `json:"name" jsonschema_description:"The name in Azure. The default is the key, under the naming convention."`
	Location string           `json:"location" jsonschema_description:"A region, or a key of regions."`
	Tags     value.Late[Tags] `json:"tags" jsonschema_description:"Tags to merge over the inherited ones."`
}

// CheckAs holds the tags to Azure's rules, and the name to a kind's pattern, which rule puts in words.
func (s TrackedSettings) CheckAs(pattern *regexp.Regexp, what, rule string) problem.List {
	tags, _ := s.Tags.Get()
	problems := CheckTags(tags)
	if !pattern.MatchString(s.Name) {
		problems.Add(problem.Invalid("name", rule, "%q cannot be the name of %s", s.Name, what))
	}
	return problems
}

// CheckRegion catches a slip before anything is written.
func (e *Env) CheckRegion(ctx context.Context, region string) *problem.Problem {
	if region == "" {
		return problem.Invalid("location", "set location here, on the subscription or at the top", "this resource group has no location")
	}
	if engine.Applying(ctx) {
		return nil
	}
	regions, _ := engine.Shared(ctx, "regions", func() ([]string, error) {
		if sample := e.SampleSubscription(ctx); sample != "" {
			return e.Azure.Regions(azure.Impatient(ctx), sample)
		}
		return nil, nil
	})
	if len(regions) == 0 || slices.Contains(regions, region) {
		return nil
	}
	return problem.Invalid("location", problem.Suggest(region, regions), "there is no region %q", region)
}

// CheckUnmoved lets a default location differ from that of something adopted.
func (e *Env) CheckUnmoved(what, actual string, tags Tags, wanted string, asked bool) *problem.Problem {
	actual, wanted = azure.Location(actual), azure.Location(wanted)
	if wanted == "" || actual == wanted || !asked && !e.Owns(tags) {
		return nil
	}
	report := problem.Warnf
	if asked {
		report = problem.Errorf
	}
	return report(problem.Conflict, "%s is in %s, and cannot move to %s", what, actual, wanted).In("location").
		WithFix("set its location to %s, or give it another name", actual)
}

// Retag plans the tags of a group or identity that exists. One without an owner is adopted, and gets no marks.
func (e *Env) Retag(ctx context.Context, change *engine.Change, what string, have Tags, late value.Late[Tags]) {
	if conflict := e.Contested(have, what); conflict != nil {
		change.Problems.Add(conflict.In("name"))
		return
	}
	wanted, known := late.Get()
	switch {
	case !known:
		change.Action, change.Reason = engine.Deferred, "its tags wait for another step"
		return
	case have.Get(OwnerTag) == "":
		change.Reason = "adopted"
	case !e.IsMarkedFor(ctx, have):
		wanted = wanted.With(e.Marks(engine.StepID(ctx)))
	}
	if change.Differences = have.Lacking(wanted); change.Differences != nil {
		id, tags := change.ResourceID, ChangedTags(change.Differences)
		change.Action = engine.Update
		change.Apply = Writing(func(ctx context.Context) error { return e.tagPastLock(ctx, id, tags) })
		e.Require(ctx, change, TagsNeed(id, what))
	}
}

// BirthTags are those that the running step's resource is made with.
func (e *Env) BirthTags(ctx context.Context, own Tags) Tags {
	step := engine.StepID(ctx)
	return own.With(e.Marks(step)).With(e.receipts[step])
}
