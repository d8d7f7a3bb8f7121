package deployment

import (
	"context"
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/step"
	"github.com/azvend/azvend/internal/template"
)

// listedChildren gives the IDs of the children that a resource's PUT is known to keep, and whether it may keep others. It
// does not replace if the PUT keeps them all.
func listedChildren(resource *template.Resource) (ids []string, replaces, partial bool) {
	rule := azure.InlineOf(resource.Type)
	properties := resource.Body.Get("properties")
	listed := properties.Get(rule.Property)
	switch {
	case rule.Property == "" || resource.Existing || resource.ID == "" || resource.Body == nil:
		return nil, false, false
	case properties.Kind() == template.KindUnknown || listed.Kind() == template.KindUnknown:
		return nil, true, true
	case listed.Kind() == template.KindNull && rule.KeptSince != "" && resource.APIVersion >= rule.KeptSince:
		return nil, false, false
	}
	for _, child := range listed.Items() {
		if name := child.Get("name"); name.Text() != "" && name.Known() {
			ids = append(ids, resource.ID+"/"+rule.Property+"/"+name.Text())
		}
	}
	return ids, true, len(ids) < len(listed.Items())
}

func inlineChildren(forecast *template.Forecast) (ids []string) {
	for _, resource := range forecast.Resources {
		children, _, _ := listedChildren(resource)
		ids = append(ids, children...)
	}
	return ids
}

// droppedChildren lists the children that the template's PUTs would delete, and apart from that, those that only Azure
// can tell of. It warns of the second, and of those that it never made.
func (d *deployer) droppedChildren(ctx context.Context, forecast *template.Forecast) (dropped, perhaps []string, err error) {
	if d.fresh.Get(d.address) {
		return nil, nil, nil
	}
	fresh, inSight := !d.in.scopeExists(), d.templateScope().ID()
	var unknown []string
	for _, resource := range forecast.Resources {
		kept, replaces, partial := listedChildren(resource)
		if !replaces || !d.in.scopeExists() && azure.Within(resource.ID, inSight) || strings.Contains(resource.ID, template.UnknownSubscription) {
			continue
		}
		fresh = false
		children, err := d.env.Azure.InlineChildren(azure.Impatient(ctx), resource.ID)
		if err != nil && !step.IsUnseen(err) && !azure.HasCode(err, "MissingSubscriptionRegistration") {
			return nil, nil, err
		}
		for _, id := range children {
			switch {
			case azure.HasID(kept, id) || slices.ContainsFunc(forecast.Resources, func(r *template.Resource) bool { return !r.Existing && azure.SameID(r.ID, id) }):
			case partial && d.sum == "":
				// With inputs still to come, the apply will know more.
			case partial:
				perhaps = append(perhaps, id)
			default:
				if dropped = append(dropped, id); d.record == nil || !azure.HasID(d.record.Made(), id) && !step.MadeIn(d.record.Tags).Has(id) {
					unknown = append(unknown, id)
				}
			}
		}
	}
	d.fresh.Set(d.address, fresh && d.in.Place != nil)
	warn := func(ids []string, message string) {
		if ids != nil {
			d.change.Problems.Add(problem.Warnf(problem.Conflict, "%s %s", d.source.label, message).
				In(d.in.sourceField()).WithDetails(ids...).WithFix("list them in the template, or have it declare its own as child resources"))
		}
	}
	warn(unknown, "deletes children that it has no record of making, by leaving them out")
	warn(perhaps, "may delete these children: the ones that it keeps are known only when it runs")
	return dropped, perhaps, nil
}
