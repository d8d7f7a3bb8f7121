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

// inline is a property that lists a resource's children, so that a PUT deletes those that it leaves out.
// https://learn.microsoft.com/azure/azure-resource-manager/templates/deployment-modes
type inline struct {
	property string
	// keptSince is the API version from which a PUT with no such property keeps the children.
	keptSince string
}

var inlines = map[string]inline{
	// https://github.com/nuonco/nuon/pull/1666
	"microsoft.network/virtualnetworks":       {"subnets", "2023-09-01"},
	"microsoft.network/networksecuritygroups": {property: "securityRules"},
	"microsoft.network/routetables":           {property: "routes"},
}

// listedChildren gives the IDs of the children that a resource's PUT keeps. It is false if the PUT keeps them all, or if
// they are not known.
func listedChildren(resource *template.Resource) (ids []string, replaces bool) {
	rule, hasChildren := inlines[strings.ToLower(resource.Type)]
	properties := resource.Body.Get("properties")
	listed := properties.Get(rule.property)
	switch {
	case !hasChildren || resource.Existing || resource.ID == "" || resource.Body == nil:
		return nil, false
	case properties.Kind() == template.KindUnknown || listed.Kind() == template.KindUnknown:
		return nil, false
	case listed.Kind() == template.KindNull && rule.keptSince != "" && resource.APIVersion >= rule.keptSince:
		return nil, false
	}
	for _, child := range listed.Items() {
		name := child.Get("name").Text()
		if name == "" || !child.Get("name").Known() {
			return nil, false
		}
		ids = append(ids, resource.ID+"/"+rule.property+"/"+name)
	}
	return ids, true
}

func inlineChildren(forecast *template.Forecast) (ids []string) {
	for _, resource := range forecast.Resources {
		children, _ := listedChildren(resource)
		ids = append(ids, children...)
	}
	return ids
}

// droppedChildren lists the children that the template's PUTs would delete, and warns of those that it never made.
func (d *deployer) droppedChildren(ctx context.Context, forecast *template.Forecast) (dropped []string, err error) {
	if d.fresh.Get(d.address) {
		return nil, nil
	}
	fresh, inSight := !d.in.scopeExists(), d.templateScope().ID()
	var unknown []string
	for _, resource := range forecast.Resources {
		kept, replaces := listedChildren(resource)
		if !replaces || !d.in.scopeExists() && azure.Within(resource.ID, inSight) || strings.Contains(resource.ID, template.UnknownSubscription) {
			continue
		}
		fresh = false
		property := inlines[strings.ToLower(resource.Type)].property
		names, err := d.env.Azure.InlineChildren(azure.Impatient(ctx), resource.ID, property)
		if err != nil && !step.IsUnseen(err) && !azure.HasCode(err, "MissingSubscriptionRegistration") {
			return nil, err
		}
		for _, name := range names {
			id := resource.ID + "/" + property + "/" + name
			if azure.HasID(kept, id) || slices.ContainsFunc(forecast.Resources, func(r *template.Resource) bool { return !r.Existing && azure.SameID(r.ID, id) }) {
				continue
			}
			if dropped = append(dropped, id); d.record == nil || !azure.HasID(d.record.Made(), id) && !step.MadeIn(d.record.Tags).Has(id) {
				unknown = append(unknown, id)
			}
		}
	}
	d.fresh.Set(d.address, fresh && d.in.Place != nil)
	if unknown != nil {
		d.change.Problems.Add(problem.Warnf(problem.Conflict, "%s deletes children that it has no record of making, by leaving them out", d.source.label).
			In(d.in.sourceField()).WithDetails(unknown...).WithFix("list them in the template, or have it declare its own as child resources"))
	}
	return dropped, nil
}
