package deployment

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/step"
	"github.com/azvend/azvend/internal/step/group"
	"github.com/azvend/azvend/internal/step/identity"
	"github.com/azvend/azvend/internal/template"
)

// taggedBy gives the resource whose tags are replaced by writing the one with that ID, if it is of a kind that we mark.
func taggedBy(resourceID string) string {
	switch id, _ := azure.ParseID(resourceID); {
	case id.Is(azure.TagsType) && id.Subscription != "":
		return id.Parent
	case id.Is(azure.GroupType), id.Is(azure.UserIdentityType):
		return id.String()
	}
	return ""
}

// replacedTags lists the resources whose tags a template replaces. An identity whose name only Azure can work out may
// be any of ours in its group.
func (d *deployer) replacedTags(ctx context.Context, forecast *template.Forecast) (ids []string) {
	for _, resource := range forecast.Resources {
		switch id := taggedBy(resource.ID); {
		case resource.Existing:
		case id != "":
			ids = append(ids, azure.IDKey(id))
		case resource.Scope != "" && strings.EqualFold(resource.Type, azure.UserIdentityType) && engine.Applying(ctx):
			listed, _ := d.env.Azure.ContentsOfType(azure.Impatient(ctx), resource.Scope, azure.UserIdentityType) // The group may be new.
			for _, one := range listed {
				if d.env.Owns(step.OwnTags(one, identity.Below())) {
					ids = append(ids, azure.IDKey(one.ID))
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

// keepingMarks deploys, and then puts back the marks that the template wiped, with the manifest's own tags.
func (d *deployer) keepingMarks(ctx context.Context, deploy func(context.Context) (engine.Outcome, error)) (outcome engine.Outcome, err error) {
	run := func() (err error) { outcome, err = deploy(ctx); return err }
	for _, id := range d.marked {
		inner := run
		// In turn, so that no other step writes a receipt, or reads the tags, while they are gone.
		run = func() error {
			return d.env.Turns.Hold(ctx, id, func() error {
				before, err := d.env.Azure.Tags(azure.Impatient(ctx), id)
				if err != nil && !step.IsUnseen(err) {
					return err
				}
				kept := d.marksAmong(id, before)
				kept = d.wipedMarks(id, kept).With(kept)
				for name := range kept {
					d.made = append(step.Made{}.With(id+"/"+name), d.made...)
				}
				slices.Sort(d.made[:len(kept)])
				return cmp.Or(inner(), d.restore(ctx, id, kept.With(d.env.WantedTags.Get(id))))
			})
		}
	}
	err = run()
	return outcome, err
}

// marksAmong gives azvend's tags among those of a resource, unless they are a copy that the template itself made.
func (d *deployer) marksAmong(id string, tags step.Tags) step.Tags {
	resource := azure.Tracked{ID: id, Tags: tags}
	switch parsed, _ := azure.ParseID(id); {
	case parsed.Is(azure.GroupType):
		tags = step.OwnTags(resource, group.Shape)
	case parsed.Is(azure.UserIdentityType):
		tags = step.OwnTags(resource, identity.Below())
	case parsed.Parent != "/":
		return nil
	}
	return tags.Reserved()
}

// wipedMarks gives the marks that an entry's resource had when the last run began, unless it still has an owner's. That
// run may have been killed before it put them back.
func (d *deployer) wipedMarks(id string, have step.Tags) step.Tags {
	entry := d.env.Declared(d.address.Subscription(), id)
	if d.record == nil || entry.IsZero() || have.Get(step.OwnerTag) != "" {
		return nil
	}
	had, made := d.env.MarksOf(entry).Sealed(id, 0), step.MadeIn(d.record.Tags)
	// With no owner's mark to tell by, protection that was ended looks the same as protection that was wiped.
	if made.Has(id + "/" + step.OwnerTag) {
		had = had.With(step.Protection{Protect: new(true)}.Added(id))
	}
	maps.DeleteFunc(had, func(name, _ string) bool { return !made.Has(id + "/" + name) })
	return had
}

func (d *deployer) restore(ctx context.Context, id string, tags step.Tags) error {
	if len(tags) == 0 {
		return nil
	}
	// Tags may be read from a replica that lags, so they are written whether or not they look intact.
	return step.IgnoreAbsent(d.env.WriteTags(ctx, id, nil, tags))
}

// planLostMarks finishes a run that was killed between its deployment and putting the marks back.
func (d *deployer) planLostMarks(ctx context.Context) error {
	lost := map[string]step.Tags{}
	for _, made := range d.record.Made() {
		id := azure.IDKey(taggedBy(made))
		if len(d.wipedMarks(id, nil)) == 0 {
			continue
		}
		have, err := d.env.Azure.Tags(ctx, id)
		if err != nil {
			return err
		}
		if remembered := d.wipedMarks(id, d.marksAmong(id, have)); have != nil && step.Tags(have).Lacking(remembered) != nil {
			lost[id] = remembered
			d.change.Differences = append(d.change.Differences, engine.Difference{Field: id, After: "gets its marks back"})
			d.env.Require(ctx, &d.change, step.TagsNeed(id, "what the template untagged"))
		}
	}
	if len(lost) > 0 {
		d.change.Action = engine.Update
		d.change.Apply = step.Writing(func(ctx context.Context) (err error) {
			for id, tags := range lost {
				err = cmp.Or(err, d.restore(ctx, id, tags))
			}
			return err
		})
	}
	return nil
}
